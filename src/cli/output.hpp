// Where a run's results go: the report file, the other forms and the console.
#pragma once

#include <algorithm>

#include "cli/command.hpp"
#include "cli/destination.hpp"
#include "report/compare/known.hpp"
#include "report/report.hpp"

namespace opcheck::cli {

/// Of the complete report that an interrupted run has moved aside.
inline constexpr const char* kPreviousReportSuffix = ".previous.json";

/// To standard output. A reader that has gone away is no error.
void print(std::string_view text);
/// Replaces %h by the node's name and %j by the job's number, and %% by %.
std::string expanded(const std::string& pattern);

class OutputFlags {
 public:
  void define(Parser& parser);
  void define_for_watch(Parser& parser);
  /// Before the run: sets the verbosity, reads the baseline, refuses a report that could not be written or would
  /// replace one of `inputs` or a file of another kind, and takes over Ctrl-C.
  void prepare(std::vector<std::string> inputs = {});
  bool accepts_builtin_faults() const { return std::ranges::count(known_sources_, "builtin") > 0; }
  /// A line on standard error, unless `--quiet`.
  void tell(const std::string& line) const;
  /// Writes the report and the summary, with what was not covered if `show_gaps`. Returns the exit status.
  int deliver(const Report& report, bool show_gaps = false) const;

 private:
  int verbosity() const { return quiet_ ? -1 : verbose_ ? 1 : 0; }
  /// Sets `path` to the report's, once that is written.
  void write_files(const Report& report, const WrittenReport& written, std::string& path) const;

  std::string json_;
  std::string junit_;
  std::string baseline_path_;
  std::vector<std::string> known_sources_;
  std::string save_;
  std::vector<std::string> inputs_;
  bool leaves_standard_output_ = false;
  bool no_json_ = false;
  bool no_redact_ = false;
  bool verbose_ = false;
  bool quiet_ = false;
  std::optional<stored::Report> baseline_;
  std::vector<KnownFailure> known_;
};

}  // namespace opcheck::cli
