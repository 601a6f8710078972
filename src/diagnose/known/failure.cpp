#include "diagnose/known/failure.hpp"

#include "support/text.hpp"

namespace opcheck::known {

bool Failure::is_gradient_of(const WrongOutput& output, std::string_view name, int place) const {
  if (is_backward_call()) return output.label == fmt::format("result[{}]", place);
  return output.label == fmt::format("{}.grad", name) || (name == "input" && output.label == "self.grad");
}

std::function<double(int64_t)> Failure::incoming(const Shape& shape) const {
  if (is_backward_call()) {
    const Tensor given = args.tensor(args.has("grad_out") ? "grad_out" : "grad_output");
    return [given](int64_t index) { return given.real(index); };
  }
  // The numbers of `seeded_gradient` in the Python package.
  const int64_t repeated = call.context.incoming == Arrangement::Broadcast                    ? kMaxElements
                           : call.context.incoming == Arrangement::Expanded && !shape.empty() ? shape.back()
                                                                                              : 1;
  return [repeated, seed = call.seed % (1U << 20U)](int64_t index) {
    constexpr uint64_t kModulus = uint64_t{1} << 31U;
    uint64_t mixed = (static_cast<uint64_t>(index - index % repeated) + seed) % kModulus * 1103515245 % kModulus;
    mixed = (mixed ^ (mixed >> 15U)) * 1664525 % kModulus;
    return static_cast<double>(mixed >> 29U) * 2 - 3;
  };
}

double largest_size(const Tensor& tensor) {
  double largest = 0;
  for (int64_t i = 0; i < tensor.count(); ++i) {
    if (const double size = std::abs(tensor.real(i)); std::isfinite(size)) largest = std::max(largest, size);
  }
  return largest;
}

}  // namespace opcheck::known
