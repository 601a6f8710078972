// sum, mean, prod and logsumexp.
#include "ops/reduction/reducer.hpp"
#include "ops/shared/fold/running_product.hpp"

namespace opcheck {
namespace {

using k::Finish;
using k::Join;
using k::Term;

template <class R>
Ball<R> sum_of(const ReducedRow<R>& row) {
  Sum<R> sum(row.arithmetic);
  for (int64_t j = 0; j < row.length; ++j) sum.add(row[j]);
  return sum.value();
}

constexpr auto kSum = [](const auto& row) {
  if (is_float(row.input.dtype())) return row.set(sum_of(row));
  uint64_t sum = 0;
  for (int64_t j = 0; j < row.length; ++j) sum += static_cast<uint64_t>(row.integer(j));
  row.set_integer(static_cast<int64_t>(sum));
};

constexpr auto kProduct = []<class R>(const ReducedRow<R>& row) {
  if (is_float(row.input.dtype())) {
    RunningProduct<R> product(row.arithmetic);
    for (int64_t j = 0; j < row.length; ++j) product.multiply(row.real(j));
    return row.set(product.value());
  }
  uint64_t product = 1;
  for (int64_t j = 0; j < row.length; ++j) product *= static_cast<uint64_t>(row.integer(j));
  row.set_integer(static_cast<int64_t>(product));
};

/// log(sum(exp(x - max))) + max. A maximum that is not finite is the result itself.
constexpr auto kLogSumExp = []<class R>(const ReducedRow<R>& row) {
  Ball<R> largest = row.exact(-Ball<R>::kAnything);
  for (int64_t j = 0; j < row.length; ++j) largest = maximum(largest, row[j]);
  if (!std::isfinite(largest.mid)) return row.set(largest);
  Sum<R> sum(row.arithmetic);
  for (int64_t j = 0; j < row.length; ++j) {
    if (!std::isinf(row.real(j))) sum.add(exp(row[j] - largest));
  }
  row.set(log(sum.value()) + largest);
};

/// Rows that an accumulator of the input's own type gets badly wrong.
void add_long_accumulations(CaseList& list) {
  for (const DType dtype : list.op.dtypes) {
    const auto add = [&](std::string_view name, const Args& args) {
      list.add(fmt::format("{}/{}", name_of(dtype), name), args);
    };
    const Fill fill = Fill::constant(stalling_term(dtype));
    add("long-accumulation", along_rows(dtype, {2, 20011}, fill));
    add("long-accumulation-dim0", along_rows(dtype, {20011, 2}, fill).with("dim", 0));
    add("long-accumulation-whole", along_rows(dtype, {40009}, fill).with("dim", None{}));
    if (!is_float(dtype)) continue;
    add("tenths", along_rows(dtype, {65536}, Fill::constant(0.1)));
    // The large terms cancel, and take the small one with them in a half-type accumulator.
    add("large-terms-cancel", along_rows(dtype, {5, 99}, Fill::cycle({4096, 1, -4096})));
  }
}

void add_sum_cases(CaseList& list) {
  list.add("two-ones", {{"input", Tensor(DType::Float32, {1, 2}, Fill::constant(1))}}, Tier::Quick,
           "https://github.com/pytorch/pytorch/issues/94891");
  add_long_accumulations(list);
  list.add("int64/beyond-float64", along_rows(DType::Int64, {3, 67}, Fill::cycle({(int64_t{1} << 53) + 1, 1})));
  list.add("float32/whole-2097153-exact", {{"input", Tensor(DType::Float32, {(1 << 21) + 1}, Fill::integers(1, 4))}});
  for (const int64_t count : {(int64_t{1} << 31) + 1, (int64_t{1} << 32) + 1}) {
    list.add(fmt::format("uint8/whole-{}", count), {{"input", Tensor(DType::UInt8, {count}, Fill::integers(1, 4))}},
             Tier::Large);
  }
}

void add_mean_cases(CaseList& list) {
  add_long_accumulations(list);
  // The sum, or the count, is beyond float16 although the mean is ordinary.
  list.add("float16/sum-beyond-range", along_rows(DType::Float16, {3, 1025}, Fill::uniform(100, 200)));
  list.add("float16/count-beyond-range", {{"input", Tensor(DType::Float16, {70001}, Fill::uniform(0, 1))}});
  list.add_refusal("integer-input", along_rows(DType::Int64, {2, 3}, Fill::arange()));
}

void add_product_cases(CaseList& list) {
  for (const DType dtype : floats_and_integers()) {
    list.add(fmt::format("{}/one-zero", name_of(dtype)), along_rows(dtype, {69, 67}, needle_fill(67, 1, 0)));
  }
  for (const DType dtype : floats()) {
    list.add(fmt::format("{}/overflows", name_of(dtype)), along_rows(dtype, {2, 1031}, Fill::constant(-2)));
  }
}

void add_logsumexp_cases(CaseList& list) {
  const double inf = std::numeric_limits<double>::infinity();
  for (const DType dtype : floats()) {
    const auto add = [&](std::string_view name, Shape shape, Fill fill) {
      list.add(fmt::format("{}/{}", name_of(dtype), name), along_rows(dtype, std::move(shape), std::move(fill)));
    };
    add("masked", {5, 301}, Fill::choice({-inf, -inf, 0.5, -2, 3}));
    add("fully-masked", {69, 67}, needle_fill(67, -inf, 2));
    add("infinite", {33, 3}, Fill::choice({inf, -inf, 1}));
    // exp of these overflows, or vanishes, unless the maximum is taken off first.
    add("far-above-zero", {5, 67}, Fill::uniform(800, 808));
    add("far-below-zero", {5, 67}, Fill::uniform(-808, -800));
    add("long-accumulation", {2, 20011}, Fill::constant(0));
  }
}

Reducer sum() {
  return {
      .name = "sum",
      .dtypes = all_dtypes(),
      .result = Reducer::Result::Widened,
      .abilities = {.gradient = true, .out = true, .complex = true, .widened_on_gpu = true},
      .reference = kSum,
      // A reduction that is split over threads or launches may keep its partial sums in the output's type.
      .modes = {Mode::HalfAccumulation, Mode::Overflow},
      .overflows_in_half = true,
      .launch = [](const Args&, Fold& fold, const DeviceTensor& out) { fold.into(out, {Join::Sum}); },
      .data = {Data::Exact, Data::Special, Data::Tiny, Data::Huge, Data::Offset},
      .fill = terms_fill,
      .cases = add_sum_cases,
  };
}

Reducer mean() {
  return {
      .name = "mean",
      .dtypes = floats(),
      .abilities = {.gradient = true, .out = true, .complex = true},
      .reference = [](const auto& row) { row.set(sum_of(row) / static_cast<double>(row.length)); },
      .modes = {Mode::HalfIntermediates, Mode::HalfAccumulation, Mode::Overflow},
      .launch =
          [](const Args&, Fold& fold, const DeviceTensor& out) {
            fold.into(out, {Join::Sum, Term::Value, Finish::Quotient, static_cast<double>(fold.length)});
          },
      .data = {Data::Exact, Data::Special, Data::Tiny, Data::Huge, Data::Offset},
      .fill = terms_fill,
      .cases = add_mean_cases,
  };
}

Reducer prod() {
  return {
      .name = "prod",
      .dtypes = all_dtypes(),
      .dims = Reducer::Dims::One,
      .result = Reducer::Result::Widened,
      .abilities = {.gradient = true, .out = true, .needs_digits = true, .long_product = true},
      .reference = kProduct,
      .modes = {Mode::HalfAccumulation, Mode::Overflow},
      .overflows_in_half = true,
      .launch = [](const Args&, Fold& fold, const DeviceTensor& out) { fold.into(out, {Join::Product}); },
      .data = {Data::Exact, Data::Special},
      .fill = factors_fill,
      .needle = {1, 3},
      .cases = add_product_cases,
  };
}

Reducer logsumexp() {
  return {
      .name = "logsumexp",
      .dtypes = floats(),
      .dims = Reducer::Dims::Required,
      .abilities = {.gradient = true, .out = true, .widened_on_gpu = true},
      .check =
          [](const Args& args, int64_t length) {
            // PyTorch fails on its own intermediate shapes in this form alone.
            const bool loses_dims = args.tensor("input").rank() > 0 && length > 0 && !args.flag("keepdim");
            require_in_catalogue(!args.ints("dim").empty() || !loses_dims, "dim is empty: list the dimensions");
          },
      .reference = kLogSumExp,
      .modes = {Mode::HalfIntermediates, Mode::Overflow},
      .overflows_in_half = true,
      .launch =
          [](const Args&, Fold& fold, const DeviceTensor& out) {
            fold.centre = fold.to_scratch({Join::Largest});
            fold.into(out, {Join::Sum, Term::Exponential, Finish::Logarithm});
          },
      .data = {Data::Exact, Data::Special, Data::Tiny, Data::Huge, Data::Offset},
      .fill = [](const Draw& draw) -> std::optional<Fill> {
        // With tails, a long row's sum stays far below float16's largest value.
        if (draw.data == Data::Ordinary && draw.length() > kLongestNeedle) return Fill::normal(0, 3);
        if (draw.data != Data::Exact) return *draw.values().fill();
        if (draw.length() > kLongestNeedle) return std::nullopt;
        return needle_fill(draw.length(), -20, 3);
      },
      .needle = {-20, 3},
      .cases = add_logsumexp_cases,
  };
}

const Registration kRegistration([] {
  return std::vector{operator_of(sum()), operator_of(mean()), operator_of(prod()), operator_of(logsumexp())};
});

}  // namespace
}  // namespace opcheck
