// The report for a terminal.
#pragma once

#include <functional>
#include <string>

#include "report/stored.hpp"

namespace opcheck {

struct ConsoleStyle {
  bool colour = false;
  int verbosity = 0;       // below 0 the verdict alone; above 0 every entry that did not pass
  bool show_gaps = false;  // what was not covered, also when not verbose
  /// The command that runs an entry again, or nothing. The report cannot give it: its paths are redacted.
  std::function<std::string(const stored::Entry& entry)> rerun = {};
};

/// Leads with the verdict.
std::string console_summary(const stored::Report& report, const ConsoleStyle& style);
/// Of two traces.
std::string console_comparison(const stored::Against& against, const ConsoleStyle& style);
/// The environment in full, one fact a line. `written` is the same as the report has it.
std::string console_environment(const stored::Environment& environment, const Json& written);

}  // namespace opcheck
