// clone, flip, roll, tril and triu: the output has the input's shape.
#include "ops/indexing/copying.hpp"
#include "ops/indexing/remap.hpp"

namespace opcheck::indexing {
namespace {

OutputSpecs like_input(const Args& args) { return {{args.tensor("input").dtype(), args.tensor("input").shape()}}; }

/// The drawn dimension, and each other one at a chance of one in three.
Ints drawn_dims(const Draw& draw) {
  Ints dims{draw.dim};
  for (int64_t d = 0; d < draw.rank(); ++d) {
    if (d != checked_dim(draw.dim, draw.rank()) && draw.between(fmt::format("dim{}", d), 0, 2) == 0) dims.push_back(d);
  }
  return dims;
}

void add_clone_cases(CaseList& list) {
  add_copy_layouts(list);
  Ints order{0, 1, 2, 3};
  while (std::next_permutation(order.begin(), order.end())) {
    const Layout layout = Layout::contiguous({5, 8, 3, 33}).permuted(order);
    for (const DType dtype : {DType::Float32, DType::Float16}) {
      list.add(fmt::format("{}/permuted-{}{}{}{}", name_of(dtype), order[0], order[1], order[2], order[3]),
               {{"input", Draw{dtype, layout.shape}.values().with_layout(layout.strides, 0)}});
    }
  }
  // Few elements whose offsets do not fit 32 bits.
  const Tensor sparse = Draw{DType::UInt8, {5, 67}}.values().with_layout({(int64_t{1} << 30) + 1, 1}, 0);
  list.add("offset-past-2e32", {{"input", sparse}}, Tier::Large);
}

Operator clone() {
  return copy_operator({
      .name = "clone",
      .params = {{"input", Kind::Data}},
      .abilities = {.complex = true},
      .check = like_input,
      .reference = copies_from("input", [](const Args&) { return [](int64_t index, Ints&) { return index; }; }),
      .routes = {{kKernelRoute,
                  [](const Args&, Plan& plan) { copy_on_device(plan, plan.output(), plan.input("input")); }}},
      .recipe = {.make =
                     [](const Draw& draw) {
                       return Args{{"input", draw.values()}};
                     }},
      .cases = add_clone_cases,
  });
}

/// Counted from the front. A 0-d tensor may name a dimension, but has none to flip.
Ints flipped_dims(const Args& args) {
  const int64_t rank = args.tensor("input").rank();
  Ints dims;
  for (const int64_t given : args.ints("dims")) {
    const int64_t dim = checked_dim(given, rank);
    require(std::count(dims.begin(), dims.end(), dim) == 0, "dims names dimension {} twice", dim);
    dims.push_back(dim);
  }
  return rank == 0 ? Ints{} : dims;
}

OutputSpecs check_flip(const Args& args) {
  flipped_dims(args);
  return like_input(args);
}

Origin flip_origin(const Args& args) {
  return [shape = args.tensor("input").shape(), dims = flipped_dims(args)](int64_t, Ints& at) {
    for (const int64_t d : dims) at[d] = shape[d] - 1 - at[d];
    return index_of(shape, at);
  };
}

void launch_flip(const Args& args, Plan& plan) {
  const DeviceTensor input = plan.input("input");
  AxisMaps maps = identity_maps(input.shape());
  for (const int64_t d : flipped_dims(args)) {
    maps[d].first = maps[d].size - 1;
    maps[d].direction = -1;
  }
  launch_remap(plan, input, maps, k::Edge::Constant);
}

void add_flip_cases(CaseList& list) {
  add_copy_layouts(list);
  for (const DType dtype : list.op.dtypes) {
    // Every subset, on an image with its channels last too, for which PyTorch has a path of its own.
    const Tensor images = Draw{dtype, {2, 3, 5, 18}}.values();
    for (int subset = 0; subset < 16; ++subset) {
      Ints dims;
      std::string name = fmt::format("{}/dims", name_of(dtype));
      for (int64_t d = 0; d < 4; ++d) {
        if ((subset >> d) % 2 == 0) continue;
        dims.push_back(d);
        name += fmt::format("-{}", d);
      }
      list.add(name, {{"input", images}, {"dims", dims}});
      list.add(name + "-channels-last", {{"input", images.with_layout({270, 1, 54, 3}, 0)}, {"dims", dims}});
    }
  }
  list.add_refusal("repeated-dim", {{"input", counting({2, 3})}, {"dims", Ints{0, -2}}});
  list.add_refusal("dim-out-of-range", {{"input", counting({2, 3})}, {"dims", Ints{2}}});
}

Operator flip() {
  return copy_operator({
      .name = "flip",
      .params = {{"input", Kind::Data}, {"dims", Kind::Ints}},
      .check = check_flip,
      .reference = copies_from("input", flip_origin),
      .routes = {{kKernelRoute, launch_flip}},
      .recipe = {.make =
                     [](const Draw& draw) {
                       return Args{{"input", draw.values()}, {"dims", drawn_dims(draw)}};
                     }},
      .cases = add_flip_cases,
  });
}

OutputSpecs check_roll(const Args& args) {
  const Tensor& input = args.tensor("input");
  const Ints& shifts = args.ints("shifts");
  const Ints& dims = args.ints("dims");
  require(shifts.size() == std::max<size_t>(dims.size(), 1),
          "shifts {} and dims {} should be equally long, or one shift and no dims", shifts, dims);
  for (const int64_t shift : shifts) {
    constexpr int64_t kLargest = int64_t{1} << 62;  // PyTorch's own subtraction overflows near the end of int64
    require_in_catalogue(shift >= -kLargest, "shift {} is below -2^62", shift);
  }
  if (input.count() > 0) {  // PyTorch returns an empty input before it looks at dims
    require(input.rank() > 0 || dims.empty(), "a 0-d input has no dimension to roll along");
    for (const int64_t dim : dims) checked_dim(dim, input.rank());
  }
  return like_input(args);
}

/// Without dims, the tensor rolls as one vector.
Origin roll_origin(const Args& args) {
  const auto back = [](int64_t at, int64_t shift, int64_t size) { return (at + size - shift % size) % size; };
  return [back, input = args.tensor("input"), shifts = args.ints("shifts"), dims = args.ints("dims")](int64_t index,
                                                                                                      Ints& at) {
    if (dims.empty()) return back(index, shifts[0], input.count());
    for (size_t i = 0; i < dims.size(); ++i) {
      int64_t& coordinate = at[dims[i] < 0 ? dims[i] + input.rank() : dims[i]];
      coordinate = back(coordinate, shifts[i], input.size(dims[i]));
    }
    return index_of(input.shape(), at);
  };
}

void launch_roll(const Args& args, Plan& plan) {
  const DeviceTensor input = plan.input("input");
  const Ints& shifts = args.ints("shifts");
  const Ints& dims = args.ints("dims");
  AxisMaps maps = identity_maps(dims.empty() ? Shape{input.count()} : input.shape());
  for (size_t i = 0; i < shifts.size() && input.count() > 0; ++i) {
    k::AxisMap& map = maps[dims.empty() ? 0 : checked_dim(dims[i], input.layout.rank())];
    map.first = (map.first - shifts[i] % map.size) % map.size;
  }
  launch_remap(plan, input, maps, k::Edge::Wrap);
}

Args make_roll(const Draw& draw) {
  const Tensor input = draw.values();
  const auto shift = [&](int64_t size, int64_t dim) {
    // Never a whole number of turns, which would only copy.
    const int64_t within = draw.between(fmt::format("shift{}", dim), 1, std::max<int64_t>(size - 1, 1));
    return within + size * draw.pick(fmt::format("turns{}", dim), {0, 0, -1, -1, 1, -2});
  };
  if (draw.rank() == 0 || draw.between("flat", 0, 4) == 0)
    return {{"input", input}, {"shifts", shift(input.count(), 0)}};
  const Ints dims = drawn_dims(draw);
  Ints shifts;
  for (const int64_t dim : dims) shifts.push_back(shift(input.size(dim), dim));
  return {{"input", input}, {"shifts", shifts}, {"dims", dims}};
}

void add_roll_cases(CaseList& list) {
  const auto call = [](Shape shape, Ints shifts, Ints dims) {
    return Args{{"input", counting(std::move(shape))}, {"shifts", std::move(shifts)}, {"dims", std::move(dims)}};
  };
  add_copy_layouts(list);
  for (const int64_t shift :
       Ints{0, 1, -1, 36, 37, -37, 38, -38, 10000, -10000, (int64_t{1} << 32) + 5, -(int64_t{1} << 40)}) {
    list.add(fmt::format("shift-{}{}", shift < 0 ? "minus-" : "", std::abs(shift)), call({3, 37, 5}, {shift}, {1}));
  }
  list.add("repeated-dim", call({7, 5}, {1, 2, 3}, {0, 1, -2}), Tier::Quick);
  list.add("shifted-window", call({2, 14, 14, 96}, {-3, -3}, {1, 2}));  // as in a Swin transformer
  list.add_layouts("flat", call({3, 5, 4, 7}, {11}, {}));
  list.add_refusal("no-shifts", call({5}, {}, {}));
  list.add_refusal("more-shifts-than-dims", call({5, 5}, {2, 1}, {0}));
  list.add_refusal("dim-out-of-range", call({5}, {1}, {2}));
  list.add_refusal("dim-of-0-d", call({}, {0}, {0}));
}

Operator roll() {
  return copy_operator({
      .name = "roll",
      .params = {{"input", Kind::Data}, {"shifts", Kind::Ints}, {"dims", Kind::Ints, Ints{}}},
      .check = check_roll,
      .reference = copies_from("input", roll_origin),
      .routes = {{kKernelRoute, launch_roll}},
      .recipe = {.make = make_roll},
      .cases = add_roll_cases,
  });
}

OutputSpecs check_triangle(const Args& args) {
  const Tensor& input = args.tensor("input");
  // PyTorch 1.x returns an empty vector as it is, which harms nobody.
  require_in_catalogue(input.shape() != Shape{0}, "input [0] has fewer than 2 dimensions");
  require(input.rank() >= 2, "input {} has fewer than 2 dimensions", input.shape());
  return like_input(args);
}

Origin triangle_origin(const Args& args, bool upper) {
  return [upper, diagonal = args.integer("diagonal")](int64_t index, const Ints& at) {
    const int64_t above = at.back() - at[at.size() - 2];
    return above == diagonal || (above > diagonal) == upper ? index : kConstant;
  };
}

void launch_triangle(const Args& args, Plan& plan, bool upper) {
  const Tensor& input = args.tensor("input");
  plan.launch(k::indexing_triangle, grid_for(input.count()),
              {plan.output(), plan.input("input"), input.count(), input.size(-2), input.size(-1),
               args.integer("diagonal"), upper});
}

std::optional<Args> make_triangle(const Draw& draw) {
  Shape shape = draw.shape;
  if (draw.rank() == 1 && draw.length() > 0) shape.insert(shape.begin(), 2);
  const Tensor input = draw.values(shape);
  if (input.rank() < 2 || input.count() == 0) return Args{{"input", input}};
  // In a long and thin matrix the main diagonal cuts only a corner, so most draws cut it anywhere.
  const int64_t anywhere = draw.between("anywhere", 1 - input.size(-2), input.size(-1) - 1);
  return Args{{"input", input}, {"diagonal", draw.between("main", 0, 2) == 0 ? 0 : anywhere}};
}

void add_triangle_cases(CaseList& list, bool upper) {
  add_copy_layouts(list);
  for (const int64_t diagonal : Ints{1, -1, 8, 9, 10, -6, -7, -8, (int64_t{1} << 32) + 1, -(int64_t{1} << 32) - 1}) {
    list.add(fmt::format("diagonal-{}{}", diagonal < 0 ? "minus-" : "", std::abs(diagonal)),
             {{"input", Draw{DType::Float32, {2, 7, 9}}.values()}, {"diagonal", diagonal}});
  }
  for (const DType dtype : floats()) {
    // A causal mask. Multiplying by 0 and 1, in place of choosing, would make it NaN.
    const Tensor mask(dtype, {129, 129}, Fill::constant(-std::numeric_limits<double>::infinity()));
    list.add(fmt::format("{}/causal-mask", name_of(dtype)), {{"input", mask}, {"diagonal", upper ? 1 : -1}});
  }
  for (const DType dtype : {DType::Float32, DType::Float16, DType::Bool}) {
    list.add(fmt::format("{}/1025x1025", name_of(dtype)), {{"input", Draw{dtype, {1025, 1025}}.values()}});
    list.add(fmt::format("{}/65537x2x3", name_of(dtype)), {{"input", Draw{dtype, {65537, 2, 3}}.values()}});
  }
  list.add("bool/65537x65537", {{"input", Draw{DType::Bool, {65537, 65537}}.values()}}, Tier::Large);
  list.add_refusal("vector", {{"input", counting({4})}});
}

Operator triangle(const char* name, bool upper) {
  return copy_operator({
      .name = name,
      .params = {{"input", Kind::Data}, {"diagonal", Kind::Int, 0}},
      .abilities = {.in_place = true, .out = true, .overruns_batched_out = true},
      .check = check_triangle,
      .reference = copies_from("input", [=](const Args& args) { return triangle_origin(args, upper); }),
      .routes = {{kKernelRoute, [=](const Args& args, Plan& plan) { launch_triangle(args, plan, upper); }}},
      .recipe = {.make = make_triangle},
      .cases = [=](CaseList& list) { add_triangle_cases(list, upper); },
  });
}

const Registration kRegistration([] {
  return std::vector{clone(), flip(), roll(), triangle("tril", false), triangle("triu", true)};
});

}  // namespace
}  // namespace opcheck::indexing
