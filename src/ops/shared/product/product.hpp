// A batched matrix product on a device: what the plans of matmul, addmm, linear and attention come down to.
#pragma once

#include "ops/engine/plan.hpp"
#include "ops/shared/product/engine.cuh"

namespace opcheck {

/// out = alpha * a b + beta * addend. As in BLAS, a beta of zero leaves the addend unread.
struct Product {
  k::ProductSize size;
  DeviceTensor a;       // [..., m, k] with any strides; the leading sizes multiply to `size.batch`
  DeviceTensor b;       // [..., k, n], likewise
  DeviceTensor out;     // contiguous, of batch * m * n elements
  DeviceTensor addend;  // absent, or expanded to the shape of `out`
  double alpha = 1;
  double beta = 1;
};

/// Computes the product with opcheck's own kernels.
void multiply(Plan& plan, const Product& product);

/// A view whose index is a place in the tensor's storage, counted from its first element.
k::View storage_of(const DeviceTensor& tensor);

/// Launches the engine's kernel that suits the shape of `params.size`.
template <class Params>
void launch_product(Plan& plan, const k::Kernel<Params>& by_tiles, const k::Kernel<Params>& by_dots, Params params) {
  const k::ProductSize& size = params.size;
  const int64_t filled = std::min<int64_t>(size.m, k::kTileSide) * std::min<int64_t>(size.n, k::kTileSide);
  if (filled < k::kBlock) {  // a tile would not hold even one element for each thread
    params.dots = rows_for(size.batch * size.m * size.n, size.k);
    plan.launch(by_dots, grid_for(params.dots), params);
  } else {
    const int64_t tiles = size.batch * k::tiles_along(size.m) * k::tiles_along(size.n);
    plan.launch(by_tiles, {std::clamp<int64_t>(tiles, 1, kMaxBlocks)}, params);
  }
}

}  // namespace opcheck
