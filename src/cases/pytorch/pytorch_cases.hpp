// An operator's built-in cases on a torch: device. Their ids are a public contract, as those of ops/engine/triggers.
#pragma once

#include "ops/engine/case.hpp"

namespace opcheck {

/// Those that every device runs, and then gradients, forms that write, mixed precision, the covering array and the
/// calls of models. `with_retired` adds those whose place the array has taken, which run only when they are named.
std::vector<Case> cases_for_pytorch(const Operator& op, Tier up_to = Tier::Large, bool with_retired = true);

bool is_retired_id(std::string_view id);

}  // namespace opcheck
