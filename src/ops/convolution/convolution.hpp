// What the convolutions' checks, reference, plan and cases share.
#pragma once

#include "ops/engine/operator.hpp"
#include "ops/shared/product/engine.cuh"

namespace opcheck {

struct ConvolutionForm {
  int64_t dims;  // spatial
  bool transposed;
};

/// A checked call, widened to three spatial dimensions by leading ones of size 1.
struct Convolution {
  struct Dimension {
    int64_t input = 1;
    int64_t kernel = 1;
    int64_t output = 1;
    int64_t stride = 1;
    int64_t padding = 0;  // before the first element
    int64_t dilation = 1;
  };

  /// Throws Refusal.
  Convolution(const ConvolutionForm& form, const Args& args);

  bool transposed;
  int64_t groups;
  int64_t channels = 0;  // of the input, in one group
  int64_t taps = 1;
  std::array<Dimension, 3> dimensions;
  Shape out;
  /// One product for each group of each image: output channels by output positions.
  k::ProductSize size{};
};

std::optional<Args> make_convolution(const ConvolutionForm& form, const Draw& draw);
void add_convolution_cases(const ConvolutionForm& form, CaseList& list);

}  // namespace opcheck
