#include "ops/engine/draw.hpp"

namespace opcheck {
namespace {

/// From this many terms on, a sum of mixed signs is smaller than its own worst-case limit would need it to be.
constexpr int64_t kLongSum = 512;

Fill special_values(DType dtype) {
  if (!is_float(dtype)) {
    const int64_t min = min_integer(dtype);
    const int64_t max = max_integer(dtype);
    return Fill::choice({0, 1, wrap_to(dtype, -1), wrap_to(dtype, 2), min, min + 1, max, max - 1});
  }
  const double denormal = ulp(dtype, 0);
  const double inf = std::numeric_limits<double>::infinity();
  // Two in three are ordinary, so that short rows hold one special value or none, and not always a NaN.
  return Fill::choice({std::nan(""), inf,  -inf, 0.0,  -0.0, denormal, -3 * denormal, info(dtype).min_normal,
                       1.0,          -1.0, 0.5,  -0.5, 1.5,  -1.5,     2.0,           -2.0,
                       2.5,          -2.5, 3.0,  0.25, 0.75, -0.1,     0.3,           7.0});
}

/// Sparse enough that a row's sum is an integer which the dtype itself holds, so one lost term shows in the output.
Fill exact_values(DType dtype, int64_t length) {
  if (!is_float(dtype))
    return Fill::integers(dtype == DType::UInt8 || dtype == DType::Bool ? 0 : -3, dtype == DType::Bool ? 2 : 4);
  const double reach = 1 / unit_roundoff(dtype);
  const double spread = 6 * std::sqrt(static_cast<double>(length));  // six deviations of a sum of +-1
  if (2 * spread <= reach && length <= (1 << 22)) return Fill::choice({-3, -2, -1, 1, 2, 3});
  return Fill::choice({-1, 1});
}

}  // namespace

std::string_view name_of(Data data) {
  constexpr std::array kNames{"ordinary", "exact", "special", "tiny", "huge", "cancelling"};
  return kNames.at(static_cast<size_t>(data));
}

int64_t Draw::rows() const {
  Shape others = shape;
  if (!others.empty()) others[dim < 0 ? dim + rank() : dim] = 1;
  return count_of(others);
}

int64_t Draw::between(std::string_view what, int64_t low, int64_t high) const {
  Random random(random_key(variety, what));
  if (planner == nullptr || what == "seed" || high <= low) return random.between(low, high);
  if (high - low < 4) return low + static_cast<int64_t>((*planner)(what, high - low + 1));
  return std::array{low, random.between(low + 1, high - 1), high}.at((*planner)(what, 3));
}

Tensor Draw::values(Shape of) const {
  if (is_float(part_of(dtype))) return values_in(length() >= kLongSum ? -1 : -4, 4, std::move(of));
  return values_in(-100, 100, std::move(of));
}

Tensor Draw::values_in(double low, double high, Shape of) const {
  const auto tensor = [&](Fill fill) { return Tensor(dtype, std::move(of), std::move(fill)); };
  if (is_complex(dtype)) return tensor(Fill::uniform(low, high));
  if (data == Data::Special) return tensor(special_values(dtype));
  if (data == Data::Exact) return tensor(exact_values(dtype, length()));
  if (!is_float(dtype)) {
    if (data == Data::Huge && dtype != DType::Bool)
      return tensor(Fill::integers(min_integer(dtype), max_integer(dtype)));
    const int64_t first = std::clamp(static_cast<int64_t>(low), min_integer(dtype), max_integer(dtype));
    return tensor(Fill::integers(first, std::clamp(static_cast<int64_t>(high), first, max_integer(dtype)) + 1));
  }
  const double sign = low < 0 ? -1 : 0;
  switch (data) {
    case Data::Tiny: return tensor(Fill::uniform(sign * 64 * info(dtype).min_normal, 64 * info(dtype).min_normal));
    case Data::Huge: return tensor(Fill::uniform(sign * info(dtype).max / 2, info(dtype).max / 2));
    case Data::Offset: return tensor(Fill::normal(is_half(dtype) ? 32 : 1000, 1));
    default: return tensor(Fill::uniform(low, high));
  }
}

Tensor Draw::indices(Shape of, int64_t bound) const {
  const int64_t end = std::max<int64_t>(bound, 1);
  return {DType::Int64, std::move(of), Fill::integers(contended ? end - 1 : 0, end)};
}

Tensor Draw::mask(Shape of) const {
  return {DType::Bool, std::move(of), contended ? Fill::constant(true) : Fill::integers(0, 2)};
}

}  // namespace opcheck
