#include "report/stored.hpp"

#include "cases/case_file.hpp"
#include "cases/field.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

namespace opcheck::stored {
namespace {

using namespace std::string_view_literals;

// REQUIRED(a, b) and OPTIONAL(a, b) read the keys "a" and "b" into `x.a` and `x.b`.
#define REQUIRED_KEY(key) required(#key, x.key);
#define OPTIONAL_KEY(key) optional(#key, x.key);
#define REQUIRED(...) NLOHMANN_JSON_PASTE(REQUIRED_KEY, __VA_ARGS__)
#define OPTIONAL(...) NLOHMANN_JSON_PASTE(OPTIONAL_KEY, __VA_ARGS__)

/// One `read` for each type.
struct Reader : Field {
  Reader at(std::string_view key) const { return {get(key)}; }
  void required(std::string_view key, auto& x) const { at(key).read(x); }
  void optional(std::string_view key, auto& x) const {
    if (std::optional<Field> field = find(key)) Reader{std::move(*field)}.read(x);
  }

  void read(std::string& x) const { x = text(); }
  void read(bool& x) const { x = flag(); }
  void read(int64_t& x) const { x = integer(); }
  void read(uint64_t& x) const { x = json().is_number_unsigned() ? json().get<uint64_t>() : integer(); }
  void read(double& x) const { x = scalar().real(); }
  void read(Scalar& x) const { x = scalar(); }
  void read(DType& x) const { x = dtype(); }
  void read(Status& x) const { x = static_cast<Status>(one_of(kStatusNames)); }
  void read(Verdict& x) const { x = static_cast<Verdict>(one_of(kVerdictNames)); }
  void read(Severity& x) const {
    using enum Severity;
    x = static_cast<Severity>(one_of({{opcheck::name_of(Error), opcheck::name_of(Warning), opcheck::name_of(Note)}}));
  }
  void read(Symptom& x) const { x = parse_symptom(text()).value_or(Symptom::None); }
  void read(Shapes& x) const {
    x = json() == true ? Shapes::Both : one_of({{"static"sv, "dynamic"sv}}) == 0 ? Shapes::Static : Shapes::Dynamic;
  }
  void read(Fact& x) const {
    if (!(json().is_object() && find("unavailable")) && !text().empty()) x.emplace(text());
  }

  template <class T>
  void read(std::optional<T>& x) const {
    read(x.emplace(T{}));
  }
  template <class T>
  void read(std::shared_ptr<T>& x) const {
    read(*(x = std::make_shared<T>()));
  }
  template <class T>
  void read(std::vector<T>& x) const {
    std::vector<Field> fields = items();
    x.assign(fields.size(), T{});
    for (size_t i = 0; i < x.size(); ++i) Reader{std::move(fields[i])}.read(x[i]);
  }
  void read(std::map<std::string, std::string>& x) const {
    for (const auto& [key, value] : members()) x[key] = value.text();
  }

  size_t one_of(std::span<const std::string_view> names) const {
    const auto found = std::ranges::find(names, text());
    if (found == names.end()) fail(quote(text()) + " is unknown: the report is damaged, or from a newer opcheck");
    return found - names.begin();
  }

  int64_t count(std::string_view key) const {
    constexpr int64_t kMost = 1'000'000'000'000'000;  // so that sums of counts do not overflow
    const int64_t number = get(key).integer();
    if (number < 0 || number > kMost) get(key).fail_type("a count");
    return number;
  }

  Counts counts(bool lists_zeros) const {
    Counts x;
    for (size_t i = 0; i < kStatusNames.size(); ++i) {
      if (lists_zeros || find(kStatusNames.at(i))) x.by_status.at(i) = count(kStatusNames.at(i));
    }
    return x;
  }

  /// For a value that stays JSON, whose users then need not check it.
  void require_part(const char* key, Json::value_t type) const {
    if (get(key).json().type() != type || !json().contains(key))
      get(key).fail_type(type == Json::value_t::array ? "a list" : "an object");
  }

  void read(Json& tensor) const {
    for (const char* key : {"shape", "data"}) require_part(key, Json::value_t::array);
    tensor = json();
  }

  void read(Call::Graph& x) const {
    for (const Field& step : get("steps").items()) x.ops.push_back(step.get("op").text());
    x.of = find("of") ? count("of") : std::ssize(x.ops);
  }

  void read(Call& x) const {
    REQUIRED(op);
    OPTIONAL(link, graph, compile, autocast);
    require_part("args", Json::value_t::object);
    x.grad = find("grad").has_value();
    x.written = json();
  }

  void read(Switches::File& x) const {
    REQUIRED(variable, name, text, named_as);
    x.name = file_name(x.name);
  }

  void read(Forced& x) const { REQUIRED(lines, variables, files, empty_folders); }
  void read(Where& x) const {
    REQUIRED(text);
    OPTIONAL(file, line, module, backward);
  }
  void read(OutputSpec& x) const { REQUIRED(dtype, shape, label); }
  void read(ErrorMap& x) const { REQUIRED(columns, cells); }

  void read(Mismatch& x) const {
    REQUIRED(index, expected, actual, limit);
    x.output = static_cast<int>(count("output"));
  }

  void read_values(Entry& x) const { OPTIONAL(expected, actual, worst_elements); }

  void read(Entry& x) const {
    REQUIRED(id, op, device, route, status);
    OPTIONAL(symptom, dtype, reason, pattern, mode, oracle, output_hash, known, saved, worst_error, since, calls);
    OPTIONAL(deterministic, in_part, where, forced, outputs, error_map);
    optional("case", x.call);
    read_values(x);
  }

  void read(Folded& x) const {
    REQUIRED(op, device, route, dtype, status);
    x.count = count("count");
  }

  void read(Problem::OtherRun& x) const { REQUIRED(name, status); }
  void read(Problem::Repeats& x) const { REQUIRED(runs, failed); }

  void read(Problem& x) const {
    REQUIRED(cases, shrunk, example);
    OPTIONAL(nearest_passing, repeats, log);
    optional("rungs", x.other_runs);
    x.count = count("count");
  }

  void read(Finding::Known& x) const {
    REQUIRED(id, fault, workaround);
    OPTIONAL(link);
  }

  void read(Finding& x) const {
    REQUIRED(id, severity, layer, message, evidence, next_step);
    OPTIONAL(device, tracker, workaround, library, algorithm, commands, known, problems);
  }

  void read(Run& x) const {
    REQUIRED(opcheck, command, started, seconds, seed, strict, exit_status, not_covered);
    OPTIONAL(timed, label, function, regression, case_set, complete);
  }

  void read(Gpu& x) const {
    REQUIRED(pci_address, pci_id, model, architecture, memory, pci_link, firmware);
    OPTIONAL(pcie_atomics);
  }
  void read(Device& x) const {
    REQUIRED(name, emulated, usable);
    OPTIONAL(model, wave_size, problem);
  }
  void read(Library& x) const { REQUIRED(name, path, version); }
  void read(Environment::Runtime& x) const {
    REQUIRED(version);
    OPTIONAL(rocm_version, compiler_version, driver_supports);
  }
  void read(Environment::Pytorch& x) const { REQUIRED(version, python, cuda, hip, collect_env, defaults); }

  void read(Environment& x) const {
    REQUIRED(os, kernel, libc, cpu, iommu, gpus, devices, libraries, variables);
    OPTIONAL(pytorch);
    at("compilers").required("gcc", x.gcc);
    at("compilers").required("clang", x.clang);
    at("compilers").required("cmake", x.cmake);
    at("kernel_drivers").required("amdgpu", x.amdgpu_driver);
    at("kernel_drivers").required("nvidia", x.nvidia_driver);
    at("runtimes").optional("hip", x.hip);
    at("runtimes").optional("cuda", x.cuda);
  }

  void read(Algorithm& x) const {
    REQUIRED(device, library, algorithm);
    x.summary = at("summary").counts(false);
  }

  void read(Check& x) const { REQUIRED(title, state, evidence); }
  void read(Watch::Gap& x) const {
    REQUIRED(op);
    OPTIONAL(ignored, stub);
  }

  void read(Watch::FirstNan& x) const {
    REQUIRED(made_by, op, where);
    OPTIONAL(seen_as);
  }

  void read(Against::Cell& x) const { REQUIRED(module, phase, difference, limit); }
  void read(Against::Step& x) const { REQUIRED(step, cells); }
  void read(Against& x) const { REQUIRED(status, headline, lines, table, chart); }

  void read(Watch& x) const {
    REQUIRED(calls, calls_of_checked_kinds, judged_calls, kinds, checked_kinds, rested_seconds, not_covered);
    OPTIONAL(python, screened, aimed, first_nan, against);
  }

  void read(Report& x) const {
    REQUIRED(verdict, findings, run, environment);
    OPTIONAL(checks, watch, algorithms);
    x.summary = at("summary").counts(true);
    if (find("folded")) at("folded").required("counts", x.folded);
    required("cases", x.entries);
  }
};

#undef REQUIRED
#undef OPTIONAL

}  // namespace

bool Report::is_complete() const {
  if (verdict != Verdict::Pass && verdict != Verdict::Fail) return false;
  // Where the report does not say, a vendor that `auto` only looked for is the device "VENDOR:all".
  return run.complete.value_or(std::ranges::none_of(
      environment.devices, [](const Device& device) { return device.problem && !device.name.ends_with(":all"); }));
}

Report report_in(const Json& document) {
  const Reader root{{document, ""}};
  if (!document.is_object() || !root.find("format")) root.fail("this is no opcheck report: it has no 'format'");
  require_format(root.get("format").text(), kReportFormat);
  Report report{};
  root.read(report);
  return report;
}

Report read_report(const std::string& path) {
  const Json document = read_json(path);
  try {
    return report_in(document);
  } catch (const UsageError& error) {
    throw UsageError(fmt::format("{}: {}", printable(path), error.what()));
  }
}

void read_values(const Json& values, Entry& entry) { Reader{{values, "the saved values"}}.read_values(entry); }

}  // namespace opcheck::stored
