// Big calls at small cost. Where rows are independent, a few that are judged can stand for many that repeat them.
#pragma once

#include "ops/engine/operator.hpp"

namespace opcheck {

/// The rows of a block. No tile, vector or grid is a multiple of it, so each row meets every place in those.
inline constexpr int64_t kPeriod = 7;

/// Whether any call of it has independent rows.
bool may_repeat(const Operator& op);

/// The call on kPeriod rows, which lie close together. Nothing unless each row of its results depends on that
/// row of the operands alone, and it has over 1,024 of them, in whole blocks.
std::optional<Case> block_of(const Case& c);

}  // namespace opcheck
