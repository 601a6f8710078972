// Elementwise sums, products and divisions.
#include "ops/elementwise/arithmetic.cuh"

#include "ops/elementwise/elementwise.hpp"

namespace opcheck::elementwise {
namespace {

using k::Operation;

/// One IEEE 754 operation on exact operands, whose result in R is `value`. Every device rounds it correctly.
/// Rounding a sum or product again is harmless when the first format has over twice the digits of the second, as from
/// double to float32 and on to a half type. long double has fewer, so a value that it puts on a tie may go either way.
template <class R>
Ball<R> correctly_rounded(const Ball<R>& like, R value) {
  if constexpr (std::is_same_v<R, double>) {
    return like.exact(static_cast<float>(value));
  } else {
    const R doubt = std::abs(value) * std::numeric_limits<R>::epsilon();
    const auto low = static_cast<double>(value - doubt);
    return low == static_cast<double>(value + doubt) ? like.exact(low) : like.finish(value, doubt, false);
  }
}

/// x + alpha * y, fused or not.
template <class R>
Ball<R> scaled_sum(const Ball<R>& x, const Ball<R>& y, const Ball<R>& alpha) {
  return std::abs(alpha.mid) == 1 ? correctly_rounded(x, x.mid + alpha.mid * y.mid) : x + alpha * y;
}

/// Exact, and then one addition where the signs differ.
template <class R>
Ball<R> floored_rest(const Ball<R>& x, const Ball<R>& y) {
  const R rest = std::fmod(x.mid, y.mid);
  return correctly_rounded(x, std::signbit(x.mid) == std::signbit(y.mid) || rest == 0 ? rest : rest + y.mid);
}

/// Implementations take floor(x / y), or round (x - fmod(x, y)) / y to a whole number, as PyTorch and Python do.
/// The second adds two roundings to the division's error, and is exact while all that stays below 1/2. The first may
/// land on either side of a whole number that is within the division's limit, unless x is a multiple of y.
template <class R>
Answer<R> floored_quotient(const Ball<R>& x, const Ball<R>& y) {
  const Ball<R> quotient = x / y;
  if (y.mid == 0 || std::isnan(quotient.mid) || x.mid == 0) return {x.exact(quotient.mid)};
  const bool negative = std::signbit(quotient.mid);
  // At the infinities the two formulas disagree.
  if (std::isinf(x.mid)) return {x.exact(std::numeric_limits<R>::quiet_NaN()), quotient};
  if (std::isinf(y.mid)) return {x.exact(negative ? -1 : 0), x.exact(0)};
  const R error = quotient.radius + 2 * x.arithmetic->u * (std::abs(quotient.mid) + 1);
  const R whole = std::floor(quotient.mid);
  if (error >= 0.5) return {x.finish(whole, error + 1, false)};
  const R low = std::floor(negative ? quotient.low() : std::max<R>(quotient.low(), 0));
  const R high = std::floor(negative ? std::min<R>(quotient.high(), 0) : quotient.high());
  if (low == high || std::fmod(x.mid, y.mid) == 0) return {x.exact(whole)};
  return {x.exact(whole), x.exact(whole == low ? high : low)};
}

/// For integers. 128 bits hold the most negative one divided by -1.
__int128_t integer_floor(__int128_t x, __int128_t y) {
  return y < 0 ? integer_floor(-x, -y) : (x < 0 ? x - y + 1 : x) / y;
}

/// x + w * (y - x), or from the nearer end when |w| >= 1/2, as PyTorch does.
template <class R>
Answer<R> interpolated(const Ball<R>& x, const Ball<R>& y, const Ball<R>& weight) {
  const Ball<R> span = y - x;
  const Ball<R> from_start = x + weight * span;
  if (std::abs(weight.mid) < 0.5) return {from_start};
  return either(y - span * (1 - weight), from_start);
}

/// x + v * (y / z), or x + (v * y) / z, whose numerator may underflow and so make 0 / 0.
template <class R>
Answer<R> sum_with_quotient(const Ball<R>& x, const Ball<R>& y, const Ball<R>& z, const Ball<R>& v) {
  const Ball<R> numerator = v * y;
  const bool may_vanish = z.mid == 0 && numerator.radius >= std::abs(numerator.mid);
  return either(x + v * (y / z), x + (may_vanish ? x.exact(0) : numerator) / z);
}

void check_alpha(const Args& args) {
  const DType dtype = args.tensor("input").dtype();
  const Scalar::Kind kind = args.scalar("alpha").kind();
  require(kind != Scalar::Kind::Bool, "alpha is a bool, not a number");
  require(is_float(dtype) || kind == Scalar::Kind::Integer, "alpha must be an integer for {}", name_of(dtype));
  if (is_float(dtype)) require_in_range("alpha", args.real("alpha"), dtype);
}

Variants alphas(DType dtype) {
  const auto alpha = [](const char* name, Scalar value) { return Variant{name, {{"alpha", value}}}; };
  // A factor past 2^24, or past 2^53, shows one that went through a float.
  const int64_t large = max_integer(is_float(dtype) ? DType::Int8 : dtype) - 2;
  return {alpha("alpha-1", 1), alpha("alpha-2", 2), alpha("alpha-0", 0),
          is_float(dtype) ? alpha("alpha-fraction", -0.3) : alpha("alpha-large", large)};
}

void add_alpha_cases(CaseList& list) {
  const Tensor integers(DType::Int32, {3}, Fill::arange());
  const Tensor reals(DType::Float32, {3}, Fill::arange());
  list.add_refusal("real-alpha-on-integers", {{"input", integers}, {"other", integers}, {"alpha", 0.5}});
  list.add_refusal("bool-alpha", {{"input", reals}, {"other", reals}, {"alpha", true}});
}

Params factor_param() { return {{"value", Kind::Number, 1}}; }
Variants factors(DType /*dtype*/) {
  return {{"value-1", {}}, {"value-half", {{"value", 0.5}}}, {"value-fraction", {{"value", -0.003}}}};
}

void add_division_cases(CaseList& list) {
  for (const DType dtype : list.op.dtypes) {
    const auto add = [&](std::string_view name, const Tensor& input, const Tensor& other, const char* link = "") {
      list.add(fmt::format("{}/{}", name_of(dtype), name), {{"input", input}, {"other", other}}, Tier::Standard, link);
    };
    // Multiples of the divisor, in every combination of signs. A 0-d divisor invites a product with its reciprocal.
    const int64_t low = dtype == DType::UInt8 ? 0 : -127;
    const Tensor wholes(dtype, {2053}, Fill::integers(low, 128));
    const Scalars divisors = low < 0 ? Scalars{1, 3, 7, 41, -1, -3, -7} : Scalars{1, 3, 7, 41};
    add("multiples", wholes, Tensor(dtype, {2053}, Fill::choice(divisors)));
    for (const int64_t divisor : {3, 41, -7}) {
      if (divisor > low) add(fmt::format("by-{}", divisor), wholes, Tensor::of(dtype, {}, {divisor}));
    }
    if (is_float(dtype)) {
      const Tensor denormal = Tensor::of(dtype, {}, {3 * ulp(dtype, 0)});  // its reciprocal overflows
      add("by-denormal", Tensor(dtype, {263}, Fill::uniform(-info(dtype).min_normal, info(dtype).min_normal)),
          denormal);
      add("huge-quotient", Tensor(dtype, {263}, Fill::uniform(info(dtype).max / 2, info(dtype).max)),
          Tensor(dtype, {263}, Fill::uniform(0.001, 0.5)), "https://github.com/pytorch/pytorch/issues/79009");
    } else if (dtype != DType::UInt8) {
      add("most-negative-by-minus-one", Tensor(dtype, {67}, Fill::constant(min_integer(dtype))),
          Tensor(dtype, {67}, Fill::constant(-1)));
    }
  }
}

template <int kSign>
constexpr Definition sum(const char* name, int code) {
  return {.name = name,
          .operands = "input other",
          .params =
              [] {
                return Params{{"alpha", Kind::Number, 1}};
              },
          .dtypes = floats_and_integers,
          .device = {&k::elementwise_arithmetic, code},
          .real = [](auto x, auto y, auto alpha) { return scaled_sum(x, kSign < 0 ? -y : y, alpha); },
          .integer = [](uint64_t x, uint64_t y, uint64_t alpha) { return kSign < 0 ? x - alpha * y : x + alpha * y; },
          .overflows = true,
          .half_steps = true,  // PyTorch's CPU kernels round alpha to the half type
          .check = check_alpha,
          .variants = alphas,
          .cases = add_alpha_cases};
}

constexpr Definition division(const char* name, int code, BallFormula real, PlainFormula<int64_t> integer = {}) {
  return {.name = name,
          .operands = "input other",
          .dtypes = code == Operation::kDiv ? floats : floats_and_integers,
          .device = {&k::elementwise_arithmetic, code},
          .real = real,
          .integer = integer,
          .half_steps = code == Operation::kFloorDivide,
          .divides = code != Operation::kDiv,
          .cases = add_division_cases};
}

constexpr std::array kTable{
    having(&Abilities::complex, having(&Abilities::promotes, sum<1>("add", Operation::kAdd))),
    having(&Abilities::complex, having(&Abilities::promotes, sum<-1>("sub", Operation::kSub))),
    Definition{.name = "mul",
               .abilities = {.gradient = true, .in_place = true, .out = true, .complex = true, .promotes = true},
               .operands = "input other",
               .dtypes = all_dtypes,
               .device = {&k::elementwise_arithmetic, Operation::kMul},
               .real = [](auto x, auto y) { return correctly_rounded(x, x.mid * y.mid); },
               .integer = [](uint64_t x, uint64_t y) { return x * y; }},
    having(&Abilities::complex,
           having(&Abilities::promotes, division("div", Operation::kDiv, [](auto x, auto y) { return x / y; }))),
    lacking(&Abilities::gradient,
            division(
                "floor_divide", Operation::kFloorDivide, [](auto x, auto y) { return floored_quotient(x, y); },
                [](int64_t x, int64_t y) { return integer_floor(x, y); })),
    division(
        "remainder", Operation::kRemainder, [](auto x, auto y) { return floored_rest(x, y); },
        [](int64_t x, int64_t y) { return x - integer_floor(x, y) * y; }),
    division(
        "fmod", Operation::kFmod, [](auto x, auto y) { return x.exact(std::fmod(x.mid, y.mid)); },
        [](__int128_t x, __int128_t y) { return x % y; }),
    Definition{
        .name = "lerp",
        .operands = "input end weight",
        .device = {&k::elementwise_arithmetic, Operation::kLerp},
        .real = [](auto x, auto y, auto weight) { return interpolated(x, y, weight); },
        .overflows = true,
        .half_steps = true,
        .fill = [](DType, size_t operand) { return operand == 2 ? Fill::uniform(-0.5, 1.5) : Fill::uniform(-4, 4); }},
    // PyTorch applies `value` to tensor1 on the CPU, and to the product or quotient on a GPU. The two differ where an
    // intermediate underflows.
    Definition{.name = "addcmul",
               .abilities = {.gradient = true, .in_place = true, .out = true, .complex = true},
               .operands = "input tensor1 tensor2",
               .params = factor_param,
               .device = {&k::elementwise_arithmetic, Operation::kAddcmul},
               .real = [](auto x, auto y, auto z, auto v) { return either(x + v * (y * z), x + (v * y) * z); },
               .overflows = true,
               .wide_range = true,
               .half_steps = true,
               .variants = factors},
    Definition{.name = "addcdiv",
               .operands = "input tensor1 tensor2",
               .params = factor_param,
               .device = {&k::elementwise_arithmetic, Operation::kAddcdiv},
               .real = [](auto x, auto y, auto z, auto v) { return sum_with_quotient(x, y, z, v); },
               .overflows = true,
               .wide_range = true,
               .half_steps = true,
               .variants = factors},
};

const Registration kRegistration([] { return operators_of(kTable); });

}  // namespace
}  // namespace opcheck::elementwise
