#include "tensor/dtype.hpp"

#include <stdexcept>
#include <string>
#include <utility>

#include "support/text.hpp"

namespace opcheck {
namespace {

DTypes up_to(DType last) {
  // float32 leads: it is the dtype that gets the most built-in cases.
  DTypes dtypes{DType::Float32, DType::Float16, DType::BFloat16};
  for (int i = static_cast<int>(DType::Float64); i <= static_cast<int>(last); ++i) dtypes.push_back(DType{i});
  return dtypes;
}

}  // namespace

DTypes floats() { return up_to(DType::Float64); }
DTypes floats_and_integers() { return up_to(DType::Int64); }
DTypes all_dtypes() { return up_to(DType::Bool); }

std::optional<DType> parse_dtype(std::string_view name) {
  static constexpr std::array<std::pair<std::string_view, DType>, 23> kAliases{{
      {"half", DType::Float16},       {"fp16", DType::Float16},
      {"f16", DType::Float16},        {"bf16", DType::BFloat16},
      {"float", DType::Float32},      {"fp32", DType::Float32},
      {"f32", DType::Float32},        {"double", DType::Float64},
      {"fp64", DType::Float64},       {"f64", DType::Float64},
      {"byte", DType::UInt8},         {"u8", DType::UInt8},
      {"char", DType::Int8},          {"i8", DType::Int8},
      {"short", DType::Int16},        {"i16", DType::Int16},
      {"int", DType::Int32},          {"i32", DType::Int32},
      {"long", DType::Int64},         {"i64", DType::Int64},
      {"boolean", DType::Bool},       {"cfloat", DType::Complex64},
      {"cdouble", DType::Complex128},
  }};
  std::string word = lower(trim(name));
  if (word.starts_with("torch.")) word.erase(0, 6);
  for (size_t i = 0; i < kDTypeInfo.size(); ++i) {
    if (word == kDTypeInfo.at(i).name) return static_cast<DType>(i);
  }
  for (const auto& [alias, dtype] : kAliases) {
    if (word == alias) return dtype;
  }
  return std::nullopt;
}

std::string unknown_dtype(std::string_view name) {
  std::vector<std::string> names;
  for (const DTypeInfo& known : kDTypeInfo) names.emplace_back(known.name);
  return fmt::format("unknown dtype {}.{} Known: {}", quote(name), suggestion(name, names), join(names, ", "));
}

namespace {

const DTypeInfo& float8_format(DType dtype) {
  if (is_float(dtype) && size_of(dtype) == 1) return info(dtype);
  throw std::logic_error(fmt::format("a {} is taken for a real number", name_of(dtype)));
}

}  // namespace

double detail::load_other(DType dtype, const std::byte* data, int64_t index) {
  const DTypeInfo& format = float8_format(dtype);
  const auto bits = static_cast<unsigned>(data[index]);
  if (format.encoding == Encoding::Fnuz && bits == 0x80) return NAN;
  const int fraction_bits = format.digits - 1;
  const auto exponent = static_cast<int>((bits & 0x7fU) >> fraction_bits);
  const unsigned fraction = bits & ((1U << fraction_bits) - 1);
  const unsigned significand = exponent == 0 ? fraction : fraction | 1U << fraction_bits;
  double magnitude = std::ldexp(significand * format.min_normal, std::max(exponent - 1, 0) - fraction_bits);
  if (magnitude > format.max) magnitude = format.encoding == Encoding::Ieee && fraction == 0 ? INFINITY : NAN;
  return bits >= 0x80 ? -magnitude : magnitude;
}

void detail::store_other(DType dtype, std::byte* data, int64_t index, double value) {
  const DTypeInfo& format = float8_format(dtype);
  const int fraction_bits = format.digits - 1;
  const double magnitude = std::abs(round_to(dtype, value));
  unsigned bits = 0x7f;  // NaN
  if (std::isfinite(magnitude)) {
    const int binades = std::ilogb(std::max(magnitude, format.min_normal) / format.min_normal);
    bits = (binades << fraction_bits) + static_cast<unsigned>(magnitude / ulp(dtype, magnitude));
  } else if (std::isinf(magnitude) && format.encoding == Encoding::Ieee) {
    bits = bits >> fraction_bits << fraction_bits;
  }
  if (std::signbit(value)) bits |= 0x80U;
  if (format.encoding == Encoding::Fnuz) bits = !std::isfinite(magnitude) ? 0x80 : magnitude == 0 ? 0 : bits;
  data[index] = static_cast<std::byte>(bits);
}

}  // namespace opcheck
