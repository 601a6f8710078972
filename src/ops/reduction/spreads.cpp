// var, std and vector_norm. The kernels divide a row by its largest magnitude first, so that no power overflows.
#include "ops/reduction/reducer.hpp"

namespace opcheck {
namespace {

using k::Finish;
using k::Join;
using k::Term;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

/// x^(1 / p), for an x that no implementation lets fall below zero.
template <class R>
Ball<R> root(const Ball<R>& x, R p) {
  const auto f = [p](R v) { return p == 2 ? std::sqrt(v) : std::pow(v, 1 / p); };
  const R value = f(x.mid);
  if (x.is_open() || !std::isfinite(value)) return x.finish(value, 0, x.is_open());
  R inherited =
      x.radius == 0 ? 0 : std::max(std::abs(f(std::max<R>(x.low(), 0)) - value), std::abs(f(x.high()) - value));
  // 1 / p is off by a rounding and a division, 6u, and moves the result by log(result) times that.
  if (p != 2 && value > 0) inherited += value * std::abs(std::log(value)) * 6 * x.arithmetic->u;
  // pow's 16 ULP, and 3 for dividing by a scale beforehand and multiplying afterwards.
  return x.approximated(value, inherited, p == 2 ? 3 : 16 + 3, !std::isfinite(inherited));
}

/// S, the sum of the squared deviations from the mean, by two passes or by Welford's updates and merges.
///
/// A running mean errs by at most e = u (sum|x| + 8 (max - min)): update k rounds a mean that is at most sum|x| / k,
/// later updates shrink that error by k / n, and the step itself is a few roundings of at most (max - min) / k. Each
/// update adds w d^2 to S, where the difference d is off by 2e and the weights w come to about n. By Cauchy-Schwarz
/// that moves S by at most 4e sqrt(n S) + 4n e^2. The second term alone covers two passes. Each term has 10 roundings
/// or fewer, and their sum adds 2u each. mean(x^2) - mean(x)^2 is outside this limit where the mean is large.
template <class R>
Ball<R> squared_deviations(const ReducedRow<R>& row) {
  R sum = 0;
  R size = 0;
  R low = kInfinity;
  R high = -kInfinity;
  for (int64_t j = 0; j < row.length; ++j) {
    const R x = row.real(j);
    sum += x;
    size += std::abs(x);
    low = std::min(low, x);
    high = std::max(high, x);
  }
  if (row.length == 0 || !std::isfinite(size)) return row.exact(std::numeric_limits<R>::quiet_NaN());
  if (row.length == 1) return row.exact(0);
  const auto n = static_cast<R>(row.length);
  R squares = 0;
  for (int64_t j = 0; j < row.length; ++j) {
    const R deviation = row.real(j) - sum / n;
    squares += deviation * deviation;
  }
  const Arithmetic& arithmetic = *row.arithmetic;
  const R e = arithmetic.u * (size + 8 * (high - low));
  const R moved = 4 * e * std::sqrt(n * squares) + 4 * n * e * e;
  const R radius = moved + (squares + moved) * (2 * n + 10) * arithmetic.u + 4 * n * arithmetic.tiny;
  // The square of a difference can be twice S. An infinite running mean makes NaN of the next difference.
  if (row.exact(0).overflows(std::max(size, 2 * squares))) return row.exact(std::abs(arithmetic.both_ways));
  return row.exact(0).finish(squares, radius, false);
}

template <class R>
void variance(const ReducedRow<R>& row, bool rooted) {
  const Ball<R> squares = squared_deviations(row);
  const auto n = static_cast<R>(row.length);
  if (n > row.option) {
    const Ball<R> result = squares / (squares.constant(n) - row.option);
    return row.set(rooted ? root<R>(result, 2) : result);
  }
  if (squares.is_open()) return row.set(squares);
  // No degree of freedom is left, so S is divided by 0. Whether it is 0 itself may be a matter of rounding.
  row.set(row.exact(squares.mid > 0 ? kInfinity : std::nan("")));
  if (squares.radius > 0 && squares.low() <= 0)
    row.out.also(row.index, row.exact(squares.mid > 0 ? std::nan("") : kInfinity));
}

void launch_variance(const Args& args, Fold& fold, const DeviceTensor& out, bool rooted) {
  const auto n = static_cast<double>(fold.length);
  const double freedom = n == 0 ? 0 : std::max(n - args.real("correction"), 0.0);
  fold.scale = fold.to_scratch({Join::Largest, Term::Magnitude});
  fold.centre = fold.to_scratch({Join::Sum, Term::Scaled, Finish::Quotient, n});
  fold.into(out, {Join::Sum, Term::Square, rooted ? Finish::SquareRoot : Finish::Variance, freedom});
}

/// |x|^p at pow's 16 ULP. Rounding p moves it by log(result) u more.
template <class R>
Ball<R> power(const Ball<R>& x, R p) {
  if (p == 0) return x.exact(x.mid != 0 ? 1 : 0);
  if (p == 1) return abs(x);
  if (p == 2) return x * x;
  const R value = std::pow(std::abs(x.mid), p);
  if (x.mid == 0 || !std::isfinite(x.mid)) return x.exact(value);
  const R inherited = value > 0 ? value * std::abs(std::log(value)) * x.arithmetic->u : 0;
  return x.approximated(value, inherited, 16, std::isinf(value));  // beyond even the reference's range
}

constexpr auto kNorm = []<class R>(const ReducedRow<R>& row) {
  const R p = row.option;
  if (std::isinf(p)) {
    Ball<R> extreme = abs(row[0]);
    for (int64_t j = 1; j < row.length; ++j) {
      extreme = p > 0 ? maximum(extreme, abs(row[j])) : minimum(extreme, abs(row[j]));
    }
    return row.set(extreme);
  }
  Sum<R> sum(row.arithmetic);
  for (int64_t j = 0; j < row.length; ++j) sum.add(power(row[j], p));
  row.set(p == 0 || p == 1 ? sum.value() : root(sum.value(), p));
};

void check_norm(const Args& args, int64_t length) {
  const double p = args.real("ord");
  require(length > 0 || !(p < 0 || p == kInfinity), "the norm of order {} is not defined for no elements", p);
  require_in_catalogue(p == 0 || std::isinf(p) || (std::abs(p) >= 0x1p-10 && std::abs(p) <= 0x1p10),
                       "ord is {}, and neither 0, infinite nor between 2^-10 and 2^10 in size", p);
}

void launch_norm(const Args& args, Fold& fold, const DeviceTensor& out) {
  const double p = args.real("ord");
  const k::Formula dominant{p > 0 ? Join::Largest : Join::Smallest, Term::Magnitude};
  if (std::isinf(p)) return fold.into(out, dominant);
  if (p == 0 || p == 1) return fold.into(out, {Join::Sum, p == 0 ? Term::NonZero : Term::Magnitude});
  // A power below 1 stays in range by itself, and gives weight to quotients that would not.
  if (std::abs(p) >= 1) fold.scale = fold.to_scratch(dominant);
  if (p == 2) return fold.into(out, {Join::Sum, Term::Square, Finish::SquareRoot});
  fold.into(out, {Join::Sum, Term::Power, Finish::Root, 1, p});
}

/// Tiny and huge data is as extreme as the accumulator can still square. For float16 that is its whole range.
std::optional<Fill> squarable_fill(const Draw& draw) {
  if (draw.data == Data::Exact) {
    if (draw.length() > kLongestNeedle) return std::nullopt;
    return needle_fill(draw.length(), 0, 3);
  }
  const DTypeInfo& own = info(draw.dtype);
  const DTypeInfo& wide = info(accumulator_of(draw.dtype));
  const double tiny = 64 * std::max(own.min_normal, std::sqrt(wide.min_normal));
  const double huge = std::min(own.max / 4, std::sqrt(wide.max / 16 / static_cast<double>(draw.length() + 1)));
  if (draw.data == Data::Tiny) return Fill::uniform(-tiny, tiny);
  if (draw.data == Data::Huge) return Fill::uniform(-huge, huge);
  return *draw.values().fill();
}

void add_variance_cases(CaseList& list) {
  for (const DType dtype : floats()) {
    const auto add = [&](std::string_view name, const Args& args) {
      list.add(fmt::format("{}/{}", name_of(dtype), name), args);
    };
    add("constant", along_rows(dtype, {3, 131}, Fill::constant(0.1)));
    add("long-accumulation", along_rows(dtype, {2, 70001}, Fill::cycle({-1, 3})));
    // mean(x^2) - mean(x)^2 loses every digit here.
    const double mean = dtype == DType::Float64 ? 1e9 : dtype == DType::Float32 ? 1e4 : 128;
    add("large-mean", along_rows(dtype, {33, 16}, Fill::normal(mean, 1)));
    add("large-mean-whole", along_rows(dtype, {61}, Fill::normal(mean, 1)).with("dim", None{}));
  }
  const Args rows = along_rows(DType::Float32, {5, 3}, Fill::uniform(-4, 4));
  for (const double correction : {-1.0, 0.0, 0.5, 2.0, 3.0, 7.0}) {
    list.add(fmt::format("correction-{}", correction), rows.with("correction", correction));
  }
  list.add_refusal("integer-input", along_rows(DType::Int64, {2, 3}, Fill::arange()));
}

void add_norm_cases(CaseList& list) {
  for (const DType dtype : floats()) {
    for (const double p : {0.0, 1.0, 2.0, 3.0, 0.5, -1.0, -2.5, kInfinity, -kInfinity}) {
      const auto add = [&](std::string_view name, Shape shape, Fill fill) {
        list.add(fmt::format("{}/ord{}{}", name_of(dtype), p, name),
                 along_rows(dtype, std::move(shape), std::move(fill)).with("ord", p));
      };
      add("", {5, 67}, Fill::uniform(-4, 4));
      add("-special", {65, 2}, Fill::choice({0.0, -0.0, std::nan(""), -kInfinity, 1.5, -3, 0.25}));
      if (p >= 0 && p <= 3 && p != 0.5) add("-long-accumulation", {2, 20011}, Fill::constant(-1));
    }
  }
  list.add("float16/squares-beyond-range", along_rows(DType::Float16, {3, 67}, Fill::uniform(300, 400)));
  const Args empty = along_rows(DType::Float32, {3, 0}, Fill::arange());
  list.add_refusal("largest-of-nothing", empty.with("ord", kInfinity));
  list.add_refusal("negative-order-of-nothing", empty.with("ord", -1));
  list.add_refusal("integer-input", along_rows(DType::Int64, {2, 3}, Fill::arange()));
}

Reducer spread(const char* name, bool rooted) {
  return {
      .name = name,
      .dtypes = floats(),
      .option = Param{"correction", Kind::Number, 1},
      .option_place = 2,
      .check =
          [](const Args& args, int64_t) {
            require_in_catalogue(std::abs(args.real("correction")) <= 0x1p63, "correction is NaN or beyond 2^63");
          },
      .reference = [=](const auto& row) { variance(row, rooted); },
      .modes = {Mode::Overflow},
      .launch = [=](const Args& args, Fold& fold,
                    const DeviceTensor& out) { launch_variance(args, fold, out, rooted); },
      .data = {Data::Exact, Data::Special, Data::Tiny, Data::Huge, Data::Offset},
      .fill = squarable_fill,
      .vary =
          [](const Draw& draw) {
            return draw.pick("correction", {1, 1, 0, draw.length() > 2 ? 2 : 0});
          },
      .cases = add_variance_cases,
  };
}

Reducer norm() {
  return {
      .name = "vector_norm",
      .dtypes = floats(),
      .option = Param{"ord", Kind::Number, 2},
      .option_place = 1,
      .torch = "torch.linalg.vector_norm",
      .abilities = {.gradient = true, .out = true, .complex = true, .widened_on_gpu = true},
      .check = check_norm,
      .reference = kNorm,
      // PyTorch 1.13 accumulates in the half type on the CPU.
      .modes = {Mode::HalfAccumulation, Mode::Overflow},
      .launch = launch_norm,
      .data = {Data::Exact, Data::Special, Data::Tiny, Data::Huge},
      .fill = squarable_fill,
      .vary = [](const Draw& draw) -> Scalar {
        // Most sizes go to the Euclidean norm, which has kernels of its own in every library.
        if (draw.pick("euclidean", {true, false})) return 2;
        if (draw.data != Data::Ordinary || draw.length() > 65536) return draw.pick("ord", {0.0, 1.0, kInfinity});
        return draw.pick("ord", {0.0, 1.0, 3.0, 1.5, -1.0, kInfinity, -kInfinity});
      },
      .cases = add_norm_cases,
      // Equal terms all round the same way, which the trials for its gradient do not.
      .lacks_limit =
          [](const Case& c) {
            return c.context.grad && c.args.tensor("input").layout().has_zero_stride() && c.elements() > 128;
          },
  };
}

const Registration kRegistration([] {
  return std::vector{operator_of(having(&Abilities::complex, spread("var", false))), operator_of(spread("std", true)),
                     operator_of(norm())};
});

}  // namespace
}  // namespace opcheck
