// What the poolings and interpolate share: geometry, and the images that they are tried on.
#pragma once

#include "ops/engine/operator.hpp"
#include "ops/window/window.cuh"

namespace opcheck::window {

/// Along the height, then along the width.
using Axes = std::array<k::WindowAxis, 2>;

/// An argument that is one number for both axes, or one for each.
std::array<int64_t, 2> checked_pair(const Args& args, std::string_view name);
/// Axes whose output sizes the argument `name` gives, each at least `least`.
Axes checked_resizing(const Args& args, std::string_view name, int64_t least);
/// The input's shape, with the output's height and width.
OutputSpecs output_of(const Args& args, const Axes& axes);

/// Calls `visit(index, plane, y, x)` for each output pixel in [begin, end). `plane` is where its input plane starts.
template <class Visit>
void for_each_pixel(const Axes& axes, int64_t begin, int64_t end, Visit visit) {
  const int64_t area = axes[0].output * axes[1].output;
  for (int64_t i = begin; i < end; ++i) {
    visit(i, i / area * (axes[0].input * axes[1].input), i % area / axes[1].output, i % axes[1].output);
  }
}

/// The drawn tensor as an image: [N, C, H, W], or [C, H, W] where `unbatched` allows it. 0-d stays as it is.
std::optional<Tensor> image_of(const Draw& draw, bool unbatched);
/// An output size for an input size: smaller, equal or larger, by a whole factor or not.
int64_t pick_size(const Draw& draw, std::string_view what, int64_t input);
/// What the operator's recipe makes of remainders and boundaries in each of the four dimensions.
void add_images(CaseList& list);

}  // namespace opcheck::window
