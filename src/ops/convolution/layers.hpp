// The shapes of the convolutions' built-in cases.
#pragma once

#include <span>

#include "ops/convolution/convolution.hpp"
#include "ops/shared/product/factors.hpp"

namespace opcheck {

/// A convolution as a model would declare it. Sizes that are one value followed by zeros apply to every dimension.
struct Layer {
  using Sizes = std::array<int64_t, 3>;
  enum class Bias { With, Without };

  const char* name;
  int64_t images;
  int64_t channels;
  Sizes image;
  int64_t filters;  // output channels
  Sizes kernel;
  Sizes stride = {1};
  Sizes padding = {0};
  Sizes dilation = {1};
  int64_t groups = 1;
  Sizes output_padding = {0};
  Bias bias = Bias::With;
  Types types = Types::Models;
  Tier tier = Tier::Standard;
  const char* link = "";
};

/// The operator's own shapes: real models', public reports', and those that need its number of dimensions.
std::span<const Layer> layers_of(const ConvolutionForm& form);

}  // namespace opcheck
