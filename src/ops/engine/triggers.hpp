// Built-in cases: the triggers that recur in public bug reports, applied to every operator, and each one's own.
// Case ids are a public contract. Add triggers freely, but never rename or remove one.
#pragma once

#include "ops/engine/case_list.hpp"

namespace opcheck {

std::vector<Case> builtin_cases(const Operator& op, Tier up_to = Tier::Large);

}  // namespace opcheck
