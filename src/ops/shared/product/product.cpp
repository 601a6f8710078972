#include "ops/shared/product/product.hpp"

#include "ops/shared/product/product.cuh"

namespace opcheck {
namespace {

/// The rows of `matrices`.
k::StridedLines lines_of(const DeviceTensor& matrices) {
  const Layout& layout = matrices.layout;
  return {storage_of(matrices), matrices.with(leading(layout)), layout.strides[layout.rank() - 2],
          layout.strides.back()};
}

}  // namespace

k::View storage_of(const DeviceTensor& tensor) { return tensor.with({{1}, {1}, tensor.layout.offset}); }

void multiply(Plan& plan, const Product& product) {
  const DType dtype = product.out.dtype;
  const k::ProductOutput output{product.out, product.addend, product.alpha, product.beta};
  launch_product(plan, k::matrix_product_tiles[dtype], k::matrix_product_dots[dtype],
                 {product.size, output, lines_of(product.a), lines_of(product.b.with(transposed(product.b.layout)))});
}

}  // namespace opcheck
