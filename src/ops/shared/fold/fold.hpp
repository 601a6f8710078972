// Launching reductions. Scans and losses use this too.
#pragma once

#include "ops/engine/plan.hpp"
#include "ops/shared/fold/fold.cuh"

namespace opcheck {

/// Reduces `input`, seen as `count` rows of `length`. Few long rows take two launches: one for the pieces of each row,
/// and one that joins the pieces.
class Fold {
 public:
  Fold(Plan& plan, DeviceTensor input, int64_t count, int64_t length);

  /// One pass over the input.
  void into(const DeviceTensor& out, const k::Formula& formula) const;
  /// The same into scratch memory, as the centre or the scale of a later pass.
  DeviceTensor to_scratch(const k::Formula& formula) const;
  /// The first launch alone: [count, pieces.per_row] unfinished results.
  DeviceTensor partials(k::Formula formula) const;

  const int64_t count;
  const int64_t length;
  const k::Pieces pieces;
  DeviceTensor centre;
  DeviceTensor scale;

 private:
  void launch_pieces(const DeviceTensor& out, const k::Formula& formula) const;

  Plan& plan_;
  DeviceTensor input_;
};

}  // namespace opcheck
