// The PTX that a packaged binary carries, for machines with no NVRTC. cmake/embed_ptx.cmake writes the table.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace opcheck::cuda {

struct PackedPtx {
  std::string_view name;  // as `opcheck compile --output` names the file
  std::string_view zstd;
};

/// A static object of this type gives the binary its table.
struct PtxRegistration {
  explicit PtxRegistration(std::span<const PackedPtx> table);
};

/// The NVRTC that makes it, and with that the oldest CUDA whose driver can load it.
inline constexpr int kPtxCudaVersion = 12000;

bool has_built_in_ptx();
/// One kernel file, for the newest target that `architecture` can run. Throws Unavailable if there is none.
std::string built_in_ptx(const std::string& module, const std::string& architecture);

}  // namespace opcheck::cuda
