// Indexing with tensors, sampling on a grid, and bags of embeddings.
#include "ops/engine/operator.hpp"

namespace opcheck {
namespace {

constexpr int64_t kMostElements = 1 << 20;

struct Indexed {
  Tensors indices;
  Shape selected;
};

/// Of the first dimension or the first two, with negative and int32 indices, or by a mask.
std::optional<Indexed> drawn_indices(const Draw& draw, bool may_mask) {
  if (draw.shape.empty() || count_of(draw.shape) == 0 || count_of(draw.shape) > kMostElements) return std::nullopt;
  const int64_t dims = draw.rank() > 1 && draw.pick("two", {false, true}) ? 2 : 1;
  const Shape rest(draw.shape.begin() + dims, draw.shape.end());
  if (may_mask && draw.other == 0 && draw.pick("mask", {false, false, false, true}))
    return Indexed{{draw.mask({draw.shape.begin(), draw.shape.begin() + dims})}, rest};
  const int64_t count = draw.contended ? 67 : draw.pick_other("count", {1, 7, draw.shape[0] + 1});
  const DType dtype = draw.pick("index dtype", {DType::Int64, DType::Int64, DType::Int32});
  Indexed indexed{{}, {count}};
  for (int64_t d = 0; d < dims; ++d) {
    const int64_t size = draw.shape[d];
    indexed.indices.emplace_back(dtype, Shape{count}, Fill::integers(draw.contended ? size - 1 : -size, size));
  }
  indexed.selected.insert(indexed.selected.end(), rest.begin(), rest.end());
  return count_of(indexed.selected) > kMostElements ? std::nullopt : std::optional(indexed);
}

std::optional<Args> make_index(const Draw& draw) {
  const std::optional<Indexed> indexed = drawn_indices(draw, true);
  if (!indexed) return std::nullopt;
  return Args{{"input", draw.values()}, {"indices", indexed->indices}};
}

std::optional<Args> make_index_put(const Draw& draw) {
  const std::optional<Indexed> indexed = drawn_indices(draw, true);
  if (!indexed) return std::nullopt;
  // Without accumulation, an element that two indices name may get either value.
  const bool accumulate = draw.contended || draw.other != 0 || draw.pick("accumulate", {false, true});
  // All of them, one row for every index (pytorch/pytorch#93248), or one value.
  const Shape& all = indexed->selected;
  const Shape values(all.begin() + draw.pick<int64_t>("broadcast", {0, 0, all.empty() ? 0 : 1, std::ssize(all)}),
                     all.end());
  return Args{{"input", draw.values()},
              {"indices", indexed->indices},
              {"values", draw.values(values)},
              {"accumulate", accumulate}};
}

/// The drawn length is the image's width, and the other sizes make its channels.
std::optional<Args> make_grid_sample(const Draw& draw) {
  if (draw.shape.empty() || draw.length() == 0 || draw.length() > 1100 || count_of(draw.shape) > 1 << 15)
    return std::nullopt;
  const bool volume = draw.pick("volume", {false, false, false, true});
  const int64_t points = draw.pick_other("points", {1, 5, 33});
  if (points * draw.rows() > 1 << 15) return std::nullopt;
  // These coordinates lie within the image and past both edges, and every dtype holds them.
  std::vector<Scalar> places;
  for (int k = -19; k < 19; ++k) places.emplace_back(k / 16.0 + 1 / 64.0);
  const std::string mode = draw.pick("mode", {"bilinear", "nearest", volume ? "bilinear" : "bicubic"});
  return Args{
      {"input",
       draw.values(volume ? Shape{2, draw.rows(), 2, 3, draw.length()} : Shape{2, draw.rows(), 5, draw.length()})},
      {"grid", Tensor(draw.dtype, volume ? Shape{2, 2, 1, points, 3} : Shape{2, 3, points, 2}, Fill::choice(places))},
      {"mode", mode},
      {"padding_mode", std::string(draw.pick("padding_mode", {"zeros", "border", "reflection"}))},
      {"align_corners", draw.pick("align_corners", {false, true})}};
}

/// The drawn length is the embeddings' width, and the other sizes make the bags.
std::optional<Args> make_embedding_bag(const Draw& draw) {
  const int64_t bags = draw.rows();
  const int64_t each = draw.contended ? 67 : draw.pick_other("each", {1, 3, 8});
  if (draw.shape.empty() || count_of(draw.shape) == 0 || count_of(draw.shape) * each > 2 * kMostElements ||
      draw.length() > 1 << 15)
    return std::nullopt;
  const std::string mode = draw.pick("mode", {"mean", "sum", "sum", "max"});
  const bool flat = bags < 64 && draw.pick("offsets", {false, true});
  const Shape shape = flat ? Shape{bags * each} : Shape{bags, each};
  Args args{{"input", draw.indices(shape, 11)}, {"weight", draw.values({11, draw.length()})}, {"mode", mode}};
  if (mode == "sum" && draw.pick("per_sample_weights", {false, true}))
    args.set("per_sample_weights", draw.values(shape));
  if (draw.pick("padding_idx", {false, false, true})) args.set("padding_idx", 2);
  if (!flat) return args;
  std::vector<Scalar> offsets;  // every second bag is empty
  for (int64_t bag = 0; bag < bags; ++bag) offsets.emplace_back(bag / 2 * 2 * each);
  const bool with_end = draw.pick("include_last_offset", {false, true});
  if (with_end) offsets.emplace_back(bags * each);
  return args.set("offsets", Tensor::of(DType::Int64, {std::ssize(offsets)}, offsets))
      .set("include_last_offset", with_end);
}

const Registration kRegistration([] {
  using enum Recipe::Geometry;
  return std::vector<Operator>{
      {.name = "index",
       .family = "indexing",
       .since = 2,
       .params = {{"input", Kind::Data}, {"indices", Kind::DataList}},
       .dtypes = all_dtypes(),
       .torch = "torch.ops.aten.index.Tensor",
       .abilities = {.gradient = true, .complex = true},
       .recipe = {.geometry = Rows, .indexed = true, .make = make_index}},
      {.name = "index_put",
       .family = "indexing",
       .since = 2,
       .params = {{"input", Kind::Data},
                  {"indices", Kind::DataList},
                  {"values", Kind::Data},
                  {"accumulate", Kind::Flag, false}},
       .dtypes = all_dtypes(),
       .torch = "torch.index_put",
       .abilities = {.gradient = true, .in_place = true, .complex = true},
       .computation = Computation::AtomicSum,
       .deterministic = false,
       .recipe = {.geometry = Rows, .data = {Data::Exact}, .indexed = true, .make = make_index_put}},
      {.name = "grid_sample",
       .family = "layers",
       .since = 2,
       .params = {{"input", Kind::Data},
                  {"grid", Kind::Data},
                  {"mode", Kind::Text, "bilinear"},
                  {"padding_mode", Kind::Text, "zeros"},
                  {"align_corners", Kind::Flag, None()}},
       .dtypes = floats(),
       .torch = "F.grid_sample",
       .abilities = {.gradient = true},
       .recipe = {.geometry = Rows, .data = {}, .make = make_grid_sample},
       // The grid's gradient adds up all channels in the half type.
       .lacks_limit =
           [](const Case& c) {
             return c.context.grad && (is_half(c.dtype()) || c.context.autocast) &&
                    c.args.tensor("input").size(1) > 256;
           }},
      {.name = "embedding_bag",
       .family = "indexing",
       .since = 2,
       .params = {{"input", Kind::AnyIndex},
                  {"weight", Kind::Data},
                  {"offsets", Kind::AnyIndex, None()},
                  {"mode", Kind::Text, "mean"},
                  {"per_sample_weights", Kind::Data, None()},
                  {"include_last_offset", Kind::Flag, false},
                  {"padding_idx", Kind::Int, None()}},
       .dtypes = floats(),
       .torch = "F.embedding_bag",
       .abilities = {.gradient = true},
       .recipe = {.geometry = Rows, .data = {Data::Exact}, .indexed = true, .make = make_embedding_bag}}};
});

}  // namespace
}  // namespace opcheck
