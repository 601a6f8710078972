// How far a run lies from a trace, by depth and by step, as page.html.in draws it.
#pragma once

#include "report/stored.hpp"

namespace opcheck {

/// Null for a run that was not held against a trace.
Json against_view(const stored::Report& report);

}  // namespace opcheck
