// Operators as extensions register them: with one kernel for all of PyTorch's layers, and with one for the CPU.
#include <ATen/core/Tensor.h>
#include <ATen/ops/empty_like.h>
#include <torch/library.h>

namespace {

void halve_into(const at::Tensor& x, const at::Tensor& out) {
  for (int64_t i = 0; i < x.numel(); ++i) out.data_ptr<float>()[i] = x.data_ptr<float>()[i] / 2;
}

at::Tensor composed(const at::Tensor& x) { return x.exp().mul(x); }

at::Tensor short_of_one(const at::Tensor& x) {
  at::Tensor out = at::empty_like(x);
  for (int64_t i = 0; i + 1 < x.numel(); ++i) out.data_ptr<float>()[i] = 1;
  return out;
}

}  // namespace

TORCH_LIBRARY(native, library) {
  library.def("halve_into", &halve_into);
  library.def("composed", &composed);
  library.def("short_of_one(Tensor x) -> Tensor");
  library.impl("short_of_one", c10::kCPU, &short_of_one);
}
