// A batched matrix product by cuBLAS or rocBLAS.
#pragma once

#include "ops/shared/product/product.hpp"

namespace opcheck {

/// Operands go to the library as they lie wherever BLAS can describe that, by a transpose, a leading dimension and a
/// batch stride. Any other is first copied, as PyTorch does it.
void multiply_by_vendor(Plan& plan, const Product& product);

}  // namespace opcheck
