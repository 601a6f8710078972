#include "cases/case_file.hpp"

#include <map>

#include "cases/case_json.hpp"
#include "cases/catalogue_call.hpp"
#include "cases/complaints.hpp"
#include "cases/pytorch/pytorch_cases.hpp"
#include "ops/engine/operator.hpp"
#include "support/errors.hpp"
#include "support/files.hpp"
#include "support/json.hpp"
#include "support/lenient_json.hpp"
#include "support/log.hpp"
#include "support/parallel.hpp"
#include "tensor/stored_values.hpp"
#include "tensor/tensor_files.hpp"

namespace opcheck {
namespace {

std::string label_of(const Json& json, size_t number) {
  const std::optional<Field> id = json.is_object() ? Field(json, "").find("id") : std::nullopt;
  return fmt::format("case {}{}", number, id && id->json().is_string() ? fmt::format(" ({})", quote(id->text())) : "");
}

/// What has been read or generated for the entries of one report.
struct Sources {
  std::map<const Operator*, std::vector<Case>> builtin;
  std::map<std::string, std::vector<Case>> saved;  // by path
};

/// A file holds one case, or many under their entries' ids.
Case saved_case(const std::string& path, const std::string& id, uint64_t seed, Sources& sources) {
  if (!sources.saved.contains(path)) sources.saved[path] = read_case_files({path}, seed);
  const std::vector<Case>& cases = sources.saved[path];
  const auto found = cases.size() == 1 ? cases.begin() : std::ranges::find(cases, id, &Case::id);
  if (found == cases.end()) throw UsageError(fmt::format("{} has no case {}", printable(path), quote(id)));
  return *found;
}

/// A report keeps a case whole unless it had to be cut to size; a built-in one can then be found by its id.
std::optional<Case> case_of_entry(const Field& entry, uint64_t seed, const std::string& report, Sources& sources) {
  if (const auto saved = entry.find("saved"); saved && !report.empty())
    return saved_case(parent_of(report) + "/" + saved->text(), entry.get("id").text(), seed, sources);
  if (const auto whole = entry.find("case")) return read_case(whole->json(), seed, tensor_files_beside(report));
  auto& builtin = sources.builtin;
  const Operator* op = find_operator(entry.get("op").text());
  if (op != nullptr && !builtin.contains(op)) builtin[op] = cases_for_pytorch(*op, Tier::Large);
  for (Case c : builtin[op]) {
    c.seed = seed;
    if (c.id == entry.get("id").text()) return c;
  }
  logging::warn(
      fmt::format("{} cannot be run again: the report does not hold its case", quote(entry.get("id").text())));
  return std::nullopt;
}

std::vector<Case> failing_cases(const Field& report, const std::string& path) {
  const std::optional<Field> run = report.find("run");
  const auto seed = run ? static_cast<uint64_t>(run->get("seed").integer()) : kDefaultSeed;
  std::vector<Case> cases;
  std::map<std::string, size_t> places;  // in `cases`, by id
  Sources sources;
  bool in_pytorch = false;
  for (const Field& entry : report.get("cases").items()) {
    const std::string& status = entry.get("status").text();
    if (status == "pass" || status == "skipped" || status == "unsupported" || entry.get("op").text() == "probe")
      continue;
    // A case may have failed on several routes and devices, or under several algorithms, whose names its entries bear.
    auto place = places.find(entry.get("id").text());
    if (place == places.end()) {
      std::optional<Case> c = case_of_entry(entry, seed, path, sources);
      if (!c) continue;
      place = places.emplace(c->id, cases.size()).first;
      if (place->second == cases.size()) cases.push_back(std::move(*c));
    }
    Case& c = cases[place->second];
    const std::string& device = entry.get("device").text();
    if (std::ranges::count(c.devices, device) == 0) c.devices.push_back(device);
    c.failed_when_forced = c.failed_when_forced || entry.find("forced");
    in_pytorch = in_pytorch || device.starts_with("torch:");
  }
  // opcheck's own kernels take the same route on whatever GPU this machine has.
  for (Case& c : cases) {
    if (!in_pytorch) c.devices.clear();
  }
  return cases;
}

/// Nothing if the text is no log. A damaged report or case file may quote a library's commands, and is none.
std::optional<LogCases> as_log(const std::string& text, uint64_t seed) {
  if (contains(text, "\"opcheck-report/") || (contains(text, "\"op\"") && contains(text, "\"args\"")))
    return std::nullopt;
  LogCases log = read_log(text, seed);
  if (log.commands == 0) return std::nullopt;
  if (log.used > 0) return log;
  std::vector<std::string> reasons;
  for (size_t i = 0; i < std::min<size_t>(log.unused.size(), 10); ++i) reasons.push_back(log.unused[i].with_place());
  throw UsageError(fmt::format("none of its command lines gives a case\n{}", join(reasons, "\n")));
}

/// Its cases. `log` is set if it is one.
std::vector<Case> read_text(const std::string& text, const std::string& name, uint64_t seed, const std::string& path,
                            std::optional<LogCases>& log) {
  Json document;
  try {
    document = parse_json(text);
  } catch (const UsageError& error) {
    log = as_log(text, seed);
    if (log) return log->cases;
    const size_t start = text.find_first_not_of(" \t\r\n");
    if (start == std::string::npos || contains("{[/", text.substr(start, 1))) throw;
    throw UsageError(fmt::format("{}. Nor is it a log with a command line of {}", error.what(), kLogPrograms));
  }
  // One line of a log may be JSON too: a command in quotes, or a container's record.
  if (document.is_string() || (document.is_object() && !document.contains("format") && !document.contains("cases")))
    log = as_log(text, seed);
  return log ? log->cases : read_cases(document, name, seed, path);
}

}  // namespace

void check_accepted(const Case& c) {
  // A worker reads more values than this, once it knows that the case fits in memory.
  constexpr double kCheckedUpFront = 1 << 27;
  // Past a product of 8192^3, the reference alone would take most of an hour.
  constexpr double kMostWork = 0x1p39;
  if (c.context.grad && c.differentiated().empty() && (c.op != nullptr || c.bound))
    throw UsageError("grad: the call has no floating input");
  if (const double work = work_of(c); work > kMostWork && work > 64 * c.elements()) {
    throw UsageError(fmt::format("args: the call takes about {} multiply-adds, and the limit is 2^39 (5.5e+11)",
                                 number_text(work, 2)));
  }
  if (c.expect_error || c.op == nullptr || c.checked_elements() > kCheckedUpFront) return;
  try {
    c.op->outputs_of(c.inputs());
  } catch (const Refusal& refusal) {
    if (refusal.kind == Refusal::Kind::Outside) return;  // PyTorch may take it
    throw UsageError(
        fmt::format(R"(args: {} refuses them: {}. If that is the point of the case, add "expect": {{"error": true}})",
                    c.op->name, refusal.what()));
  }
}

void require_format(const std::string& found, std::string_view known) {
  if (lower(found) == known) return;
  const std::string_view family = known.substr(0, known.find('/') + 1);
  const bool newer = found.starts_with(family) &&
                     parse_integer(found.substr(family.size())) > parse_integer(known.substr(family.size()));
  throw UsageError(newer ? fmt::format("format: {} is newer than this opcheck, which reads '{}'. Upgrade opcheck",
                                       quote(found), known)
                         : fmt::format("format: {} is not '{}'", quote(found), known));
}

std::vector<Case> read_cases(const Json& document, const std::string& name, uint64_t seed, const std::string& path) {
  const TensorFiles files = tensor_files_beside(path);
  const Field root(document, "");
  if (!document.is_structured()) root.fail_type("a case, a list of cases or a case file");
  const Json* list = &document;
  if (document.is_object() && !root.find("op") && !root.find("args")) {
    const std::optional<Field> format = root.find("format");
    if (format && format->text().starts_with("opcheck-report/")) {
      require_format(format->text(), kReportFormat);
      return failing_cases(root, path);
    }
    if (format) require_format(format->text(), kCaseFormat);
    root.allow_keys({"format", "cases", "$schema"});
    const Field cases = root.get("cases");
    if (!cases.json().is_array()) cases.fail_type("a list");
    list = &cases.json();
  }
  std::vector<Case> cases;
  std::map<std::string, size_t> numbers;
  Complaints complaints;
  for (size_t i = 0; i < (list->is_array() ? list->size() : 1); ++i) {
    const Json& json = list->is_array() ? (*list)[i] : *list;
    const auto read = [&] {
      Case& c = cases.emplace_back(read_case(json, seed, files));
      if (c.id.empty()) c.id = fmt::format("{}/{}-{}", c.name(), name, i + 1);
      if (const auto [first, added] = numbers.emplace(c.id, i + 1); !added) {
        throw UsageError(fmt::format("id: duplicate of case {}", first->second));
      }
      check_accepted(c);
    };
    complaints.attempt(read, [&] { return label_of(json, i + 1) + ": "; });
  }
  complaints.raise();
  return cases;
}

TensorFiles tensor_files_beside(const std::string& path) {
  if (path.empty()) return {};
  return [folder = path == "-" ? "." : parent_of(path)](const std::string& file, const std::string& name,
                                                        std::optional<DType> dtype) {
    return read_tensor_file(file.starts_with('/') ? file : fmt::format("{}/{}", folder, file), name, dtype);
  };
}

std::vector<Case> read_case_files(const std::vector<std::string>& paths, uint64_t seed, const LogListener& on_log) {
  const auto shown = [&](size_t i) { return paths[i] == "-" ? "standard input" : printable(paths[i]); };
  std::vector<std::vector<Case>> lists(paths.size());
  std::vector<std::optional<LogCases>> found(paths.size());
  std::vector<Complaints> errors(paths.size());  // by file, so that their order does not depend on timing
  const auto read = [&](size_t i) {
    std::string prefix;
    const auto read_file = [&] {
      std::string text = read_input(paths[i], kMaxFileBytes);
      prefix = shown(i) + ": ";
      // The file's name stays out of the ids, so that a renamed copy gives the same report.
      lists[i] = read_text(to_utf8(std::move(text)), i == 0 ? "case" : fmt::format("file{}-case", i + 1), seed,
                           paths[i], found[i]);
    };
    errors[i].attempt(read_file, [&] { return prefix; });
  };
  parallel_for(static_cast<int64_t>(paths.size()), read, [] {});

  std::vector<Case> all;
  std::map<std::string, size_t> files;
  Complaints complaints;
  for (size_t i = 0; i < paths.size(); ++i) {
    complaints.attempt([&] { errors[i].raise(); });
    if (const std::optional<LogCases>& log = found[i]; log && on_log) on_log(shown(i), *log);
    for (Case& c : lists[i]) {
      if (found[i] && files.contains(c.id) && found[files[c.id]]) continue;  // two logs of one program
      complaints.attempt([&] {
        if (const auto [first, added] = files.emplace(c.id, i); !added)
          throw UsageError(
              fmt::format("{}: case {}: id: duplicate of a case in {}", shown(i), quote(c.id), shown(first->second)));
      });
      all.push_back(std::move(c));
    }
  }
  complaints.raise();
  return all;
}

std::string change_of_files(const Case& c) {
  Tensors tensors = c.expect_outputs.value_or(Tensors());
  for (const auto& operand : c.args.operands()) tensors.push_back(operand.second);
  for (const Tensor& tensor : tensors) {
    if (const StoredValues* values = tensor.stored(); values != nullptr && values->has_changed())
      return fmt::format("{} has changed since the run began", quote(file_name(values->place().path)));
  }
  return "";
}

std::string write_case_file(const std::vector<Case>& cases) {
  Json list = Json::array();
  for (const Case& c : cases) list.push_back(write_case(c, c.seed != kDefaultSeed));
  return pretty({{"format", kCaseFormat}, {"cases", std::move(list)}});
}

}  // namespace opcheck
