// Launches that must prove that they ran.
#pragma once

#include "backends/device.hpp"
#include "route/route.hpp"

namespace opcheck {

/// A launch reported success, but not every block ran.
struct LaunchDropped : std::runtime_error {
  using std::runtime_error::runtime_error;
  Verdict verdict() const;
};

class Launcher {
 public:
  Launcher(Device& device, Pulse& pulse);

  Device& device() const { return device_; }
  Pulse& pulse() const { return pulse_; }
  /// Compiles the kernel if need be, runs it and waits. Throws LaunchDropped.
  void launch(const k::KernelInfo& kernel, Grid grid, const void* params);

  void multiply(const Gemm& gemm);

 private:
  Device& device_;
  Pulse& pulse_;
  Allocation slots_;
  DTypes multiplied_;
  uint32_t ticket_ = 0;  // new for each launch, so that the slots need no clearing
};

}  // namespace opcheck
