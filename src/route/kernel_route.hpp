// Our own kernels on a device.
#pragma once

#include "route/launcher.hpp"

namespace opcheck {

class KernelRoute final : public RouteRunner {
 public:
  /// `route` names one of the operator's routes.
  KernelRoute(Launcher& launcher, std::string route) : launcher_(launcher), route_(std::move(route)) {}

  Pulse& pulse() const override { return launcher_.pulse(); }
  bool is_library() const override { return route_ == kVendorRoute; }
  void require_memory(double bytes) override;
  Execution execute(const Operator& op, const Args& args, const OutputSpecs& specs, std::byte poison) override;

 private:
  Launcher& launcher_;
  std::string route_;
};

/// The lowest route: the case's operands go to the device and come back, and no kernel runs.
inline constexpr const char* kCopyRoute = "copy";
Verdict run_copy(const Case& c, Launcher& launcher);

}  // namespace opcheck
