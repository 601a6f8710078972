// Solvers and factorisations, which cuSOLVER, rocSOLVER and MAGMA do. adapters/linalg.py measures their residuals.
#include "ops/engine/operator.hpp"

namespace opcheck {
namespace {

constexpr int64_t kLargestOrder = 260;

/// The drawn length is the order, and the other sizes are the batch.
std::optional<Args> matrices(const Draw& draw, bool square) {
  const int64_t order = draw.length();
  const int64_t rows = square || order == 0 ? order : draw.pick_other("rows", {order, order + 3, order / 2 + 1});
  const bool leading = draw.dtype == DType::Float32;  // the others take the oracle several times as long
  if (draw.shape.empty() || order > kLargestOrder || draw.rows() * order * rows > (leading ? (1 << 18) + 4 : 1 << 14))
    return std::nullopt;
  Shape shape = draw.shape;
  shape.erase(shape.begin() + checked_dim(draw.dim, draw.rank()));
  shape.insert(shape.end(), {rows, order});
  return Args{{"input", draw.values_in(-1, 1, shape)}};
}

std::optional<Args> square(const Draw& draw) { return matrices(draw, true); }

std::optional<Args> system(const Draw& draw) {
  const std::optional<Args> args = square(draw);
  if (!args) return std::nullopt;
  Shape right = args->tensor("input").shape();
  right.back() = draw.pick_other("columns", {1, 2, 7});
  return count_of(right) > 1 << 19 ? std::nullopt : std::optional(args->with("other", draw.values_in(-1, 1, right)));
}

std::function<std::optional<Args>(const Draw&)> with_flag(const char* flag, bool is_square) {
  return [=](const Draw& draw) {
    const std::optional<Args> args = matrices(draw, is_square);
    if (!args) return args;
    // PyTorch has no gradient for the complete factors of a tall matrix, and they are large.
    const bool tall = args->tensor("input").size(-2) > draw.length();
    return std::optional(args->with(flag, !tall && draw.pick(flag, {false, true})));
  };
}

/// Libraries have other routines for one matrix than for a batch, and blocked ones past 512.
void add_single_matrices(CaseList& list) {
  for (const DType dtype : list.op.dtypes) {
    for (const int64_t order : {5, 32, 33, 129, 513}) {
      if (order > kLargestOrder && dtype != DType::Float32) continue;
      Args args{{"input", Tensor(dtype, {order, order}, Fill::uniform(-1, 1))}};
      if (list.op.name == "linalg_solve") args.set("other", Tensor(dtype, {order, 3}, Fill::uniform(-1, 1)));
      list.add(fmt::format("{}/single-{}", name_of(dtype), order), args, order == 33 ? Tier::Quick : Tier::Standard);
    }
  }
}

Operator linalg(const std::string& name, std::vector<Param> more,
                std::function<std::optional<Args>(const Draw&)> make) {
  more.insert(more.begin(), {"input", Kind::Data});
  return {.name = name,
          .family = "linalg",
          .since = 2,
          .params = std::move(more),
          .dtypes = {DType::Float32, DType::Float64, DType::Complex64, DType::Complex128},
          .torch = "adapters." + name,
          .abilities = {.gradient = true},
          .computation = Computation::Product,
          .deterministic = false,
          .recipe = {.geometry = Recipe::Geometry::Rows, .data = {}, .make = std::move(make)},
          .cases = add_single_matrices};
}

Operator svd() {
  Operator op = linalg("linalg_svd", {{"full_matrices", Kind::Flag, false}}, with_flag("full_matrices", false));
  // Some singular values of so many lie close together, and the gradient divides by their distance.
  op.lacks_limit = [](const Case& c) {
    return c.context.grad && part_of(c.dtype()) == DType::Float32 && c.elements() > 512;
  };
  return op;
}

const Registration kRegistration([] {
  return std::vector{linalg("linalg_solve", {{"other", Kind::Data}}, system),
                     linalg("linalg_inv", {}, square),
                     linalg("linalg_cholesky", {{"upper", Kind::Flag, false}}, with_flag("upper", true)),
                     linalg("linalg_eigh", {{"upper", Kind::Flag, false}}, with_flag("upper", true)),
                     linalg("linalg_qr", {{"complete", Kind::Flag, false}}, with_flag("complete", false)),
                     svd()};
});

}  // namespace
}  // namespace opcheck
