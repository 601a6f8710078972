// The cases that an operator's covering array makes.
#pragma once

#include "cases/pytorch/factors.hpp"

namespace opcheck {

struct Covered {
  std::vector<Factor> factors;
  std::vector<Case> cases;
  CoveringArray::Count pairs;
  CoveringArray::Count triples;
};

/// The quick tier's array holds every pair of its levels. That of the standard tier has finer ones, and every triple.
Covered covering_cases(const Operator& op, Tier tier);

/// A call with each factor at a random level, which has no id yet. Nothing if they make none.
/// `is_small` leans further towards the plainest sizes and forms.
std::optional<Case> random_row(const Factors& factors, Random& random, bool is_small = false);

}  // namespace opcheck
