// Data that keeps long reductions and scans telling. In each, `draw.length()` is the number of elements in a row.
#pragma once

#include "ops/engine/draw.hpp"

namespace opcheck {

/// A needle's fill lists a whole row, so recipes use it up to this length only.
inline constexpr int64_t kLongestNeedle = 4097;

/// One `needle` among `background`, so that losing one element changes the result. In contiguous rows it is last in
/// the first row, missing from the second, first in the third, and then moves on by one column a row.
inline Fill needle_fill(int64_t length, Scalar background, Scalar needle) {
  std::vector<Scalar> values(length + 1, background);
  values[std::max<int64_t>(length - 1, 0)] = needle;
  return Fill::cycle(std::move(values));
}

/// A term whose copies an accumulator of the same type soon stops adding, or wraps on. float16's is small, so that
/// the sum stays far from the end of the range, where a mode would excuse the miss.
inline Scalar stalling_term(DType dtype) {
  if (!is_float(dtype)) return max_integer(dtype);
  return dtype == DType::Float16 ? 0.0625 : 1.0;
}

/// Terms whose sums overflow in no order, since that would leave the result to chance.
inline Fill terms_fill(const Draw& draw) {
  if (!is_float(draw.dtype) || draw.data != Data::Huge) return *draw.values().fill();
  const double top = info(draw.dtype).max / static_cast<double>(draw.length() + 1);
  return Fill::uniform(-top / 2, top);
}

/// Factors whose products neither vanish nor overflow: odd integers, and floats that are nearer to 1 or -1 the longer
/// the row is. Those above 1 multiply to about e^4, and those below to about e^-4, which float16 holds too.
inline Fill factors_fill(const Draw& draw) {
  const int64_t length = draw.length();
  if (draw.dtype == DType::Bool) return length <= kLongestNeedle ? needle_fill(length, true, false) : Fill::constant(1);
  const bool short_integers = !is_float(draw.dtype) && (length <= 8 || draw.data == Data::Huge);
  if (draw.data == Data::Special || short_integers) return *draw.values().fill();
  if (draw.dtype == DType::UInt8) return Fill::choice({1, 3, 5, 7, 255});
  if (!is_float(draw.dtype)) return Fill::choice({-127, -3, -1, 3, 5, 7});
  if (draw.data == Data::Exact) return length <= 6 ? Fill::choice({-2, -1, -0.5, 0.5, 2}) : Fill::choice({-1, -1, 1});
  const double spread = 16 / static_cast<double>(std::max<int64_t>(length, 32));
  std::vector<Scalar> values;
  for (const double share : {0.13, 0.37, 0.59, 0.97}) {
    values.insert(values.end(), {1 + spread * share, 1 - spread * share, -1 - spread * share, -1 + spread * share});
  }
  return Fill::choice(std::move(values));
}

}  // namespace opcheck
