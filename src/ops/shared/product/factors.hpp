// The data of built-in matrix products and convolutions.
#pragma once

#include "ops/engine/draw.hpp"

namespace opcheck {

struct FactorFills {
  Fill left;
  Fill right;
  Fill addend;
};

/// Data of the given kind for dot products of `terms` terms, scaled so that no result overflows or drowns in its limit.
/// The partial sums of exact data fit `accumulator` in any order: a library may add split sums in the output's dtype.
FactorFills factor_fills(DType dtype, Data data, int64_t terms, DType accumulator);

/// Sparse exact data can miss any one term by chance. This factor cannot: of `terms`, which is one more than a multiple
/// of 256, its first line keeps 257 evenly spaced ones, the first and last among them, and each further line others.
Fill comb_of(int64_t terms);

/// The product of the sizes that are not zero: an empty operand can still make the others large.
int64_t bulk_of(const Shape& shape);

/// Which dtypes a built-in shape is tried in. The costly shapes get those that models use.
enum class Types { All, Models, Halves, Float32, Float16, BFloat16 };
DTypes dtypes_of(Types types);

}  // namespace opcheck
