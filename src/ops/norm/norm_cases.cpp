// The built-in cases of the four normalisations.
#include <numeric>

#include "ops/engine/arrangement.hpp"
#include "ops/norm/norm.hpp"

namespace opcheck::norm {
namespace {

constexpr int64_t kLongestGroup = 1 << 19;  // the worst-case limit of a longer one says little

/// A call with every parameter. `split` says how elements are grouped: it is the number of normalised dimensions, the
/// number of groups, or whether batch_norm is training.
Args call(Norm norm, DType dtype, const Shape& shape, int64_t split, Fill fill = Fill::uniform(-3, 5)) {
  Args args{{"input", Tensor(dtype, shape, std::move(fill))}};
  Shape parameters{shape.size() > 1 ? shape[1] : 0};
  if (norm == Norm::Group) {
    args.set("num_groups", split);
  } else if (norm == Norm::Batch) {
    args.set("running_mean", Tensor(dtype, parameters, Fill::uniform(-1, 2)));
    args.set("running_var", Tensor(dtype, parameters, Fill::uniform(0.25, 4)));
    args.set("training", split != 0);
  } else {
    parameters.assign(shape.end() - split, shape.end());
    args.set("normalized_shape", parameters);
  }
  args.set("weight", Tensor(dtype, parameters, Fill::uniform(0.5, 2)));
  if (norm != Norm::Rms) args.set("bias", Tensor(dtype, parameters, Fill::uniform(-1, 1)));
  return args.set("eps", 1e-5);
}

/// The drawn shape as the operator takes it, and its `split`.
std::pair<Shape, int64_t> arrange(Norm norm, const Draw& draw) {
  Shape shape = draw.shape;
  if (shape.empty()) return {shape, norm == Norm::Group ? 1 : 0};
  if (norm == Norm::Layer || norm == Norm::Rms) return {shape, draw.dim < 0 ? -draw.dim : draw.rank() - draw.dim};
  if (draw.rank() == 1) shape = norm == Norm::Batch ? Shape{shape[0], 1} : Shape{1, 1, shape[0]};
  // Libraries have other kernels for an input without spatial dimensions.
  const bool rows_are_channels =
      draw.rank() == 2 && draw.dim != 0 && (draw.data == Data::Exact || draw.pick("rows are channels", {true, false}));
  if (rows_are_channels) shape.insert(shape.begin(), 1);
  if (norm == Norm::Group) {
    const int64_t any = draw.pick<int64_t>("groups", {1, 2, 3, 32, 60});
    return {shape, std::max<int64_t>(rows_are_channels ? shape[1] : std::gcd(shape[1], any), 1)};
  }
  const int64_t length = Axis(shape, 1).rows();
  const bool can_train = length != 1 && length <= kLongestGroup && count_of(shape) <= 1 << 23;
  return {shape, can_train && (draw.data != Data::Ordinary || draw.pick("training", {true, true, false}))};
}

/// Welford's update is exact on no data, so these stand in for exact sums: zeros with about three spikes in a group,
/// one of them last in the first group. Losing a spike changes the variance by a third.
Fill spikes(const Groups& groups) {
  std::vector<Scalar> period(groups.length() / 3 | 1, 0);
  period[(groups.start(0, groups.pieces - 1) + groups.run - 1) % period.size()] = 3;
  return Fill::cycle(std::move(period));
}

std::optional<Args> make(Norm norm, const Draw& draw) {
  const auto [shape, split] = arrange(norm, draw);
  Args args = call(norm, draw.dtype, shape, split);
  args.set("input", draw.values_in(-3, 5, shape));
  if (shape.empty()) return args;

  const Groups groups(norm, args);
  const bool running = norm == Norm::Batch && split == 0;
  if (norm == Norm::Group && count_of(shape) == split) return std::nullopt;
  if (groups.length() > kLongestGroup && !running) return std::nullopt;
  if (draw.data == Data::Exact) {
    if (running || groups.length() < 32 || groups.length() > 70000 || count_of(shape) > 1 << 18) return std::nullopt;
    args.set("input", Tensor(draw.dtype, shape, spikes(groups)));
  } else if (draw.data == Data::Huge && draw.dtype != DType::Float16) {
    const double end = draw.dtype == DType::Float64 ? 0x1p480 : 0x1p40;  // sums of squares must still fit
    args.set("input", Tensor(draw.dtype, shape, Fill::uniform(-end, end)));
  }

  // A few values lie close together by chance. A large eps keeps that from being a test of cancellation.
  const bool few = groups.length() < 8 && norm != Norm::Rms && draw.data == Data::Ordinary;
  args.set("eps", few ? 0.25 : draw.pick("eps", {1e-5, 1e-5, 1e-6, 1e-3, 0.5}));
  if (norm == Norm::Rms && draw.between("default eps", 0, 5) == 0) args.set("eps", None{});
  const bool all_operands = draw.rank() == 4 && draw.planner == nullptr;  // the layout triggers must reach each
  const auto drop = [&](const char* name) {
    return !all_operands && (draw.planner != nullptr ? draw.pick(name, {false, true}) : draw.between(name, 0, 3) == 0);
  };
  if (drop("weight")) args.set("weight", None{});
  if (norm != Norm::Rms && (drop("bias") || draw.data == Data::Tiny)) args.set("bias", None{});
  if (norm == Norm::Batch && !running && drop("running")) args.set("running_mean", None{}).set("running_var", None{});
  return args;
}

struct Layer {
  Shape shape;
  int64_t split;
};

std::string name_of_layer(Norm norm, const Layer& layer) {
  if (norm == Norm::Batch) return shape_name(layer.shape) + (layer.split != 0 ? "-training" : "-running");
  return fmt::format("{}{}{}", shape_name(layer.shape), norm == Norm::Group ? "-groups" : "-last", layer.split);
}

std::vector<Layer> training_and_running(const std::vector<Shape>& shapes) {
  std::vector<Layer> layers;
  for (const Shape& shape : shapes) layers.insert(layers.end(), {{shape, 1}, {shape, 0}});
  return layers;
}

/// Layers of transformers, diffusion models and residual networks, with small batches.
std::vector<Layer> model_layers(Norm norm) {
  if (norm == Norm::Batch) {
    return training_and_running(
        {{4, 64, 14, 14}, {2, 256, 7, 7}, {32, 768}, {4, 2048, 1, 1}, {2, 3, 57, 57}, {2, 19, 3, 5, 7}, {3, 40, 101}});
  }
  if (norm == Norm::Group) {
    return {{{2, 320, 8, 8}, 32},  {{1, 128, 33, 33}, 32}, {{2, 1280, 2, 2}, 32}, {{3, 64, 1, 1}, 4},
            {{2, 24, 3, 5, 7}, 8}, {{1, 16, 1500}, 16},    {{2, 96, 7, 7}, 1},    {{2, 66, 5, 9}, 6}};
  }
  return {{{2, 17, 768}, 1}, {{9, 1024}, 1},  {{1, 1, 4096}, 1},  {{2, 7, 4096}, 1},  {{3, 5120}, 1},
          {{2, 8192}, 1},    {{3, 12288}, 1}, {{2, 7, 7, 96}, 1}, {{2, 64, 7, 7}, 3}, {{2, 5, 32, 128}, 1}};
}

/// More than 65,535 in each dimension in turn.
std::vector<Layer> boundary_layers(Norm norm) {
  if (norm == Norm::Batch) return training_and_running({{65537, 2}, {65537, 2, 1, 2}, {2, 65537}, {2, 2, 65537}});
  if (norm == Norm::Group) return {{{65537, 4}, 2}, {{65537, 2, 1, 2}, 1}, {{1, 65537, 3}, 65537}, {{1, 2, 65537}, 2}};
  return {{{65537, 4}, 1}, {{257, 257, 4}, 1}};
}

void add_shapes(CaseList& list, Norm norm) {
  const auto add = [&](DType dtype, const Layer& layer, Tier tier) {
    Args args = call(norm, dtype, layer.shape, layer.split);
    if (Groups(norm, args).length() < 8) args.set("eps", 0.25);
    list.add_formats(name_of_layer(norm, layer), args, tier);
  };
  for (const DType dtype : floats()) {
    for (const Layer& layer : model_layers(norm)) add(dtype, layer, Tier::Standard);
    // Lengths that vector loads divide, which the shared layouts lack.
    const bool trailing = norm == Norm::Layer || norm == Norm::Rms;
    list.add_layouts(fmt::format("{}/aligned", name_of(dtype)),
                     call(norm, dtype, trailing ? Shape{5, 768} : Shape{2, 16, 4, 8}, norm == Norm::Group ? 4 : 1));
    if (norm == Norm::Batch)
      list.add_layouts(fmt::format("{}/running", name_of(dtype)), call(norm, dtype, {2, 9, 4, 5}, 0));
  }
  for (const DType dtype : {DType::Float32, DType::Float16}) {
    for (const Layer& layer : boundary_layers(norm)) add(dtype, layer, Tier::Standard);
  }
  if (norm == Norm::Group || norm == Norm::Batch) {
    for (const int64_t batch : {8193, 16385}) {  // past 2^31 and 2^32 elements
      add(DType::Float16, {{batch, 256, 32, 32}, norm == Norm::Group ? 32 : 0}, Tier::Large);
    }
    if (norm == Norm::Batch) add(DType::Float16, {{257, 32768, 16, 16}, 1}, Tier::Large);
    return;
  }
  const auto link = [=](const char* issue) {
    return norm == Norm::Layer ? fmt::format("https://github.com/pytorch/pytorch/issues/{}", issue) : "";
  };
  list.add("many-odd-rows", call(norm, DType::Float32, {(1 << 23) + 1025, 3}, 1), Tier::Large, link("184826"));
  list.add("offset-overflow", call(norm, DType::BFloat16, {(1 << 22) + 1, 1024}, 1), Tier::Large, link("181555"));
}

void add_data(CaseList& list, Norm norm, DType dtype) {
  // Four groups of `length`.
  const auto groups_of = [=](int64_t length, Fill fill) {
    if (norm == Norm::Batch) return call(norm, dtype, {2, 4, 2, length / 4}, 1, std::move(fill));
    if (norm == Norm::Group) return call(norm, dtype, {2, 4, 2, length / 4}, 2, std::move(fill));
    return call(norm, dtype, {4, length}, 1, std::move(fill));
  };
  list.add_formats("constant", groups_of(68, Fill::constant(1.3)));
  list.add_formats("zeros", groups_of(68, Fill::constant(0)));
  list.add_formats("spread-near-eps", groups_of(68, Fill::normal(0, 0.003)));
  list.add_formats("squares-past-float16", groups_of(772, Fill::choice({300, -700, 0.5, -1, 2, 0.25, -3, 1})));
  // An accumulator of a half type stops growing long before the end.
  list.add_formats("long-sum", groups_of(16388, Fill::uniform(0.5, 1.5)));
  const Args negative = groups_of(68, Fill::uniform(-3, 5));
  list.add_formats("signed-weights", negative.with("weight", Tensor(dtype, negative.tensor("weight").shape(),
                                                                    Fill::cycle({-1.5, 0, 2}))));
  if (norm == Norm::Batch) {
    const Args running = call(norm, dtype, {3, 9, 5, 7}, 0);
    list.add_formats("running-variance-near-eps",
                     running.with("running_var", Tensor(dtype, {9}, Fill::cycle({0, 1e-5, 1e-3}))));
    // Few values, so that the unbiased variance is far from the biased one.
    for (const double momentum : {0.0, 0.01, 0.7, 1.0}) {
      list.add_formats(fmt::format("momentum-{}", momentum),
                       call(norm, dtype, {2, 9, 2, 2}, 1).with("momentum", momentum));
    }
    list.add_formats("running-special", running.with("input", Draw{dtype, {3, 9, 5, 7}, -1, Data::Special}.values()));
  }
  if (norm == Norm::Rms || is_half(dtype)) return;
  // mean^2 * u is about the variance, so mean(x^2) - mean(x)^2 keeps no digit.
  const bool wide = dtype == DType::Float64;
  for (const int64_t length : {16, wide ? 4100 : 64}) {
    list.add_formats(fmt::format("large-mean-{}", length), groups_of(length, Fill::normal(wide ? 1e8 : 4096, 1)));
  }
}

void add_refusals(CaseList& list, Norm norm) {
  const auto ones = [](Shape shape) { return Tensor(DType::Float32, std::move(shape), Fill::constant(1)); };
  const Args valid = call(norm, DType::Float32, {2, 6, 3}, norm == Norm::Batch ? 0 : 2);
  list.add_refusal("weight-size", valid.with("weight", ones({5})));
  if (norm != Norm::Rms) list.add_refusal("bias-size", valid.with("bias", ones({5})));
  list.add_refusal("vector-input", valid.with("input", ones({6})));
  if (norm == Norm::Group) {
    list.add_refusal("groups-do-not-divide", valid.with("num_groups", 4));
    list.add_refusal("negative-groups", valid.with("num_groups", -2));
  } else if (norm == Norm::Batch) {
    list.add_refusal("running-mean-size", valid.with("running_mean", ones({5})));
    list.add_refusal("no-running-statistics", valid.with("running_mean", None{}).with("running_var", None{}));
    list.add_refusal("one-value-in-training", call(norm, DType::Float32, {1, 6}, 1));
  } else {
    list.add_refusal("other-shape", valid.with("input", ones({2, 3, 6})));
    list.add_refusal("no-dimensions", {{"input", ones({2, 3})}, {"normalized_shape", Ints{}}});
  }
}

}  // namespace

Recipe recipe_of(Norm norm) {
  return {.geometry = Recipe::Geometry::Rows,
          .data = {Data::Exact, Data::Special, Data::Tiny, Data::Huge, Data::Offset},
          .make = [=](const Draw& draw) { return make(norm, draw); }};
}

void add_cases(CaseList& list, Norm norm) {
  add_refusals(list, norm);
  add_shapes(list, norm);
  for (const DType dtype : floats()) add_data(list, norm, dtype);
}

}  // namespace opcheck::norm
