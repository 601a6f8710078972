// Whether a generated call can be judged soundly, and what that costs.
#pragma once

#include "ops/engine/operator.hpp"

namespace opcheck {

inline constexpr double kMostJudged = 0x1p18 + 0x1p12;    // elements of a call that is judged whole
inline constexpr double kMostRepeated = 0x1p22 + 0x1p19;  // and of one that is repeated on the device

/// Whether a GPU adds so many of its terms in a half type that they must not lean one way.
bool may_stall(const Case& c);
/// False where a healthy kernel's result may be far from the reference, and no estimate says how far.
bool has_sound_limit(const Case& c);

struct CallCost {
  double weight = 0;
  bool is_repeated = false;  // as Case::is_repeated
  bool is_affordable = false;
};

/// `bulk` is the product of its drawn sizes, other than 0.
CallCost cost_of_call(const Case& c, double bulk);

}  // namespace opcheck
