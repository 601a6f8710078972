#include "ops/engine/arrangement.hpp"

#include <numeric>

namespace opcheck {
namespace {

/// Strides for storage whose dimensions, outermost first, are `order`.
Ints strides_in_order(const Shape& shape, const Ints& order) {
  Ints strides(shape.size());
  int64_t stride = 1;
  for (size_t i = order.size(); i-- > 0;) {
    strides[order[i]] = stride;
    stride *= shape[order[i]];
  }
  return strides;
}

}  // namespace

std::string_view name_of(Arrangement arrangement) {
  constexpr std::array kNames{"transposed", "sliced", "stepped", "expanded", "channels-last", "offset", "broadcast"};
  return kNames.at(static_cast<size_t>(arrangement));
}

std::optional<Tensor> arranged(const Tensor& tensor, Arrangement arrangement) {
  if (tensor.count() == 0) return std::nullopt;
  Layout layout = Layout::contiguous(tensor.shape());
  Ints order(tensor.rank());
  std::iota(order.begin(), order.end(), 0);
  switch (arrangement) {
    case Arrangement::Transposed:
      std::reverse(order.begin(), order.end());
      layout.strides = strides_in_order(layout.shape, order);
      break;
    case Arrangement::Sliced: {
      Shape wider = layout.shape;
      for (int64_t& size : wider) size += 3;
      layout.strides = strides_in_order(wider, order);
      layout.offset = 2;
      break;
    }
    case Arrangement::Stepped:
      for (int64_t& stride : layout.strides) stride *= 2;
      break;
    case Arrangement::Expanded: {
      const auto first = std::find_if(layout.shape.begin(), layout.shape.end(), [](int64_t n) { return n > 1; });
      if (tensor.fill() == nullptr || first == layout.shape.end()) return std::nullopt;
      layout.strides[first - layout.shape.begin()] = 0;
      break;
    }
    case Arrangement::ChannelsLast:
      if (tensor.rank() < 3) return std::nullopt;
      std::rotate(order.begin() + 1, order.begin() + 2, order.end());
      layout.strides = strides_in_order(layout.shape, order);
      break;
    case Arrangement::Broadcast:
      if (tensor.fill() == nullptr) return std::nullopt;
      std::ranges::fill(layout.strides, 0);
      break;
    case Arrangement::Offset: return tensor.with_layout(layout.strides, 1);
  }
  if (layout.is_dense()) return std::nullopt;
  return tensor.with_layout(layout.strides, layout.offset);
}

}  // namespace opcheck
