// Phrases about a report that several output forms share. All are plain text: each form escapes them its own way.
#pragma once

#include <string>
#include <vector>

#include "support/json_fwd.hpp"

namespace opcheck {

/// The string at a JSON pointer such as "/environment/os"; `otherwise` if it is absent or an unavailable fact.
std::string text_at(const Json& json, const std::string& pointer, const std::string& otherwise = "");
/// The list at `key`, or an empty one.
const Json& list_at(const Json& json, const char* key);

/// The entries that a report only counts.
const Json& folded_counts(const Json& report);

/// What an entry is about: "softmax", "compiled softmax" or "my_kernels:softmax".
std::string subject_text(const Json& report, const Json& entry);
/// "one_hot is wrong on rocm:0 (AMD Instinct MI210, HIP 5.4.22803)".
std::string headline(const Json& report);
/// "2026-01-31T12:00:00Z", from seconds since 1970.
std::string utc_text(int64_t time);
/// "120 pass, 3 fail".
std::string counts_text(const Json& summary);
/// "rocm:0 (AMD Instinct MI210, HIP 5.4.22803)".
std::string device_text(const Json& report, const std::string& name);
/// The call, expected beside actual, and the reason, one a line.
std::vector<std::string> entry_lines(const Json& entry);
/// What the ladder and shrinking found out about one problem of a finding.
std::vector<std::string> problem_lines(const Json& problem);
/// The lines with which a finding's library repeats the calls itself.
std::string commands_text(const Json& finding);
/// What is known of the finding's fault, with the workaround and the link. Empty for a new one.
std::string known_text(const Json& finding);
/// The option that selects this case and no other: an id may hold the marks of a glob.
std::string case_option(const std::string& id);
/// The run's own command, for a shell.
std::string typed_command(const Json& report);
/// A shell command that runs the entry again.
std::string rerun_command(const Json& report, const Json& entry);

/// Whether the run came to its end, on every device that it asked for, and skipped nothing that it should have run.
bool is_complete(const Json& report);

bool is_wrong_entry(const Json& entry);
/// The entry that best shows what is wrong: a finding's example, or else the first wrong one. Null if there is none.
const Json* leading_failure(const Json& report);

}  // namespace opcheck
