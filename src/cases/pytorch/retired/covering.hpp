// Chooses few combinations of traits that between them hold every pair which can occur together.
#pragma once

#include <functional>
#include <vector>

namespace opcheck {

/// Traits are numbers below kMostTraits.
using Traits = std::vector<size_t>;
inline constexpr size_t kMostTraits = 192;

/// A starting point: the traits that it has, and lists of further ones, from each of which it can take one.
struct Base {
  Traits fixed;
  std::vector<Traits> choices;
};

struct Combination {
  size_t base;
  Traits chosen;
};

/// `conflict` tells two traits that no combination may have both of. The same input gives the same result.
std::vector<Combination> cover_pairs(const std::vector<Base>& bases,
                                     const std::function<bool(size_t, size_t)>& conflict);

}  // namespace opcheck
