#include "ops/shared/fold/fold.hpp"

namespace opcheck {
namespace {

k::Pieces cut(int64_t count, int64_t length) {
  constexpr int64_t kShortestCut = 4096;   // a shorter row is too little work for two blocks
  constexpr int64_t kEnoughPieces = 2048;  // to occupy the largest GPUs
  const int64_t most = std::max<int64_t>(kEnoughPieces / std::max<int64_t>(count, 1), 1);
  const int64_t per_row = std::min(length / kShortestCut + 1, most);
  return {rows_for(count * per_row, (length + per_row - 1) / per_row), per_row, length};
}

}  // namespace

Fold::Fold(Plan& plan, DeviceTensor input, int64_t count, int64_t length)
    : count(count), length(length), pieces(cut(count, length)), plan_(plan), input_(std::move(input)) {}

void Fold::launch_pieces(const DeviceTensor& out, const k::Formula& formula) const {
  const auto& kernels = formula.term == k::Term::Position ? k::reduction_find : k::reduction_fold;
  plan_.launch(kernels[input_.dtype], grid_for(pieces.rows), {out, input_, centre, scale, pieces, formula});
}

DeviceTensor Fold::partials(k::Formula formula) const {
  const DType dtype = formula.term == k::Term::Position ? DType::Int64 : accumulator_of(input_.dtype);
  DeviceTensor out = plan_.scratch(dtype, {count, pieces.per_row});
  formula.finish = k::Finish::Keep;
  launch_pieces(out, formula);
  return out;
}

void Fold::into(const DeviceTensor& out, const k::Formula& formula) const {
  if (pieces.per_row == 1) return launch_pieces(out, formula);
  const DeviceTensor parts = partials(formula);
  const k::Pieces whole{rows_for(count, pieces.per_row), 1, pieces.per_row};
  k::Formula joining = formula;
  joining.term = k::Term::Value;
  plan_.launch(k::reduction_fold[parts.dtype], grid_for(whole.rows), {out, parts, centre, scale, whole, joining});
}

DeviceTensor Fold::to_scratch(const k::Formula& formula) const {
  DeviceTensor out = plan_.scratch(accumulator_of(input_.dtype), {count});
  into(out, formula);
  return out;
}

}  // namespace opcheck
