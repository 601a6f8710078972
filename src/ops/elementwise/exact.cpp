// Elementwise operators whose result is exact in every dtype.
#include "ops/elementwise/exact.cuh"

#include "ops/elementwise/elementwise.hpp"

namespace opcheck::elementwise {
namespace {

using k::Exact;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

DTypes integers_and_bool() {
  return {DType::Int32, DType::UInt8, DType::Int8, DType::Int16, DType::Int64, DType::Bool};
}

Fill any_bits(DType dtype, size_t /*operand*/) {
  return Fill::integers(min_integer(dtype), max_integer(dtype) + (dtype == DType::Int64 ? 0 : 1));
}

// A NaN on either side wins.
constexpr auto kLarger = [](auto x, auto y) { return std::isnan(y) ? y : std::max(x, y); };
constexpr auto kSmaller = [](auto x, auto y) { return std::isnan(y) ? y : std::min(x, y); };
constexpr auto kWhole = [](int64_t x) { return x; };

/// `integer` is given where the formula for floats does not do for integers too.
template <class F, class G = F>
constexpr Definition exact(const char* name, int code, F formula, G integer = {}) {
  return {.name = name,
          .operands = std::is_invocable_v<F, double> ? "input" : "input other",
          .dtypes = std::is_invocable_v<F, double> ? floats_and_integers : all_dtypes,
          .device = {&k::elementwise_exact, code},
          .exact = formula,
          .integer = integer};
}

template <class F>
constexpr Definition bitwise(const char* name, int code, F formula) {
  return {.name = name,
          .abilities = {.in_place = true, .out = true},
          .operands = "input other",
          .dtypes = integers_and_bool,
          .device = {&k::elementwise_exact, code},
          .integer = formula,
          .fill = any_bits};
}

/// The element whose bits are all set: -1 wraps to 255 for uint8 and is true for bool.
Scalars all_ones(const Args& /*args*/) { return {-1}; }

void check_clamp(const Args& args) {
  require(args.has("min") || args.has("max"), "clamp needs min or max");
  for (const char* bound : {"min", "max"}) {
    require_in_catalogue(
        is_float(args.tensor("input").dtype()) || !args.has(bound) || args.scalar(bound).kind() != Scalar::Kind::Real,
        "{} is a real number but input holds integers; there is no type promotion", bound);
  }
}

Scalars clamp_bounds(const Args& args) {
  const DType dtype = args.tensor("input").dtype();
  const Scalars widest =
      is_float(dtype) ? Scalars{-kInfinity, kInfinity} : Scalars{min_integer(dtype), max_integer(dtype)};
  return {args.has("min") ? args.scalar("min") : widest[0], args.has("max") ? args.scalar("max") : widest[1]};
}

Variants clamp_variants(DType dtype) {
  const auto bounds = [](const char* name, Value min, Value max) {
    return Variant{name, {{"min", std::move(min)}, {"max", std::move(max)}}};
  };
  if (is_float(dtype)) {
    return {bounds("both", -1, 2.5),        bounds("min-only", 0, None()),     bounds("max-only", None(), 0.1),
            bounds("crossed", 2, -1),       bounds("infinite", -kInfinity, 1), bounds("nan-min", kNan, 1),
            bounds("nan-max", None(), kNan)};
  }
  const int64_t max = max_integer(dtype);
  return {bounds("both", dtype == DType::UInt8 ? 7 : -7, 49), bounds("min-only", 3, None()),
          bounds("max-only", None(), 3), bounds("crossed", 49, 2), bounds("wide", min_integer(dtype) + 1, max - 1)};
}

void add_clamp_cases(CaseList& list) {
  list.add_refusal("no-bound", {{"input", Tensor(DType::Float32, {3}, Fill::arange())}});
  list.add_refusal("real-bound-on-integers", {{"input", Tensor(DType::Int32, {3}, Fill::arange())}, {"min", 0.5}});
}

/// PyTorch truncates a real value for an integer tensor, if it is in range.
void check_fill_value(const Args& args) {
  const DType dtype = args.tensor("input").dtype();
  const Scalar& value = args.scalar("value");
  if (!is_integer(dtype) || value.kind() != Scalar::Kind::Real) return;
  require_in_catalogue(value.real() >= static_cast<double>(min_integer(dtype)) && value.real() <= info(dtype).max &&
                           value.real() < 0x1p63,
                       "value is {}, which overflows {}", value.real(), name_of(dtype));
}

Variants fill_values(DType dtype) {
  const auto value = [](const char* name, Scalar number) { return Variant{name, {{"value", number}}}; };
  if (dtype == DType::Bool) return {value("true", true), value("false", false), value("two", 2)};
  if (!is_float(dtype)) {
    return {value("ordinary", 101), value("largest", max_integer(dtype)), value("lowest", min_integer(dtype))};
  }
  return {value("ordinary", 10.1), value("minus-infinity", -kInfinity), value("lowest", -info(dtype).max),
          value("nan", kNan), value("zero", 0)};
}

/// Masks that are the same everywhere, for which a library may take a short cut.
void add_uniform_masks(CaseList& list) {
  for (const DType dtype : list.op.dtypes) {
    const Args args = *list.op.recipe.make({dtype, {5, 131}});
    for (const bool all : {true, false}) {
      const Tensor mask(DType::Bool, {5, 131}, Fill::constant(all));
      list.add(fmt::format("{}{}", name_of(dtype), all ? "/all-true" : "/all-false"),
               args.with(args.has("mask") ? "mask" : "condition", mask));
    }
  }
}

constexpr std::array kTable{
    having(&Abilities::complex, exact(
                                    "abs", Exact::kAbs, [](double x) { return std::abs(x); },
                                    [](int64_t x) { return x < 0 ? -static_cast<uint64_t>(x) : x; })),
    having(&Abilities::complex, exact("neg", Exact::kNeg, std::negate(), [](uint64_t x) { return -x; })),
    exact("sign", Exact::kSign, [](auto x) { return int{x > 0} - int{x < 0}; }),
    exact(
        "floor", Exact::kFloor, [](double x) { return std::floor(x); }, kWhole),
    exact(
        "ceil", Exact::kCeil, [](double x) { return std::ceil(x); }, kWhole),
    exact(
        "round", Exact::kRound, [](double x) { return std::nearbyint(x); }, kWhole),
    exact(
        "trunc", Exact::kTrunc, [](double x) { return std::trunc(x); }, kWhole),
    lacking(&Abilities::in_place, having(&Abilities::promotes, exact("maximum", Exact::kMaximum, kLarger))),
    lacking(&Abilities::in_place, having(&Abilities::promotes, exact("minimum", Exact::kMinimum, kSmaller))),
    bitwise("bitwise_and", Exact::kBitAnd, std::bit_and()),
    bitwise("bitwise_or", Exact::kBitOr, std::bit_or()),
    bitwise("bitwise_xor", Exact::kBitXor, std::bit_xor()),
    Definition{.name = "bitwise_not",
               .abilities = {.in_place = true, .out = true},
               .dtypes = integers_and_bool,
               .device = {&k::elementwise_exact, Exact::kBitNot},
               .integer = [](int64_t x, int64_t ones) { return ~x & ones; },
               .scalars = all_ones,
               .fill = any_bits},
    Definition{.name = "relu",
               .torch_module = "F",
               .abilities = {.gradient = true, .in_place = true},
               .dtypes = floats_and_integers,
               .device = {&k::elementwise_exact, Exact::kRelu},
               .exact = [](double x) { return kLarger(x, 0.0); },
               .integer = [](int64_t x) { return std::max<int64_t>(x, 0); }},
    // With min above max, every element becomes max.
    Definition{.name = "clamp",
               .params =
                   [] {
                     return Params{{"min", Kind::Number, None()}, {"max", Kind::Number, None()}};
                   },
               .dtypes = floats_and_integers,
               .device = {&k::elementwise_exact, Exact::kClamp},
               .exact = [](double x, double min, double max) { return kSmaller(kLarger(x, min), max); },
               .integer = [](int64_t x, int64_t min, int64_t max) { return std::min(std::max(x, min), max); },
               .check = check_clamp,
               .scalars = clamp_bounds,
               .variants = clamp_variants,
               .cases = add_clamp_cases},
    Definition{.name = "where",
               .abilities = {.gradient = true, .out = true, .complex = true},
               .operands = "condition input other",
               .dtypes = all_dtypes,
               .device = {&k::elementwise_select, k::Selection::kWhere},
               .exact = [](double condition, double x, double y) { return condition != 0 ? x : y; },
               .integer = [](int64_t condition, int64_t x, int64_t y) { return condition != 0 ? x : y; },
               .copies = true,
               .cases = add_uniform_masks},
    Definition{.name = "masked_fill",
               .abilities = {.gradient = true, .in_place = true},
               .operands = "input mask",
               .params =
                   [] {
                     return Params{{"value", Kind::Number}};
                   },
               .dtypes = all_dtypes,
               .device = {&k::elementwise_select, k::Selection::kMaskedFill},
               .exact = [](double x, double mask, double value) { return mask != 0 ? value : x; },
               .integer = [](int64_t x, int64_t mask, int64_t value) { return mask != 0 ? value : x; },
               .copies = true,
               .check = check_fill_value,
               .variants = fill_values,
               .cases = add_uniform_masks},
};

const Registration kRegistration([] { return operators_of(kTable); });

}  // namespace
}  // namespace opcheck::elementwise
