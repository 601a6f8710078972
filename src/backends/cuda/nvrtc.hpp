// NVIDIA's run-time compiler.
#pragma once

#include "backends/gpu/compiler.hpp"
#include "backends/gpu/search.hpp"

namespace opcheck::cuda {

struct Nvrtc {
  gpu::Compiler compiler;
  std::string version;
};

/// `path` is the installation's libnvrtc, or empty. Throws Unavailable.
Nvrtc load_nvrtc(const gpu::Install& install, const std::string& path);

}  // namespace opcheck::cuda
