#include "route/kernel_route.hpp"

#include <map>

#include "core/errors.hpp"
#include "route/buffer.hpp"

namespace opcheck {
namespace {

class DevicePlan final : public Plan {
 public:
  DevicePlan(Launcher& launcher, const Args& args, const OutputSpecs& specs, std::byte poison)
      : launcher_(launcher), specs_(specs), poison_(poison) {
    for (const auto& [name, tensor] : args.operands()) {
      const auto& buffer =
          buffers_.emplace_back(std::make_shared<GuardedBuffer>(launcher.device(), quote(name), tensor, poison));
      inputs_[name] = {buffer->data(), tensor.dtype(), tensor.layout()};
    }
  }

  DeviceTensor input(const std::string& name) override {
    const auto found = inputs_.find(name);
    return found == inputs_.end() ? DeviceTensor() : found->second;
  }

  DeviceTensor output() override {
    const OutputSpec& spec = specs_.at(outputs.size());
    return output(spec.dtype, spec.shape);
  }

  DeviceTensor output(DType dtype, const Shape& shape) override {
    DeviceTensor tensor = allocate("the output", dtype, shape);
    outputs.push_back({dtype, shape, [buffer = buffers_.back(), dtype](int64_t begin, int64_t count, std::byte* out) {
                         buffer->download(begin * size_of(dtype), count * size_of(dtype), out);
                       }});
    return tensor;
  }

  DeviceTensor scratch(DType dtype, const Shape& shape) override { return allocate("a scratch buffer", dtype, shape); }

  int64_t read_integer(const DeviceTensor& tensor, int64_t index) override {
    std::array<std::byte, 8> element{};
    const int64_t size = size_of(tensor.dtype);
    launcher_.device().download(element.data(),
                                static_cast<std::byte*>(tensor.base) + tensor.layout.locate(index) * size, size);
    return load_integer(tensor.dtype, element.data(), 0);
  }

  void multiply(const Gemm& gemm) override { launcher_.multiply(gemm); }

  std::optional<Verdict> damage() const {
    for (const auto& buffer : buffers_) {
      if (std::optional<Verdict> problem = buffer->damage()) return problem;
    }
    return std::nullopt;
  }

  Outputs outputs;
  bool launched = false;

 private:
  DeviceTensor allocate(const char* name, DType dtype, const Shape& shape) {
    if (!shape_is_valid(shape)) throw WrongResult(cat("the device gave ", name, " the shape ", shape));
    const int64_t bytes = count_of(shape) * size_of(dtype);
    buffers_.push_back(std::make_shared<GuardedBuffer>(launcher_.device(), name, bytes, poison_));
    return {buffers_.back()->data(), dtype, Layout::contiguous(shape)};
  }

  void launch_kernel(const k::KernelInfo& kernel, Grid grid, const void* params) override {
    launched = true;
    launcher_.launch(kernel, grid, params);
  }

  Launcher& launcher_;
  const OutputSpecs& specs_;
  std::byte poison_;
  std::vector<std::shared_ptr<GuardedBuffer>> buffers_;
  std::map<std::string, DeviceTensor> inputs_;
};

}  // namespace

void KernelRoute::require_memory(double bytes) {
  if (bytes < (64 << 20)) return;  // asking costs more than such a case
  if (const auto free = static_cast<double>(launcher_.device().free_memory()); bytes > free * 0.9) {
    throw Skipped(cat("needs ", size_text(bytes), " of device memory, and ", size_text(free), " is free"));
  }
}

Execution KernelRoute::execute(const Operator& op, const Args& args, const OutputSpecs& specs, std::byte poison) {
  const auto route = std::find_if(op.routes.begin(), op.routes.end(), [&](const Route& r) { return r.name == route_; });
  if (route == op.routes.end()) throw Unsupported(cat(op.name, " has no route ", quote(route_)));
  launcher_.pulse().enter(Phase::Device);
  DevicePlan plan(launcher_, args, specs, poison);
  std::optional<Verdict> problem;
  try {
    route->plan(args, plan);
    // A plan may find nothing to do. The device must still show that it runs kernels.
    if (!plan.launched) fill_on_device(plan, plan.scratch(DType::Int32, {0}), 0);
  } catch (const LaunchDropped& dropped) {
    problem = dropped.verdict();  // later kernels would read what this one did not write
  } catch (const WrongResult& wrong) {
    problem = Verdict::of(Status::Fail, "wrong-values", wrong.what());
  }
  if (std::optional<Verdict> damage = plan.damage()) problem = std::move(damage);
  launcher_.pulse().enter(Phase::Host);
  return {std::move(plan.outputs), std::move(problem)};
}

Verdict run_copy(const Case& c, Launcher& launcher) {
  return guarded([&] {
    launcher.pulse().enter(Phase::Device);
    Verdict verdict;
    const Args args = c.inputs();
    const OutputSpecs none;
    if (std::optional<Verdict> damage = DevicePlan(launcher, args, none, kPoison).damage()) verdict = *damage;
    verdict.exercised = true;
    return verdict;
  });
}

}  // namespace opcheck
