// Case files, and reports read as the cases that failed in them.
#pragma once

#include <string>
#include <vector>

#include "cases/logs/log_file.hpp"
#include "cases/tensor_json.hpp"
#include "ops/engine/case.hpp"
#include "support/json_fwd.hpp"

namespace opcheck {

inline constexpr const char* kCaseFormat = "opcheck-cases/1";
inline constexpr const char* kReportFormat = "opcheck-report/1";

/// Throws UsageError unless `found` is `known`, saying so if it is a newer version of it.
void require_format(const std::string& found, std::string_view known);

/// Every case is checked: one that its operator refuses must expect that. Throws UsageError, with a line for
/// each error that names the case, the field and the cause. `name` goes into the ids of cases that have none. Other
/// files are read only if `path` says where the document lies.
std::vector<Case> read_cases(const Json& document, const std::string& name, uint64_t seed,
                             const std::string& path = {});

/// For the case file or report at `path`.
TensorFiles tensor_files_beside(const std::string& path);
/// Is told the name of each file that is a library's log, and what came of it.
using LogListener = std::function<void(const std::string&, const LogCases&)>;
/// The same for files, whose ids must differ across them all, and for logs. "-" is standard input.
std::vector<Case> read_case_files(const std::vector<std::string>& paths, uint64_t seed, const LogListener& on_log = {});

/// Throws UsageError for a case that is too much work, or that its operator refuses although it does not expect that.
void check_accepted(const Case& c);

std::string write_case_file(const std::vector<Case>& cases);

/// Says which file of the case's large tensors has been written since it was read, if one has. They are read again for
/// the device and for the reference, so a miss then shows nothing.
std::string change_of_files(const Case& c);

}  // namespace opcheck
