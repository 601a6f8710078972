// NVIDIA's driver library, libcuda.
#pragma once

#include "backends/cuda/cuda_api.hpp"
#include "backends/gpu/gpu_device.hpp"

namespace opcheck::cuda {

/// "12.4" for 12040.
std::string version_text(int version);

class Driver {
 public:
  /// Throws Unavailable.
  explicit Driver(const std::string& path);

  const DriverApi& api() const { return api_; }
  const std::string& path() const { return library_.path(); }
  /// The newest CUDA that it supports, or 0 if it does not say.
  int version() const;
  /// Explains an error code, as gpu::Call wants it.
  std::function<std::string(int)> describe() const;
  /// Once the driver has been initialised.
  DeviceInfo device_info(int index) const;

 private:
  gpu::SharedLibrary library_;
  DriverApi api_;
};

/// A runtime that needs nothing but the driver, and takes its kernels from the built-in PTX.
std::unique_ptr<Runtime> make_driver_runtime(Driver driver);

}  // namespace opcheck::cuda

/// A function of `driver` as a gpu::Call.
#define OPCHECK_DRIVER_CALL(driver, name) OPCHECK_CALL((driver).api(), name, (driver).describe())
