// cumsum and cumprod.
#include "ops/scan/scan.cuh"

#include "ops/engine/operator.hpp"
#include "ops/shared/fold/fold.hpp"
#include "ops/shared/fold/inputs.hpp"
#include "ops/shared/fold/running_product.hpp"

namespace opcheck {
namespace {

using k::Join;

OutputSpecs check(const Args& args) {
  const Tensor& input = args.tensor("input");
  const Axis axis(input.shape(), args.integer("dim"));
  return {{is_float(input.dtype()) ? input.dtype() : DType::Int64, input.shape(), axis.slab()}};
}

/// Each element is a sum or a product in any order, since parallel scans regroup what comes before it.
template <class R>
void reference(const Args& args, Expected<R>& out, Join join) {
  const Tensor& input = args.tensor("input");
  const Axis axis(input.shape(), args.integer("dim"));
  Arithmetic arithmetic = out.arithmetic;  // along an outer dimension, PyTorch gives each row to one GPU thread
  if (arithmetic.half_sums != HalfSums::No) arithmetic.half_sums = HalfSums::Serial;
  axis.for_each_row(out.begin, out.end, [&](int64_t first) {
    Sum<R> sum(&arithmetic);
    RunningProduct<R> product(&arithmetic);
    uint64_t whole = join == Join::Sum ? 0 : 1;
    for (int64_t i = first; i < first + axis.slab(); i += axis.inner) {
      if (!is_float(input.dtype())) {
        const auto x = static_cast<uint64_t>(input.integer(i));
        whole = join == Join::Sum ? whole + x : whole * x;
        out.set_integer(i, static_cast<int64_t>(whole));
      } else if (join == Join::Sum) {
        sum.add(out.load(input, i));
        out.set(i, sum.value());
      } else {
        product.multiply(input.real(i));
        out.set(i, product.value());
      }
    }
  });
}

/// A row that is cut takes three launches: the total of each piece, a scan of those, and the pieces themselves.
void launch(const Args& args, Plan& plan, Join join) {
  const Axis axis(args.tensor("input").shape(), args.integer("dim"));
  const DeviceTensor input = plan.input("input").moved_last({axis.dim});
  const Fold fold(plan, input, input.count() == 0 ? 0 : axis.rows(), axis.length);
  DeviceTensor carried;
  if (const int64_t per_row = fold.pieces.per_row; per_row > 1) {
    const DeviceTensor totals = fold.partials({join});
    const k::Pieces whole{rows_for(fold.count, per_row), 1, per_row};
    carried = plan.scratch(totals.dtype, totals.shape());
    plan.launch(k::scan_rows[input.dtype], grid_for(whole.rows), {carried, totals, {}, whole, join});
  }
  plan.launch(k::scan_rows[input.dtype], grid_for(fold.pieces.rows),
              {plan.output().moved_last({axis.dim}), input, carried, fold.pieces, join});
}

Args call(DType dtype, Shape shape, Fill fill, int64_t dim = -1) {
  return {{"input", Tensor(dtype, std::move(shape), std::move(fill))}, {"dim", dim}};
}

std::optional<Args> make(const Draw& draw, Join join) {
  if (join == Join::Product) return call(draw.dtype, draw.shape, factors_fill(draw), draw.dim);
  // PyTorch's GPU scans accumulate in the half type, where a sum that keeps growing would stall.
  const bool centred = is_half(draw.dtype) && draw.data == Data::Ordinary;
  Fill fill = centred ? Fill::uniform(-4, 4) : terms_fill(draw);
  const bool by_one_thread = draw.rank() > 0 && checked_dim(draw.dim, draw.rank()) < draw.rank() - 1;
  if (is_half(draw.dtype) && draw.data == Data::Huge && by_one_thread && draw.length() * unit_roundoff(draw.dtype) > 1)
    fill = Fill::uniform(fill.values[0].real(), -fill.values[0].real());
  return call(draw.dtype, draw.shape, fill, draw.dim);
}

void add_cases(CaseList& list, Join join) {
  const int identity = join == Join::Sum ? 0 : 1;
  const double inf = std::numeric_limits<double>::infinity();
  for (const DType dtype : list.op.dtypes) {
    const auto add = [&](std::string_view name, const Args& args) {
      list.add(fmt::format("{}/{}", name_of(dtype), name), args);
    };
    // A tensor of one row goes to a device-wide scan, whose blocks hand their totals on.
    for (const int64_t length : {1025, 4099, 40009}) {
      list.add_draw(fmt::format("one-row-{}", length),
                    {dtype, {length}, 0, is_float(dtype) ? Data::Exact : Data::Ordinary},
                    length == 4099 && dtype == DType::Float32 ? Tier::Quick : Tier::Standard);
    }
    add("needle-in-each-column", call(dtype, {69, 67}, needle_fill(67, identity, 3)));
    if (is_float(dtype)) {
      // Neither may reach the elements before it, as it does where a scan subtracts or multiplies by a mask.
      add("one-nan", call(dtype, {69, 67}, needle_fill(67, 1, std::nan(""))));
      add("one-infinity", call(dtype, {69, 67}, needle_fill(67, 1, inf)));
    }
    if (join == Join::Product) {
      add("one-zero", call(dtype, {69, 67}, needle_fill(67, 1, 0)));
    } else {
      // Adding one at a time in a half type stops after 1 / u terms. Tile by tile, as on a GPU, it gets this far.
      add("long-accumulation",
          call(dtype, {2, dtype == DType::BFloat16 ? 1031 : 8209}, Fill::constant(stalling_term(dtype))));
    }
  }
  list.add_draw("one-row-1048579", {DType::Float32, {(1 << 20) + 3}, 0, Data::Exact});
  list.add_draw("middle-of-3x4099x17", {DType::Float32, {3, 4099, 17}, 1, Data::Exact});
  list.add_draw("middle-of-65537x2x2", {DType::Float32, {65537, 2, 2}, 1, Data::Exact});
  list.add_draw("one-row-16777219", {DType::Int32, {(1 << 24) + 3}, 0}, Tier::Large);
  list.add_draw("middle-past-2e31", {DType::Float16, {(1 << 19) + 1, 65, 65}, 1, Data::Exact}, Tier::Large);
  list.add_layouts("float32/columns-of-67x132", *make({DType::Float32, {67, 132}, 0}, join));
  list.add_refusal("dim-out-of-range", call(DType::Float32, {2, 3}, Fill::arange(), 2));
  list.add_refusal("dim-of-0-d", call(DType::Float32, {}, Fill::arange(), 1));
}

/// Along any but the last dimension, a GPU's scan keeps its total in the input's type.
bool is_long_outer_scan(const Args& args) {
  const Tensor& input = args.tensor("input");
  const int64_t dim = args.integer("dim");
  return input.rank() > 1 && dim != -1 && dim != input.rank() - 1 && input.size(dim) > 32;
}

Operator describe(const char* name, Join join, std::vector<Data> data) {
  return {
      .name = name,
      .family = "core",
      .params = {{"input", Kind::Data}, {"dim", Kind::Int}},
      .dtypes = floats_and_integers(),
      .torch = fmt::format("torch.{}", name),
      .abilities = {.gradient = true,
                    .in_place = true,
                    .out = true,
                    .complex = join == Join::Sum,
                    .long_product = join == Join::Product,
                    .widened_on_gpu = join == Join::Sum},
      .check = check,
      .reference = [=](const Args& args, auto& out) { reference(args, out, join); },
      .modes = {Mode::HalfAccumulation, Mode::Overflow},
      .deterministic = false,  // a block takes as many of the earlier blocks' totals as are ready
      .routes = {{kKernelRoute, [=](const Args& args, Plan& plan) { launch(args, plan, join); }}},
      .recipe = {.geometry = Recipe::Geometry::Rows,
                 .data = std::move(data),
                 .make = [=](const Draw& draw) { return make(draw, join); }},
      .cases = [=](CaseList& list) { add_cases(list, join); },
      .stalls = join == Join::Sum ? is_long_outer_scan : nullptr,
  };
}

const Registration kRegistration([] {
  return std::vector{describe("cumsum", Join::Sum, {Data::Exact, Data::Special, Data::Tiny, Data::Huge}),
                     describe("cumprod", Join::Product, {Data::Exact, Data::Special})};
});

}  // namespace
}  // namespace opcheck
