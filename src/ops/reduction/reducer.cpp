#include "ops/reduction/reducer.hpp"

#include <numeric>

namespace opcheck {
namespace {

using Dims = Reducer::Dims;

/// An input split into the dimensions that are kept and those that are reduced.
struct Split {
  Split(const Args& args, Dims form) {
    const Shape& shape = args.tensor("input").shape();
    const auto rank = static_cast<int64_t>(shape.size());
    Ints given;
    if (args.has("dim")) given = form == Dims::One ? Ints{args.integer("dim")} : args.ints("dim");
    const bool everything = !args.has("dim") || (given.empty() && form != Dims::Literal);
    std::array<bool, kMaxRank> named{};
    for (const int64_t dim : given) {
      require(!std::exchange(named.at(checked_dim(dim, rank)), true), "dim {} names a dimension twice", given);
    }
    const Ints strides = Layout::contiguous(shape).strides;
    for (int64_t d = 0; d < rank; ++d) {
      const bool reduces = everything || named.at(d);
      (reduces ? columns : rows).shape.push_back(shape[d]);
      (reduces ? columns : rows).strides.push_back(strides[d]);
      if (reduces) dims.push_back(d);
      if (!reduces || args.flag("keepdim")) output.push_back(reduces ? 1 : shape[d]);
    }
    rows = rows.coalesced();
    columns = columns.coalesced();
  }

  Ints dims;
  Shape output;
  // Element j of row i has the row-major index rows.locate(i) + columns.locate(j).
  Layout rows;
  Layout columns;
};

OutputSpecs check(const Reducer& reducer, const Args& args) {
  const Split split(args, reducer.dims);
  if (reducer.check) reducer.check(args, split.columns.count());
  DType dtype = args.tensor("input").dtype();
  if (reducer.result == Reducer::Result::Truth && dtype != DType::UInt8) dtype = DType::Bool;
  if (reducer.result == Reducer::Result::Index || (reducer.result == Reducer::Result::Widened && !is_float(dtype))) {
    dtype = DType::Int64;
  }
  return {{dtype, split.output}};
}

template <class R>
void reference(const Reducer& reducer, const Args& args, Expected<R>& out) {
  const Split split(args, reducer.dims);
  const Arithmetic arithmetic = reducer.overflows_in_half ? out.arithmetic : out.arithmetic.with_wide_range();
  const double option = reducer.option ? args.real(reducer.option->name) : 0;
  ReducedRow<R> row{out, out.begin, split.columns.count(), option, &arithmetic, args.tensor("input"), split.columns, 0};
  for (; row.index < out.end; ++row.index) {
    row.first = split.rows.locate(row.index);
    reducer.reference(row);
  }
}

void launch(const Reducer& reducer, const Args& args, Plan& plan) {
  const Split split(args, reducer.dims);
  Fold fold(plan, plan.input("input").moved_last(split.dims), split.rows.count(), split.columns.count());
  reducer.launch(args, fold, plan.output());
}

/// The value of `dim` that reduces every dimension of `shape`.
Value all_dims(const Reducer& reducer, const Shape& shape) {
  if (reducer.dims != Dims::Required) return None{};
  Ints dims(shape.size());
  std::iota(dims.begin(), dims.end(), 0);
  return dims;
}

/// The call that reduces `dim` of the drawn shape. The data is chosen for the length of a row that results.
std::optional<Args> call(const Reducer& reducer, const Draw& draw, const Value& dim) {
  Args args{{"input", Tensor(draw.dtype, draw.shape, Fill::constant(0))}, {"dim", dim}};
  args.set("keepdim", draw.pick("keepdim", {false, false, true}));
  const Split split(args, reducer.dims);
  Draw flat = draw;
  flat.shape = {split.rows.count(), split.columns.count()};
  flat.dim = -1;
  const std::optional<Fill> fill = reducer.fill(flat);
  if (!fill) return std::nullopt;
  if (reducer.option) args.set(reducer.option->name, reducer.vary(flat));
  return args.set("input", Tensor(draw.dtype, draw.shape, *fill));
}

Value one_dim(const Reducer& reducer, int64_t dim) { return reducer.dims == Dims::One ? Value(dim) : Value(Ints{dim}); }

std::optional<Args> make(const Reducer& reducer, const Draw& draw) {
  // A matrix or an empty shape was drawn for the sake of its `dim`. The others also try two dimensions, and all.
  const bool keeps_dim = (draw.rank() == 2 && draw.planner == nullptr) || count_of(draw.shape) == 0;
  const int64_t form = keeps_dim ? 0 : draw.between("form", 0, 3);
  if (form == 3) return call(reducer, draw, all_dims(reducer, draw.shape));
  if (form < 2 || draw.rank() < 2 || reducer.dims == Dims::One) return call(reducer, draw, one_dim(reducer, draw.dim));
  const int64_t other = (draw.dim + draw.rank() + draw.between("other", 1, draw.rank() - 1)) % draw.rank();
  return call(reducer, draw, Ints{draw.dim, other});
}

/// Whole tensors and sets of dimensions, which libraries reduce with other kernels than single rows.
void add_dim_sets(const Reducer& reducer, CaseList& list, DType dtype) {
  const auto draw = [&](const std::string& name, const Shape& shape, Data data) {
    return Draw{dtype, shape, -1, data, false, random_key(0, fmt::format("{}{}", name_of(dtype), name))};
  };
  const bool exact = is_float(dtype) && std::count(reducer.data.begin(), reducer.data.end(), Data::Exact) > 0;
  const auto add = [&](const std::string& name, const Shape& shape, const Value& dim) {
    for (const Data data : {Data::Ordinary, Data::Exact}) {
      if (data == Data::Exact && !exact) continue;
      if (const auto args = call(reducer, draw(name, shape, data), dim)) {
        list.add(fmt::format("{}/{}{}", name_of(dtype), name, data == Data::Exact ? "-exact" : ""), *args);
      }
    }
  };
  const auto add_layouts = [&](const std::string& name, const Shape& shape, const Value& dim) {
    list.add_layouts(fmt::format("{}/{}", name_of(dtype), name),
                     *call(reducer, draw(name, shape, Data::Ordinary), dim));
  };
  for (const int64_t count : {2, 67, 1025, 32771})
    add(fmt::format("whole-{}", count), {count}, all_dims(reducer, {count}));
  add_layouts("whole-3x5x4x7", {3, 5, 4, 7}, all_dims(reducer, {3, 5, 4, 7}));
  if (reducer.dims != Dims::One) {
    add("outer-and-inner-dims", {7, 5, 37}, Ints{0, -1});
    add("unsorted-dims", {3, 4, 5, 6, 7}, Ints{3, -5, 1});
  }
  if (dtype != DType::Float32 && !is_half(dtype)) return;
  add("whole-517x1031", {517, 1031}, all_dims(reducer, {517, 1031}));
  add("middle-of-3x4099x17", {3, 4099, 17}, one_dim(reducer, 1));
  add("outer-of-65537x2x2", {65537, 2, 2}, one_dim(reducer, 1));
  add_layouts("columns-of-67x132", {67, 132}, one_dim(reducer, 0));
  if (reducer.dims == Dims::One) return;
  add_layouts("channel-statistics", {4, 6, 13, 11}, Ints{0, 2, 3});
  add("spatial-dims", {2, 16, 56, 56}, Ints{2, 3});
}

void add_needles(const Reducer& reducer, CaseList& list, DType dtype) {
  const auto add = [&](const std::string& name, const Shape& shape, int64_t period, int64_t dim, Tier tier) {
    const Fill fill =
        needle_fill(period, reducer.needle[0], dtype == DType::Bool ? 1 - reducer.needle[0] : reducer.needle[1]);
    list.add(fmt::format("{}/{}", name_of(dtype), name), along_rows(dtype, shape, fill).with("dim", dim), tier);
  };
  add("needle-in-each-column", {69, 67}, 67, -1, Tier::Standard);
  add("needle-in-each-row", {67, 67}, 67, 0, Tier::Standard);
  add("needle-4099", {4, 4099}, 4099, -1, dtype == DType::Float32 ? Tier::Quick : Tier::Standard);
  if (dtype != DType::Float32 || list.up_to == Tier::Quick) return;
  add("needle-in-each-column-of-521", {523, 521}, 521, -1, Tier::Standard);
  add("needle-65537", {3, 65537}, 65537, -1, Tier::Standard);
  add("needle-65537-dim0", {65537, 3}, 65537, 0, Tier::Standard);
}

void add_cases(const Reducer& reducer, CaseList& list) {
  for (const DType dtype : reducer.dtypes) {
    if (list.up_to != Tier::Quick) add_dim_sets(reducer, list, dtype);
    add_needles(reducer, list, dtype);
  }
  const Args matrix = along_rows(DType::Float32, {2, 3}, Fill::arange());
  if (reducer.dims != Dims::One) {
    list.add("no-dims", matrix.with("dim", Ints{}).with("keepdim", true), Tier::Quick);
    list.add_refusal("repeated-dim", matrix.with("dim", Ints{1, -1}));
  }
  list.add_refusal("dim-out-of-range", matrix.with("dim", 2));
  list.add_refusal("dim-of-0-d", along_rows(DType::Float32, {}, Fill::arange()).with("dim", -2));
  const Args empty = along_rows(DType::Float32, {3, 0}, Fill::arange()).with("dim", all_dims(reducer, {3, 0}));
  list.add("whole-empty", empty, Tier::Quick);
  list.cases.back().expect_error = !list.op.accepts(list.cases.back().args);
  if (reducer.cases) reducer.cases(list);
}

std::vector<Param> params_of(const Reducer& reducer) {
  Param dim{"dim", reducer.dims == Dims::One ? Kind::Int : Kind::Ints};
  if (reducer.dims != Dims::Required) dim.fallback = reducer.dims == Dims::ListOrEmpty ? Value(Ints{}) : Value(None{});
  std::vector<Param> params{{"input", Kind::Data}, dim, {"keepdim", Kind::Flag, false}};
  if (reducer.option) params.insert(params.begin() + reducer.option_place, *reducer.option);
  return params;
}

}  // namespace

Operator operator_of(const Reducer& reducer) {
  const auto shared = std::make_shared<const Reducer>(reducer);
  return {
      .name = reducer.name,
      .family = reducer.family,
      .params = params_of(reducer),
      .dtypes = reducer.dtypes,
      .torch = reducer.torch.empty() ? "torch." + reducer.name : reducer.torch,
      .abilities = reducer.abilities,
      .check = [shared](const Args& args) { return check(*shared, args); },
      .reference = [shared](const Args& args, auto& out) { reference(*shared, args, out); },
      .modes = reducer.modes,
      .routes = {{kKernelRoute, [shared](const Args& args, Plan& plan) { launch(*shared, args, plan); }}},
      .recipe = {.geometry = Recipe::Geometry::Rows,
                 .data = reducer.data,
                 .make = [shared](const Draw& draw) { return make(*shared, draw); }},
      .cases = [shared](CaseList& list) { add_cases(*shared, list); },
      .lacks_limit = reducer.lacks_limit,
  };
}

Args along_rows(DType dtype, Shape shape, Fill fill) {
  return {{"input", Tensor(dtype, std::move(shape), std::move(fill))}, {"dim", -1}};
}

}  // namespace opcheck
