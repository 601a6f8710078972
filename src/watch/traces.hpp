// Traces, which only python/opcheck/trace/ writes and reads.
#pragma once

#include <string>

#include "support/json_fwd.hpp"

namespace opcheck::watch {

/// By its first bytes.
bool is_trace(const std::string& path);
/// Throws UsageError, which says what else the file is.
void require_trace(const std::string& path);

/// Gives a messages.Compared. `wrong` is null if no call has been judged. Throws UsageError.
Json compare_traces(const std::string& python, const std::string& before, const std::string& after, const Json& wrong);

}  // namespace opcheck::watch
