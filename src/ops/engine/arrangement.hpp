// The ways, other than contiguous, in which an operand can lie in memory.
#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "tensor/tensor.hpp"

namespace opcheck {

enum class Arrangement {
  Transposed,    // the dimensions in reverse order
  Sliced,        // rows cut from a wider tensor, with gaps between them
  Stepped,       // every second element
  Expanded,      // stride 0
  ChannelsLast,  // dimension 1 innermost
  Offset,        // contiguous, but starting one element into its storage: misaligned for vector loads
  Broadcast,     // every stride 0, as the gradient of a sum has it. Only an incoming gradient is given this one
};

inline constexpr std::array kArrangements{Arrangement::Transposed, Arrangement::Sliced,       Arrangement::Stepped,
                                          Arrangement::Expanded,   Arrangement::ChannelsLast, Arrangement::Offset};

std::string_view name_of(Arrangement arrangement);
/// Nothing where the arrangement would not differ from a contiguous one, or would change given data.
std::optional<Tensor> arranged(const Tensor& tensor, Arrangement arrangement);

}  // namespace opcheck
