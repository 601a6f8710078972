#include "cli/output.hpp"

#include <unistd.h>

#include "cli/rerun.hpp"
#include "report/compare/comparison.hpp"
#include "report/forms/console.hpp"
#include "report/forms/markup.hpp"
#include "support/errors.hpp"
#include "support/files.hpp"
#include "support/json.hpp"
#include "support/lenient_json.hpp"
#include "support/log.hpp"
#include "support/signals.hpp"
#include "support/text.hpp"

namespace opcheck::cli {
namespace {

/// opcheck-DEVICE-TIME
std::string default_stem(const Report& report) {
  std::vector<std::string> names;
  for (const DeviceRecord& device : report.evidence.devices) {
    const std::string name = device.spec.backend == Backend::Torch ? replace_all(device.spec.name(), ":", "-")
                                                                   : std::string(name_of(device.spec.backend));
    if ((device.required || device.started) && std::count(names.begin(), names.end(), name) == 0) names.push_back(name);
  }
  return fmt::format("opcheck-{}-{}", names.empty() ? "auto" : join(names, "-"),
                     replace_all(replace_all(report.run.started, "-", ""), ":", ""));
}

std::string stem_of(const std::string& report) {
  return report.substr(0, report.size() - (report.ends_with(".json") ? 5 : 0));
}

/// The partial report takes the path, so that no script reads a stale pass there.
void keep_complete_report(const std::string& path, const std::vector<std::string>& inputs) {
  if (!is_regular_file(path)) return;
  const std::string text = read_input(path, kMaxFileBytes);
  const Json old = Json::parse(text, nullptr, false);
  if (!old.is_object() || old.value("verdict", Json("interrupted")) == "interrupted") return;
  std::string kept = stem_of(path) + kPreviousReportSuffix;
  const auto is_kept = [&](const std::string& input) { return is_read_as(kept, input); };
  if (holds_other_than(Content::Report, kept) || std::ranges::any_of(inputs, is_kept)) {
    kept = write_new_file(stem_of(path), kPreviousReportSuffix, text);
  } else {
    write_output(kept, text);
  }
  logging::warn(fmt::format("the run was interrupted; the earlier complete report is now {}", quote(kept)));
}

/// The command that gives the text for the tracker to which the first finding points.
std::string tracker_hint(const Report& report, const std::string& path) {
  for (const Finding& finding : report.findings) {
    if (finding.tracker.empty() || finding.known != nullptr) continue;
    const char* form = contains(finding.tracker, "/pytorch/") ? " --format pytorch"
                       : contains(finding.tracker, "/ROCm/")  ? " --format rocm"
                                                              : "";
    return fmt::format("Text for an issue: opcheck render {}{}\n", printable(shell_word(path)), form);
  }
  return "";
}

/// The first line of a run whose exit status the comparison has changed. The report keeps its own verdict.
std::string compared_headline(stored::Report report, const Comparison& comparison, int status, bool colour) {
  using enum stored::Verdict;
  const auto count = [&](Change::Kind kind) {
    return comparison.has(kind) ? std::ssize(comparison.changes.at(kind)) : 0;
  };
  std::vector<std::string> parts;
  if (const int64_t accepted = count(Change::Kind::Accepted))
    parts.push_back(fmt::format("{} accepted as known", accepted));
  if (const int64_t old = count(Change::Kind::StillFailing)) parts.push_back(fmt::format("{} as in the baseline", old));
  if (const int64_t added = count(Change::Kind::NewlyChecked))
    parts.push_back(fmt::format("{} in cases that the baseline did not have", added));
  const std::string failures = "no new failure" + (parts.empty() ? "" : ": " + join(parts, ", "));
  report.verdict = status == 0 ? Pass : status == 1 ? Fail : Unavailable;
  const std::string line = console_summary(report, {.colour = colour, .verbosity = -1});
  return fmt::format("{} {}", line.substr(0, line.find(' ')),
                     status == 0   ? failures
                     : status == 1 ? "a regression against the baseline, although no result is wrong"
                                   : "not everything could be checked; " + failures);
}

}  // namespace

std::string expanded(const std::string& pattern) {
  std::string path;
  for (size_t i = 0; i < pattern.size(); ++i) {
    const char code = pattern[i] == '%' ? pattern[i + 1] : '\0';
    const std::string job = environment_variable("SLURM_JOB_ID");
    path += code == 'h'   ? node_name()
            : code == 'j' ? (job.empty() ? std::to_string(getpid()) : job)
                          : fmt::format("{}", pattern[i]);
    i += code == 'h' || code == 'j' || code == '%' ? 1 : 0;
  }
  return path;
}

void print(std::string_view text) {
  if (!write_all(STDOUT_FILENO, text) && errno != EPIPE)
    throw UsageError("cannot write to standard output: " + error_text(errno));
}

void OutputFlags::define(Parser& parser) {
  parser.heading("The report and the exit status");
  parser.option("--json", "PATH", json_,
                "Write the report here; - is standard output, %h the host and %j the Slurm job (default: a new "
                "opcheck-DEVICE-TIME.json)");
  parser.flag("--no-json", no_json_, "Write no report");
  parser.option("--junit", "PATH", junit_, "Also write JUnit XML");
  parser.option("--baseline", "REPORT", baseline_path_,
                "Compare with an earlier report, and exit 1 only for a regression");
  parser.option("--known", "FILE", known_sources_, kKnownHelp);
  parser.flag("--no-redact", no_redact_, "Leave host and user names, home folders and UUIDs in the report");
  parser.flag("-v,--verbose", verbose_, "Log each case, and show every one that did not pass");
  parser.flag("-q,--quiet", quiet_, "Print the verdict alone");
}

void OutputFlags::define_for_watch(Parser& parser) {
  define(parser);
  parser.option("--save", "DIR", save_,
                "Where failing calls go, as case files with their tensors (default: a folder beside the report)");
  leaves_standard_output_ = true;
}

void OutputFlags::prepare(std::vector<std::string> inputs) {
  logging::set_verbosity(verbosity());
  if (no_json_ && !json_.empty()) throw UsageError("--json and --no-json contradict each other");
  if (leaves_standard_output_ && (is_standard_output(json_) || is_standard_output(junit_)))
    throw UsageError("standard output belongs to the command; name a file");
  save_ = expanded(save_);
  if (!save_.empty() && path_exists(save_) && !is_directory(save_))
    throw UsageError(fmt::format("--save: {} is no folder", quote(save_)));
  json_ = expanded(json_);
  junit_ = expanded(junit_);
  inputs_ = std::move(inputs);
  inputs_.push_back(baseline_path_);
  inputs_.insert(inputs_.end(), known_sources_.begin(), known_sources_.end());
  require_replaceable("--json", json_, Content::Report, inputs_);
  if (!json_.empty() && !junit_.empty() && is_same_file(json_, junit_))
    throw UsageError("--json and --junit name the same file");
  require_replaceable("--junit", junit_, Content::Junit, inputs_);
  known_ = read_known(known_sources_);
  if (!baseline_path_.empty()) {
    if (baseline_path_ != "-" && !path_exists(baseline_path_)) {
      throw UsageError(fmt::format("--baseline: there is no {}. Make it with --json, on a run that is known to be good",
                                   quote(baseline_path_)));
    }
    baseline_ = stored::read_report(baseline_path_);
  }
  try {
    if (!no_json_) check_writable(json_.empty() ? "opcheck-report.json" : json_);
  } catch (const UsageError& error) {
    throw UsageError(json_.empty() ? "the current folder cannot take the report; use --json PATH or --no-json"
                                   : fmt::format("--json: {}", error.what()));
  }
  if (!junit_.empty()) check_writable(junit_);
  catch_interrupts();
}

void OutputFlags::tell(const std::string& line) const {
  if (!quiet_) write_all(STDERR_FILENO, fmt::format("opcheck: {}\n", printable(shorten(line, 1000))));
}

/// A watched program or a user's function may have made a file at one of the paths meanwhile.
void OutputFlags::write_files(const Report& report, const WrittenReport& written, std::string& path) const {
  const Json& json = written.json;
  if (holds_other_than(Content::Report, json_)) {
    path = write_new_file(stem_of(json_), ".json", pretty(json));
    throw UsageError(
        fmt::format("--json: something else wrote {} during the run, so the report is {}", quote(json_), quote(path)));
  }
  if (report.run.signal != 0) keep_complete_report(json_, inputs_);
  if (!json_.empty()) write_output(json_, pretty(json));
  path = json_.empty() && !no_json_ ? write_new_file(default_stem(report), ".json", pretty(json)) : json_;
  require_replaceable("--junit", junit_, Content::Junit);
  if (!junit_.empty()) write_output(junit_, junit_report(written.stored));
}

int OutputFlags::deliver(const Report& report, bool show_gaps) const {
  // Beside the report, unless that is no file.
  const bool is_file = !no_json_ && !is_standard_output(json_) && !json_.starts_with("/dev/");
  const std::string stem = json_.empty() ? default_stem(report) : stem_of(json_);
  SavedCases saved(!save_.empty() || !is_file ? save_ : stem + "-cases", is_file ? parent_of(stem) : ".",
                   !no_redact_ && (!no_json_ || !junit_.empty()));
  WrittenReport written = write_report(report, saved, !no_redact_);
  int status = report.exit_status();
  const int console =
      report.evidence.watch || is_standard_output(json_) || is_standard_output(junit_) ? STDERR_FILENO : STDOUT_FILENO;
  std::string changes;
  std::string first_line;
  if ((baseline_ || !known_sources_.empty()) && report.run.signal == 0) {
    const Comparison comparison = compare_reports(baseline_ ? &*baseline_ : nullptr, written.stored, known_);
    log_warnings(comparison);
    changes = comparison_text(comparison, verbose_);
    changes = quiet_ ? changes.substr(0, changes.find('\n') + 1) : "\n" + changes;
    const bool command_failed = report.evidence.watch && report.evidence.watch->has_failed();
    // An old or accepted failure does not make up for a device that could not be used.
    status = (comparison.is_regression() && status != 3) || command_failed ? 1 : report.is_complete() ? 0 : 3;
    if (status != report.exit_status())
      first_line = compared_headline(written.stored, comparison, status, logging::wants_colour(console));
    written.json["run"]["exit_status"] = written.stored.run.exit_status = status;
    written.json["run"]["regression"] = written.stored.run.regression = comparison.is_regression();
  }
  std::string path;
  try {
    write_files(report, written, path);
  } catch (const UsageError& error) {
    // The summary below still tells the result, but a script must not take this for a run with a report.
    logging::error(error.what());
    if (status == 0) status = 2;
  }
  const std::string python = report.evidence.watch ? report.evidence.watch->python : "";
  const auto rerun = [&](const stored::Entry& entry) {
    return command_to_rerun(report.run.command, python, path, entry);
  };
  std::string summary =
      console_summary(written.stored, {logging::wants_colour(console), verbosity(), show_gaps, rerun}) + changes;
  if (!first_line.empty()) summary.replace(0, summary.find('\n'), first_line);
  if (!path.empty() && path != "-" && (!quiet_ || json_.empty())) {
    summary += fmt::format("{}Report: {}\n", quiet_ || (report.findings.empty() && changes.empty()) ? "" : "\n",
                           printable(path));
    if (!quiet_) summary += tracker_hint(report, path);
  }
  if (!saved.is_empty() && !quiet_)
    summary += fmt::format("Failing cases with their values: {}/\n", printable(saved.folder()));
  write_all(console, summary);
  return status;
}

}  // namespace opcheck::cli
