// The makers of the cases that only PyTorch runs. Each gives cases with their whole id and their tier.
#pragma once

#include "ops/engine/operator.hpp"

namespace opcheck {

using Cases = std::vector<Case>;

/// Of the `forward` cases, each size, layout and argument once more with its gradients.
Cases gradient_cases(const Operator& op, const Cases& forward);
/// The ids `pair-N`, which run only when they are named.
Cases paired_cases(const Operator& op);
/// Operands of two dtypes, scalars on the CPU, and casts to and from float8.
Cases mixed_cases(const Operator& op);
/// Masks, overloads and the like, which the operator's recipe cannot make.
Cases other_forms(const Operator& op);
/// From the configurations of decoders, experts, diffusion and vision models.
Cases model_cases(const Operator& op);

/// `c` as `OPERATOR/DTYPE/name`, where the dtype is that of its data.
Case named(Case c, const Operator& op, const std::string& name, Tier tier = Tier::Standard);

}  // namespace opcheck
