// Freivalds' check: C = A B is tested as C r = A (B r) for a random vector r, in O(n^2) and not O(n^3).
#pragma once

#include "ops/engine/operator.hpp"
#include "ops/shared/product/engine.cuh"

namespace opcheck {

/// alpha * a b + beta * addend. Each layout is over the row-major indices of its tensor.
struct ProductTerms {
  k::ProductSize size;
  Tensor left;
  Layout a;  // [..., m, k]
  Tensor right;
  Layout b;  // [..., k, n]
  std::optional<Tensor> addend;
  Layout places;  // of the addend, for each element of the output
  double alpha;
  double beta;
};

/// Proves rows of the product right where all the numbers are integers. Empty where they are not, or where the product
/// is so thin that computing it is as quick.
Shortcut product_shortcut(const ProductTerms& terms);

}  // namespace opcheck
