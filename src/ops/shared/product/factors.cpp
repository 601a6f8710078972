#include "ops/shared/product/factors.hpp"

namespace opcheck {
namespace {

/// Beyond this many terms, a sum of mixed signs is too small beside its worst-case limit.
constexpr int64_t kLongDot = 4608;

/// The smallest power of two whose square is at least `value`.
double root_of(double value) {
  double root = 1;
  while (root * root < value) root *= 2;
  return root;
}

/// Dense while the sums allow it. Then both factors thin out alike, until the terms of either sign are expected to
/// fill five eighths of the accumulator's range.
Fill exact_values(int64_t terms, DType accumulator) {
  const double room = 1.25 / unit_roundoff(accumulator);
  const auto count = static_cast<double>(terms);
  if (16 * count <= room) return Fill::choice({-3, -2, -1, 1, 2, 3});
  std::vector<Scalar> values{-1, 1, -1, 1};
  while (16 * count > room * static_cast<double>(values.size() * values.size())) values.emplace_back(0);
  return Fill::choice(std::move(values));
}

/// So rare that about half of the dot products meet no NaN or infinity.
Fill special_values(DType dtype, int64_t terms) {
  const double inf = std::numeric_limits<double>::infinity();
  std::vector<Scalar> values{std::nan(""), inf, -inf, 0.0, -0.0, 3 * ulp(dtype, 0)};
  for (int64_t i = 0; i < std::clamp<int64_t>(8 * terms, 16, 1024); ++i) {
    values.emplace_back(static_cast<double>(i % 16) / 4 - 1.875);
  }
  return Fill::choice(std::move(values));
}

Fill within(double bound) { return Fill::uniform(-bound, bound); }

}  // namespace

FactorFills factor_fills(DType dtype, Data data, int64_t terms, DType accumulator) {
  const double root = root_of(static_cast<double>(terms));
  const double tiny = 64 * info(dtype).min_normal;
  const double huge = info(dtype).max / 4;
  switch (data) {
    case Data::Exact:
      return {exact_values(terms, accumulator), exact_values(terms, accumulator), Fill::integers(-3, 4)};
    case Data::Special: return {special_values(dtype, terms), special_values(dtype, terms), special_values(dtype, 1)};
    case Data::Tiny: return {within(tiny), within(1), within(tiny)};
    case Data::Huge: return {within(huge), within(1 / (root * root)), within(huge / 4)};
    case Data::Offset: return {Fill::normal(is_half(dtype) ? 32 : 1000, 1), within(2 / root), within(1)};
    case Data::Ordinary: break;
  }
  if (terms > kLongDot) return {Fill::uniform(-1, 2), Fill::uniform(-1 / root, 2 / root), within(2)};
  return {within(2), within(2 / root), within(2)};
}

Fill comb_of(int64_t terms) {
  std::vector<Scalar> period(terms / 256, 0);
  period.front() = 1;
  return Fill::cycle(std::move(period));
}

int64_t bulk_of(const Shape& shape) {
  int64_t bulk = 1;
  for (const int64_t size : shape) bulk *= std::max<int64_t>(size, 1);
  return bulk;
}

DTypes dtypes_of(Types types) {
  switch (types) {
    case Types::All: break;
    case Types::Models: return {DType::Float32, DType::Float16, DType::BFloat16};
    case Types::Halves: return {DType::Float16, DType::BFloat16};
    case Types::Float32: return {DType::Float32};
    case Types::Float16: return {DType::Float16};
    case Types::BFloat16: return {DType::BFloat16};
  }
  return floats();
}

}  // namespace opcheck
