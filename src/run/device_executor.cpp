#include <unistd.h>

#include "backends/cuda/cuda.hpp"
#include "backends/emu/emulator.hpp"
#include "backends/rocm/rocm.hpp"
#include "core/errors.hpp"
#include "ops/engine/move.cuh"
#include "probes/probe.hpp"
#include "route/kernel_route.hpp"
#include "run/executor.hpp"

namespace opcheck {
namespace {

std::unique_ptr<Runtime> make_runtime(const WorkerConfig& config) {
  switch (config.device.backend) {
    case Backend::Rocm: return rocm::make_runtime(config.runtime_path);
    case Backend::Cuda: return cuda::make_runtime(config.runtime_path);
    default: return emu::make_runtime(config.device.wave_size, emu::parse_fault(config.inject));
  }
}

class DeviceExecutor final : public Executor {
 public:
  DeviceExecutor(const WorkerConfig& config, Pulse& pulse)
      : spec_(config.device), no_vendor_route_(config.no_vendor_route), pulse_(pulse), runtime_(make_runtime(config)) {}

  void load(WorkerFacts& facts) override {
    runtime_->start(facts.runtime);
    count_ = static_cast<int>(facts.runtime.devices.size());
  }

  void open() override {
    if (spec_.index >= count_) {
      throw Unavailable(cat("there is no device ", spec_.index, ": the runtime sees ", count_, ", numbered from 0"));
    }
    device_ = runtime_->open(spec_.index);
    // A compiler that cannot build for this GPU makes the device unusable, and not every case wrong.
    pulse_.enter(Phase::Compiling);
    device_->prepare(k::fill_elements);
    pulse_.enter(Phase::Starting);
    launcher_.emplace(*device_, pulse_);
  }

  protocol::Done run(const Task& task) override {
    Verdict verdict;
    if (!task.test) {
      verdict = run_probe(task.probe, *launcher_, *runtime_);
    } else if (task.route == kVendorRoute && !no_vendor_route_.empty()) {
      verdict = Verdict::of(Status::Unsupported, "", no_vendor_route_);
    } else if (task.route == kCopyRoute) {
      verdict = run_copy(*task.test, *launcher_);
    } else {
      KernelRoute route(*launcher_, task.route);
      verdict = run_case(*task.test, route);
    }
    // After an error a CUDA context stays broken, and would fail every later case.
    const bool spent = verdict.status == Status::Error;
    return {std::move(verdict), spent};
  }

  int process() const override { return getpid(); }

 private:
  DeviceSpec spec_;
  std::string no_vendor_route_;
  Pulse& pulse_;
  std::unique_ptr<Runtime> runtime_;
  int count_ = 0;
  std::unique_ptr<Device> device_;
  std::optional<Launcher> launcher_;
};

}  // namespace

std::unique_ptr<Executor> make_device_executor(const WorkerConfig& config, Pulse& pulse) {
  return std::make_unique<DeviceExecutor>(config, pulse);
}

}  // namespace opcheck
