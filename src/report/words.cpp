#include "report/words.hpp"

#include <ctime>
#include <set>

#include "cases/field.hpp"
#include "ops/engine/operator.hpp"
#include "report/watch_words.hpp"
#include "support/text.hpp"

namespace opcheck {
namespace {

std::string plain(const Json& value) {
  if (value.is_string()) return value;
  if (value.is_number_float()) return number_text(value.get<double>());
  if (!value.is_array()) return compact(value);
  std::vector<std::string> parts;
  for (const Json& item : value) parts.push_back(plain(item));
  return fmt::format("[{}]", join(parts, ", "));
}

std::string data_text(const Json& tensor, size_t most_values) {
  const Json& data = tensor.at("data");
  if (tensor.at("shape").empty() && data.size() == 1) return plain(data[0]);
  std::vector<std::string> parts;
  for (size_t i = 0; i < std::min(data.size(), most_values); ++i) parts.push_back(plain(data[i]));
  if (data.size() > most_values) parts.emplace_back("...");
  return fmt::format("[{}]", join(parts, ", "));
}

std::string argument_text(const Json& value) {
  if (value.is_array() && std::any_of(value.begin(), value.end(), std::mem_fn(&Json::is_object))) {
    std::vector<std::string> parts;
    for (const Json& tensor : value) parts.push_back(argument_text(tensor));
    return fmt::format("[{}]", join(parts, ", "));
  }
  if (!value.contains("shape")) return value.contains("withheld") ? "withheld" : plain(value);
  std::string text = plain(value.value("dtype", Json(""))) + plain(value["shape"]);
  if (value.contains("strides")) text += " strides " + plain(value["strides"]);
  if (value.contains("offset")) text += " offset " + plain(value["offset"]);
  const auto data = value.find("data");
  if (data != value.end() && data->is_array() && !data->empty() && data->size() <= 6)
    text += " = " + data_text(value, 6);
  return text;
}

std::string few(const std::vector<std::string>& names) {
  if (names.size() <= 3) return join(names, ", ");
  return fmt::format("{}, {} and {} more", names[0], names[1], names.size() - 2);
}

/// A home folder that was redacted to ~ must stay unquoted, for the shell to expand it.
std::string path_word(const std::string& path) {
  return path.starts_with("~/") ? "~/" + shell_word(path.substr(2)) : shell_word(path);
}

void add_once(std::vector<std::string>& names, const std::string& name) {
  if (std::find(names.begin(), names.end(), name) == names.end()) names.push_back(name);
}

/// ", which is 2 of the graph's 40 operators: aten::mul, aten::sum".
std::string graph_text(const stored::Call::Graph& graph) {
  constexpr size_t kNamed = 12;
  std::vector<std::string> names;
  for (const std::string& op : graph.ops) add_once(names, op.substr(0, op.find('.')));
  if (names.size() > kNamed) names[kNamed] = "...";
  names.resize(std::min(names.size(), kNamed + 1));
  return fmt::format(", which is {} of the graph's {}: {}", graph.ops.size(), plural(graph.of, "operator"),
                     join(names, ", "));
}

/// "one_hot(input: int64[] = 0, num_classes: 2)", from a case.
std::string call_text(const stored::Call& call) {
  std::vector<std::string> parts;
  for (const auto& argument : call.written.at("args").items())
    parts.push_back(fmt::format("{}: {}", argument.key(), argument_text(argument.value())));
  std::string text = fmt::format("{}({})", call.op, join(parts, ", "));
  if (call.graph) text += graph_text(*call.graph);
  if (call.compile) {
    text += fmt::format(", compiled for {} shapes", call.compile == Shapes::Both     ? "static and dynamic"
                                                    : call.compile == Shapes::Static ? "static"
                                                                                     : "dynamic");
  }
  if (call.grad) text += ", with its gradients";
  if (const auto frozen = call.written.find("frozen"); frozen != call.written.end())
    text += " but for " + compact(*frozen);
  if (!call.autocast.empty()) text += ", under autocast to " + call.autocast;
  const auto settings = call.written.find("settings");
  return settings != call.written.end() ? fmt::format("{}, with {}", text, compact(*settings)) : text;
}

std::string values_text(const std::vector<Json>& outputs, size_t most_values) {
  std::vector<std::string> parts;
  for (const Json& output : outputs) parts.push_back(data_text(output, most_values));
  return join(parts, " and ");
}

std::string devices_text(const stored::Report& report, const std::vector<std::string>& devices) {
  if (devices.size() == 1) return device_text(report, devices[0]);
  const bool emulated = std::ranges::all_of(devices, [](const std::string& name) { return name.starts_with("emu"); });
  return few(devices) + (emulated ? " (the emulator, not a GPU)" : "");
}

std::string passing_headline(const stored::Report& report) {
  std::vector<std::string> ops;
  for (const stored::Entry& entry : report.entries) {
    if (entry.status == Status::Pass && !entry.is_probe())
      add_once(ops, report.run.function ? subject_text(report, entry) : entry.op);
  }
  std::vector<std::string> devices;
  for (const stored::Device& device : report.environment.devices) {
    if (device.usable) devices.push_back(device.name);
  }
  return fmt::format("{}{} right on {}",
                     ops.empty()      ? "all that ran"
                     : ops.size() > 3 ? fmt::format("{} operators", ops.size())
                                      : few(ops),
                     ops.size() > 1 ? " are" : " is", devices_text(report, devices));
}

/// Empty if no entry fails.
std::string failing_headline(const stored::Report& report) {
  const bool blames_device = std::ranges::any_of(
      report.entries, [](const stored::Entry& e) { return e.is_wrong() && e.symptom != Symptom::LostOnHost; });
  const bool has_new =
      std::ranges::any_of(report.entries, [&](const stored::Entry& e) { return !e.known && report.fails(e); });
  std::vector<std::string> ops;
  std::vector<std::string> devices;
  std::set<Symptom> ways;
  for (const stored::Entry& entry : report.entries) {
    if (!report.fails(entry) || (has_new && entry.known) || (blames_device && entry.symptom == Symptom::LostOnHost))
      continue;
    if (!entry.is_probe()) add_once(ops, subject_text(report, entry));
    add_once(devices, entry.device);
    ways.insert(entry.status == Status::Fail && entry.symptom != Symptom::FileDisagrees ? Symptom::None
                                                                                        : entry.symptom);
  }
  if (devices.empty()) return "";
  const std::string where = devices_text(report, devices);
  if (!ops.empty() && !has_new)
    return fmt::format("only through known faults of PyTorch, in {}, on {}", few(ops), where);
  const Symptom way = ways.size() == 1 ? *ways.begin() : Symptom::None;
  if (way == Symptom::LostOnHost)
    return "a worker was lost on the host, so the run says nothing of " + (ops.empty() ? "some probes" : few(ops));
  if (ops.empty()) return "probes fail on " + where;
  if (way == Symptom::FileDisagrees) return "the case file disagrees with the CPU reference on " + few(ops);
  const bool several = ops.size() > 1;
  const char* verb = way == Symptom::Crash  ? (several ? "crash" : "crashes")
                     : way == Symptom::Hang ? (several ? "hang" : "hangs")
                                            : (several ? "are wrong" : "is wrong");
  return fmt::format("{} {} on {}", few(ops), verb, where);
}

}  // namespace

std::string utc_text(int64_t time) {
  const std::time_t seconds = time;
  std::tm parts{};
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&seconds, &parts))};
}

std::string counts_text(const stored::Counts& summary) {
  std::vector<std::string> parts;
  for (size_t i = 0; i < kStatusNames.size(); ++i) {
    if (const int64_t count = summary.by_status.at(i)) parts.push_back(fmt::format("{} {}", count, kStatusNames.at(i)));
  }
  return parts.empty() ? "no cases ran" : join(parts, ", ");
}

std::string device_text(const stored::Report& report, const std::string& name) {
  const stored::Environment& environment = report.environment;
  for (const stored::Device& device : environment.devices) {
    if (device.name != name || !device.model) continue;
    if (device.emulated) return name + " (the emulator, not a GPU)";
    const std::string software = name.starts_with("torch") ? "PyTorch " + environment.pytorch.version.value_or("")
                                 : name.starts_with("rocm")
                                     ? "HIP " + environment.hip.version.value_or("")
                                     : "CUDA " + environment.cuda.version.value_or("driver only");
    return fmt::format("{} ({}, {})", name, *device.model, software);
  }
  return name;
}

std::string subject_text(const stored::Report& report, const stored::Entry& entry) {
  if (entry.route == kUserRoute) return report.run.function.value_or(entry.op);
  return entry.route == kCompileRoute ? "compiled " + entry.op : entry.op;
}

std::string headline(const stored::Report& report) {
  using enum stored::Verdict;
  const stored::Against* against = report.watch && report.watch->against ? &*report.watch->against : nullptr;
  if (against != nullptr && against->status == 1) return against->headline;
  if (report.verdict == Pass) {
    const std::string nan = report.watch ? nan_text(*report.watch) : "";
    return passing_headline(report) + (nan.empty() ? "" : ", but " + nan);
  }
  if (report.verdict == Unavailable && report.watch && report.watch->checked_kinds > 0)
    return "nothing was found wrong, but this was not judged: " + few(unjudged_names(*report.watch));
  // Ctrl-C is the usual end of a long program, so what was wrong until then is told.
  if (report.verdict == Interrupted && !(report.watch && std::ranges::any_of(report.entries, &stored::Entry::is_wrong)))
    return "the run was stopped before its end";
  if (std::string text = report.verdict == Unavailable ? "" : failing_headline(report); !text.empty()) return text;
  for (const stored::Finding& finding : report.findings) {
    if (finding.severity == Severity::Error) return finding.message.substr(0, finding.message.find(". "));
  }
  return "nothing was checked";
}

std::vector<std::string> entry_lines(const stored::Entry& entry) {
  constexpr size_t kShown = 12;
  std::vector<std::string> lines;
  if (entry.where) lines.push_back("first " + entry.where->text);
  if (entry.call) lines.push_back(call_text(*entry.call));
  const std::vector<Mismatch>& worst = entry.worst_elements;
  if (!entry.actual.empty() && (entry.actual[0].at("data").size() <= kShown || worst.empty()) &&
      entry.actual != entry.expected) {
    if (!entry.expected.empty()) lines.push_back("expected " + values_text(entry.expected, kShown));
    lines.push_back("actual   " + values_text(entry.actual, kShown));
  } else {
    const auto value = [&](const Scalar& number) {
      return number.kind() == Scalar::Kind::Real && std::isfinite(number.real())
                 ? number_text(number.real(), entry.dtype == "float64" ? 17 : 9)
                 : plain(to_json(number));
    };
    for (const Mismatch& m : std::span(worst).first(std::min<size_t>(worst.size(), 3)))
      lines.push_back(fmt::format("at {}: expected {}, actual {}", m.index, value(m.expected), value(m.actual)));
  }
  lines.push_back(entry.reason);
  if (entry.oracle == name_of(OracleKind::Estimated) && !entry.pattern.empty())
    lines.emplace_back("the limit is estimated, from PyTorch on the CPU in float64");
  if (entry.forced && !entry.forced->lines.empty()) lines.push_back("forced with: " + join(entry.forced->lines, "; "));
  if (entry.known) lines.push_back("this is the known fault " + *entry.known);
  if (entry.in_part) lines.emplace_back("the call was too large to copy, so this is a part of it");
  if (entry.saved) lines.push_back("its values are not in the report, but in " + *entry.saved);
  return lines;
}

std::vector<std::string> problem_lines(const stored::Problem& problem) {
  std::vector<std::string> lines;
  if (problem.nearest_passing) lines.push_back("nearest case that passes: " + call_text(*problem.nearest_passing));
  std::vector<std::string> runs;
  int64_t useless_settings = 0;
  for (const auto& [name, status] : problem.other_runs) {
    if (name.starts_with("torch.") && is_wrong(status)) {
      ++useless_settings;
    } else {
      runs.push_back(fmt::format("{}: {}", name, name_of(status)));
    }
  }
  if (useless_settings > 0)
    runs.push_back(fmt::format("still wrong with {} of PyTorch's settings flipped", useless_settings));
  if (!runs.empty()) lines.push_back("run in other ways: " + join(runs, ", "));
  if (problem.repeats)
    lines.push_back(fmt::format("failed again in {} of {} repeats", problem.repeats->failed, problem.repeats->runs));
  return lines;
}

std::string known_text(const stored::Finding& finding) {
  if (!finding.known) return "";
  const auto& [id, fault, workaround, link] = *finding.known;
  return fmt::format("{} Workaround: {}{}", fault, workaround, link.empty() ? "" : " See " + link);
}

std::string case_option(const std::string& id) {
  std::string glob;
  for (const char c : id) glob += contains("*?[\\", {&c, 1}) ? std::string{'\\', c} : std::string{c};
  return "--case=" + shell_word(glob);
}

std::string typed_command(const stored::Report& report) {
  std::vector<std::string> words;
  for (const std::string& word : report.run.command) {
    const size_t home = word.starts_with("--") ? word.find("=~/") : std::string::npos;
    if (home != std::string::npos) words.push_back(shell_word(word.substr(0, home)));
    words.push_back(path_word(home != std::string::npos ? word.substr(home + 1) : word));
  }
  return join(words, " ");
}

std::string rerun_command(const stored::Report& report, const stored::Entry& entry) {
  std::string options = " --device " + shell_word(entry.device);
  if (entry.forced) options += " --solvers";
  const std::vector<std::string>& command = report.run.command;
  for (size_t i = 0; i < command.size() && command[i] != "--"; ++i) {
    const std::string& word = command[i];
    if (word == "--strict" || word == "--bad-indices") options += " " + word;
    for (const std::string_view option : {"--runtime-path", "--python", "--inject", "--call", "--allow", "--timeout"}) {
      if (word == option && i + 1 < command.size()) options += fmt::format(" {} {}", word, path_word(command[i + 1]));
      if (word.starts_with(fmt::format("{}=", option)))
        options += fmt::format(" {} {}", option, path_word(word.substr(option.size() + 1)));
    }
  }
  if (report.watch && !report.watch->python.empty() && !contains(options, " --python "))
    options += " --python " + path_word(report.watch->python);
  return entry.is_probe() ? "opcheck doctor" + options : "opcheck run REPORT.json" + options;
}

}  // namespace opcheck
