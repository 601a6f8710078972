// The math functions, and the activations built on them.
#include "ops/elementwise/functions.cuh"

#include <numbers>

#include "ops/elementwise/elementwise.hpp"
#include "ops/shared/sweeps.hpp"

namespace opcheck::elementwise {
namespace {

using k::Activation;
using k::MathFunction;

/// A library function of exact operands that is documented to `ulps`: AMD's figure, or else OpenCL's. exp, log, log1p,
/// sqrt and rsqrt have theirs in ball.hpp.
template <class R>
Ball<R> within(double ulps, const Ball<R>& x, R value) {
  return x.approximated(value, 0, ulps, false);
}

struct Domain {
  double low = -4;
  double high = 4;
};
constexpr Domain kPositive{0.01, 8};
constexpr Domain kUnit{-1, 1};

constexpr Definition function(const char* name, int code, BallFormula formula, Domain ordinary = {}) {
  return {.name = name,
          .device = {&k::elementwise_math, code},
          .real = formula,
          .in_bulk = code == MathFunction::kExp ? &Balls<double>::exponentiate : nullptr,
          // PyTorch's scalar CPU loop rounds the root to the half type before it divides.
          .half_steps = code == MathFunction::kRsqrt,
          .low = ordinary.low,
          .high = ordinary.high};
}

/// `value`, or the infinity that results when a step of this size overflows on the way to it.
template <class R>
Ball<R> by_way_of(R step, const Ball<R>& value) {
  return value.overflows(step) ? value.exact(std::copysign(Ball<R>::kAnything, value.mid)) : value;
}

/// Some libraries halve exp(|x|), which overflows a little before sinh and cosh do.
template <class R>
Ball<R> halved_power(const Ball<R>& x, R value) {
  return by_way_of(2 * std::abs(value), within(4, x, value));
}

constexpr Definition hyperbolic(const char* name, int code, BallFormula formula) {
  Definition op = function(name, code, formula);
  op.overflows = true;
  return op;
}

/// PyTorch has short cuts for some exponents that are plain numbers, and their steps are in the data's dtype.
template <class R>
Ball<R> power(const Ball<R>& x, const Ball<R>& y) {
  const bool stepwise = is_half(x.arithmetic->compute) && std::isfinite(x.mid) && x.mid != 0;
  if (stepwise && y.mid == 3) return x * x * x;
  if (stepwise && y.mid == -2) return 1 / (x * x);
  if (stepwise && y.mid == R(-0.5)) return 1 / sqrt(x);
  return within(16, x, std::pow(x.mid, y.mid));
}

void add_power_cases(CaseList& list) {
  for (const DType dtype : list.op.dtypes) {
    const auto add = [&](std::string_view name, const Tensor& base, const Tensor& exponent) {
      list.add(fmt::format("{}/{}", name_of(dtype), name), {{"input", base}, {"exponent", exponent}});
    };
    const auto values = [&](Fill fill) { return Tensor(dtype, {2053}, std::move(fill)); };
    // Libraries have short cuts for these exponents.
    for (const double exponent : {0.0, 1.0, 2.0, 3.0, 0.5, -0.5, -1.0, -2.0}) {
      add(fmt::format("to-the-{}", exponent), binade_sweep(dtype), Tensor::of(dtype, {}, {exponent}));
    }
    add("whole-exponents", values(Fill::uniform(-3, 3)), values(Fill::integers(-12, 13)));
    // exp(y * log(x)) without extra precision loses as many ULP as the result has binades.
    const double reach = dtype == DType::Float16 ? 14 : dtype == DType::Float64 ? 1000 : 120;
    add("large-exponents", values(Fill::uniform(0.5, 2)), values(Fill::uniform(-reach, reach)));
    const double step = ulp(dtype, 1);
    add("base-near-one", values(Fill::uniform(1 - 8 * step, 1 + 8 * step)), values(Fill::uniform(-1 / step, 1 / step)));
  }
}

template <class R>
Ball<R> not_a_number(const Ball<R>& like) {
  return like.exact(std::numeric_limits<R>::quiet_NaN());
}

/// silu and gelu of an infinity: the limit, or the NaN of infinity times zero.
template <class R>
Answer<R> at_infinity(const Ball<R>& x) {
  return {x.exact(std::max<R>(x.mid, 0)), not_a_number(x)};
}

/// `value`, which has `denominator` in it, or the 0 that results when that overflows.
template <class R>
Answer<R> or_vanishing(const Ball<R>& value, const Ball<R>& denominator) {
  if (denominator.high() > info(value.arithmetic->compute).max) return either(value, value.exact(0));
  return {value};
}

/// 1 / (1 + exp(-x)).
template <class R>
Answer<R> sigmoid(const Ball<R>& x) {
  const Ball<R> denominator = 1 + exp(-x);
  return or_vanishing(1 / denominator, denominator);
}

/// x / (1 + exp(-x)), or x * sigmoid(x).
template <class R>
Answer<R> silu(const Ball<R>& x) {
  if (std::isinf(x.mid)) return at_infinity(x);
  const Ball<R> denominator = 1 + exp(-x);
  return or_vanishing(covering(x / denominator, x * (1 / denominator)), denominator);
}

/// 1 + f(z), for erf and tanh, which are good to `ulps`. Since only the sum is wanted, vector libraries approximate f
/// to an absolute error, so its ULP are those of the values just below 1 wherever z is.
template <class R, class F>
Ball<R> one_plus(const Ball<R>& z, double ulps, F f) {
  const R value = f(z.mid);
  // Both slopes are at most 2 / sqrt(pi) < 1.13, and at most 1 / z^4 far out, where the radius of z is large.
  const R nearest = std::max<R>(std::abs(z.mid) - z.radius, 0);
  const R inherited = z.radius * (nearest > 4 ? 1 / (nearest * nearest * nearest * nearest) : R(1.13));
  return 1 + z.finish(value, within(ulps, z, R(0.5)).radius + inherited, false);
}

/// x / 2 * (1 + erf(x / sqrt(2))), or with tanh(sqrt(2 / pi) * (x + 0.044715 x^3)) for the erf.
template <class R>
Answer<R> gelu(const Ball<R>& x, const Ball<R>& by_tanh) {
  if (std::isinf(x.mid)) return at_infinity(x);
  if (x.overflows(2 * x.mid)) return {x.exact(Ball<R>::kAnything)};  // x * (1 + erf), when it is halved last
  constexpr R kRootTwo = std::numbers::sqrt2_v<R>;
  if (by_tanh.mid == 0) return {x * 0.5 * one_plus(x * (kRootTwo / 2), 16, [](R z) { return std::erf(z); })};
  const Ball<R> cubic = kRootTwo * std::numbers::inv_sqrtpi_v<R> * (x + R(0.044715L) * (x * x * x));
  return {x * 0.5 * one_plus(cubic, 5, [](R z) { return std::tanh(z); })};
}

/// alpha * (exp(x) - 1) below zero, which some implementations compute just so, and others with expm1.
template <class R>
Answer<R> elu(const Ball<R>& x, const Ball<R>& alpha) {
  if (x.mid > 0) return {x};
  const Ball<R> below = alpha * covering(within(3, x, std::expm1(x.mid)), exp(x) - 1);
  return x.mid == 0 ? either(below, x) : Answer<R>{below};  // the branches differ at 0 if alpha is not finite
}

/// log1p(exp(beta * x)) / beta, or x itself once beta * x passes the threshold.
template <class R>
Answer<R> softplus(const Ball<R>& x, const Ball<R>& beta, const Ball<R>& threshold) {
  const Ball<R> scaled = x * beta;
  if (scaled.low() > threshold.high()) return {x};
  // From 64 on the function is the identity to 90 bits. exp's error then adds less than one ULP to log1p's two.
  const Ball<R> smooth =
      scaled.mid > 64 ? by_way_of(std::exp(scaled.high()), scaled.approximated(scaled.mid, scaled.radius, 3, false))
                      : log1p(exp(scaled));
  if (scaled.high() > threshold.low()) return either(smooth / beta, x);
  return {smooth / beta};
}

Variants softplus_variants(DType /*dtype*/) {
  return {{"default", {}},
          {"steep", {{"beta", 3}, {"threshold", 0.2}}},
          {"gentle", {{"beta", 0.3}, {"threshold", 10}}},
          {"negative-beta", {{"beta", -2}}}};
}

constexpr std::array kTable{
    having(&Abilities::complex, function("reciprocal", MathFunction::kReciprocal, [](auto x) { return 1 / x; })),
    having(&Abilities::complex, function(
                                    "sqrt", MathFunction::kSqrt, [](auto x) { return sqrt(x); }, kPositive)),
    having(&Abilities::complex, having(&Abilities::widened_on_gpu,
                                       function(
                                           "rsqrt", MathFunction::kRsqrt, [](auto x) { return rsqrt(x); }, kPositive))),
    having(&Abilities::complex,
           having(&Abilities::widened_on_gpu, function("exp", MathFunction::kExp, [](auto x) { return exp(x); }))),
    function("exp2", MathFunction::kExp2, [](auto x) { return within(3, x, std::exp2(x.mid)); }),
    function("expm1", MathFunction::kExpm1, [](auto x) { return within(3, x, std::expm1(x.mid)); }),
    having(&Abilities::complex, having(&Abilities::widened_on_gpu,
                                       function(
                                           "log", MathFunction::kLog, [](auto x) { return log(x); }, kPositive))),
    function(
        "log2", MathFunction::kLog2, [](auto x) { return within(3, x, std::log2(x.mid)); }, kPositive),
    function(
        "log10", MathFunction::kLog10, [](auto x) { return within(3, x, std::log10(x.mid)); }, kPositive),
    function("log1p", MathFunction::kLog1p, [](auto x) { return log1p(x); }, {-0.99, 4}),
    having(&Abilities::complex,
           function("sin", MathFunction::kSin, [](auto x) { return within(4, x, std::sin(x.mid)); })),
    having(&Abilities::complex,
           function("cos", MathFunction::kCos, [](auto x) { return within(4, x, std::cos(x.mid)); })),
    function("tan", MathFunction::kTan, [](auto x) { return within(5, x, std::tan(x.mid)); }),
    function(
        "asin", MathFunction::kAsin, [](auto x) { return within(4, x, std::asin(x.mid)); }, kUnit),
    function(
        "acos", MathFunction::kAcos, [](auto x) { return within(4, x, std::acos(x.mid)); }, kUnit),
    function("atan", MathFunction::kAtan, [](auto x) { return within(5, x, std::atan(x.mid)); }),
    hyperbolic("sinh", MathFunction::kSinh, [](auto x) { return halved_power(x, std::sinh(x.mid)); }),
    hyperbolic("cosh", MathFunction::kCosh, [](auto x) { return halved_power(x, std::cosh(x.mid)); }),
    having(&Abilities::complex,
           function("tanh", MathFunction::kTanh, [](auto x) { return within(5, x, std::tanh(x.mid)); })),
    function("erf", MathFunction::kErf, [](auto x) { return within(16, x, std::erf(x.mid)); }),
    function("erfc", MathFunction::kErfc, [](auto x) { return within(16, x, std::erfc(x.mid)); }),
    Definition{.name = "atan2",
               .operands = "input other",
               .device = {&k::elementwise_math, MathFunction::kAtan2},
               .real = [](auto y, auto x) { return within(6, y, std::atan2(y.mid, x.mid)); }},
    Definition{
        .name = "pow",
        .abilities = {.gradient = true, .in_place = true, .out = true, .widened_on_gpu = true},
        .operands = "input exponent",
        .device = {&k::elementwise_math, MathFunction::kPow},
        .real = [](auto x, auto y) { return power(x, y); },
        .overflows = true,
        .half_steps = true,
        .fill = [](DType, size_t operand) { return operand == 0 ? Fill::uniform(0.1, 4) : Fill::uniform(-3, 3); },
        .cases = add_power_cases},
    Definition{.name = "sigmoid",
               .device = {&k::elementwise_activation, Activation::kSigmoid},
               .real = [](auto x) { return sigmoid(x); },
               .half_steps = true},
    Definition{.name = "silu",
               .torch_module = "F",
               .device = {&k::elementwise_activation, Activation::kSilu},
               .real = [](auto x) { return silu(x); },
               .half_steps = true},
    Definition{.name = "gelu",
               .torch_module = "F",
               .params =
                   [] {
                     return Params{{"approximate", Kind::Text, "none"}};
                   },
               .device = {&k::elementwise_activation, Activation::kGelu},
               .real = [](auto x, auto by_tanh) { return gelu(x, by_tanh); },
               .overflows = true,
               .half_steps = true,
               .flushes = true,  // oneDNN converts to bfloat16 with an AVX-512 instruction that does
               .check =
                   [](const Args& args) {
                     require_one_of(args, "approximate", {"none", "tanh"});
                   },
               .scalars = [](const Args& args) { return Scalars{args.text("approximate") == "tanh"}; },
               .variants =
                   [](DType) {
                     return Variants{{"erf", {}}, {"tanh", {{"approximate", "tanh"}}}};
                   },
               .cases =
                   [](CaseList& list) {
                     list.add_refusal("approximation", {{"input", Tensor()}, {"approximate", "fast"}});
                   }},
    Definition{.name = "leaky_relu",
               .torch_module = "F",
               .params =
                   [] {
                     return Params{{"negative_slope", Kind::Number, 0.01}};
                   },
               .device = {&k::elementwise_activation, Activation::kLeakyRelu},
               .real = [](auto x, auto slope) { return x.mid > 0 ? x : x * slope; },
               .half_steps = true,
               .variants =
                   [](DType) {
                     return Variants{{"default", {}},
                                     {"steep", {{"negative_slope", 1.5}}},
                                     {"negative", {{"negative_slope", -0.2}}}};
                   }},
    Definition{.name = "elu",
               .torch_module = "F",
               .params =
                   [] {
                     return Params{{"alpha", Kind::Number, 1.0}};
                   },
               .device = {&k::elementwise_activation, Activation::kElu},
               .real = [](auto x, auto alpha) { return elu(x, alpha); },
               .half_steps = true,
               .variants =
                   [](DType) {
                     return Variants{{"default", {}}, {"scaled", {{"alpha", 1.67}}}, {"negative", {{"alpha", -0.5}}}};
                   }},
    Definition{.name = "softplus",
               .torch_module = "F",
               .abilities = {.gradient = true, .out = true},
               .params =
                   [] {
                     return Params{{"beta", Kind::Number, 1.0}, {"threshold", Kind::Number, 20.0}};
                   },
               .device = {&k::elementwise_activation, Activation::kSoftplus},
               .real = [](auto x, auto beta, auto threshold) { return softplus(x, beta, threshold); },
               .overflows = true,
               .half_steps = true,
               .variants = softplus_variants},
};

const Registration kRegistration([] { return operators_of(kTable); });

}  // namespace
}  // namespace opcheck::elementwise
