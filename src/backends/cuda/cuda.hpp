// NVIDIA GPUs, through the CUDA runtime, NVRTC and the driver API, or else through the driver alone.
#pragma once

#include "backends/device.hpp"
#include "backends/gpu/compiler.hpp"

namespace opcheck::cuda {

/// An empty `runtime_path` searches the usual places.
std::unique_ptr<Runtime> make_runtime(const std::string& runtime_path);
/// Needs no GPU, no driver and no CUDA runtime. Throws Unavailable.
gpu::Compiler load_compiler(const std::string& runtime_path);

}  // namespace opcheck::cuda
