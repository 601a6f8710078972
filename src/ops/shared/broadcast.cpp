#include "ops/shared/broadcast.hpp"

namespace opcheck {

template <class T>
std::vector<T> broadcast_range(const Tensor& tensor, const Shape& shape, int64_t begin, int64_t end) {
  std::vector<T> values(end - begin);
  // Along the last dimension of this layout, a run either repeats one element or takes consecutive ones.
  const Layout source = broadcast_places(tensor.shape(), shape);
  const bool repeats = source.strides.back() == 0;
  for (int64_t i = begin; i < end;) {
    const int64_t run = std::min(end - i, source.shape.back() - i % source.shape.back());
    T* out = values.data() + (i - begin);
    tensor.widen(source.locate(i), repeats ? 1 : run, out);
    if (repeats) std::fill_n(out + 1, run - 1, *out);
    i += run;
  }
  return values;
}
template std::vector<double> broadcast_range(const Tensor&, const Shape&, int64_t, int64_t);
template std::vector<int64_t> broadcast_range(const Tensor&, const Shape&, int64_t, int64_t);

}  // namespace opcheck
