// The cases that an operator's covering array makes.
#pragma once

#include "cases/pytorch/factors.hpp"

namespace opcheck {

struct Covered {
  std::vector<Factor> factors;
  std::vector<Case> cases;  // the quick ones hold every pair of levels, and with the standard ones every triple
  CoveringArray::Count pairs;
  CoveringArray::Count triples;
};

Covered covering_cases(const Operator& op, Tier up_to);

/// A call with each factor at a random level, which has no id yet. Nothing if they make none.
std::optional<Case> random_row(const Factors& factors, Random& random);

}  // namespace opcheck
