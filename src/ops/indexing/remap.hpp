// The launch that flip, roll and pad share.
#pragma once

#include "ops/engine/plan.hpp"
#include "ops/indexing/remap.cuh"

namespace opcheck::indexing {

using AxisMaps = std::vector<k::AxisMap>;

/// Maps that change nothing, for an operator to adjust.
inline AxisMaps identity_maps(const Shape& shape) {
  AxisMaps maps;
  for (const int64_t size : shape) maps.push_back({size, size, 0, 1});
  return maps;
}

/// Writes the plan's output.
inline void launch_remap(Plan& plan, const DeviceTensor& source, const AxisMaps& maps, k::Edge edge,
                         const Scalar& constant = 0) {
  const DeviceTensor out = plan.output();

  k::RemapParams params{out, source, out.count(), constant.bits(out.dtype), edge, static_cast<int>(maps.size()), {}};
  std::copy(maps.begin(), maps.end(), params.axes);
  plan.launch(k::indexing_remap, grid_for(out.count()), params);
}

}  // namespace opcheck::indexing
