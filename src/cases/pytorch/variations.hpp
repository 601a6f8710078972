// Ways to make one case into another: what it writes, its precision and its values.
#pragma once

#include "ops/engine/operator.hpp"

namespace opcheck {

/// Without NaN, infinities outside a mask, or values near the ends of the range, where derivatives are a convention.
bool has_moderate_values(const Args& args);

/// The oracle computes several times in float64, and a convolution there one group after another.
bool is_cheap_to_estimate(const Case& c, double most_elements);

/// Whether its gradients are defined, and PyTorch computes them safely.
bool can_differentiate(const Case& c);

/// Whether the result has the shape of `input`, which then has room for it.
bool fits_in_place(const Case& c);

/// With an `out` that lies in memory as `arrangement` has it, where that can be.
Case with_out(Case c, std::optional<Arrangement> arrangement);

/// With the same fill or values, and a generated one with the same layout.
Tensor in_dtype(const Tensor& tensor, DType dtype);

/// The weights and statistics of a norm in float32, as autocast leaves them. The data stays as it is.
Case with_float32_weights(Case c);

/// Values as models have them.
enum class Likeness {
  OneSign,    // nothing cancels, so a narrow accumulator stalls
  BelowZero,  // scores whose exponentials all underflow, and which a maximum that starts at 0 misses
  Outliers,   // a few that are hundreds of times the rest
};
inline constexpr std::array kLikenesses{Likeness::OneSign, Likeness::BelowZero, Likeness::Outliers};
std::string_view name_of(Likeness likeness);

/// The first data operand, if it is a float that the recipe lets have any value.
std::optional<std::string> free_operand(const Case& c);
Case with_likeness(Case c, Likeness likeness);

/// `c` with the operand `name` replaced.
Case with_operand(Case c, const std::string& name, const std::function<Tensor(const Tensor&)>& change);

}  // namespace opcheck
