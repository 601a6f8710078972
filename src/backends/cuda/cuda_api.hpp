// The part of CUDA's ABI that opcheck uses, for CUDA 11 to 13. tests/abi checks it against the real headers.
#pragma once

#include <cstddef>

#include "backends/gpu/library.hpp"

namespace opcheck::cuda {

using DevicePointer = unsigned long long;

// clang-format off
#define OPCHECK_CUDART_SYMBOLS(X)                                       \
  X(cudaRuntimeGetVersion, true, int(int*))                             \
  X(cudaDriverGetVersion, true, int(int*))                              \
  X(cudaGetErrorName, true, const char*(int))                           \
  X(cudaGetErrorString, true, const char*(int))                         \
  X(cudaGetDeviceCount, true, int(int*))                                \
  X(cudaSetDevice, true, int(int))                                      \
  X(cudaMemGetInfo, true, int(size_t*, size_t*))                        \
  X(cudaMalloc, true, int(void**, size_t))                              \
  X(cudaFree, true, int(void*))                                         \
  X(cudaHostAlloc, true, int(void**, size_t, unsigned))                 \
  X(cudaFreeHost, true, int(void*))                                     \
  X(cudaMemcpy, true, int(void*, const void*, size_t, int))             \
  X(cudaMemcpyPeer, true, int(void*, int, const void*, int, size_t))    \
  X(cudaMemset, true, int(void*, int, size_t))                          \
  X(cudaDeviceSynchronize, true, int())

// The runtime can load NVRTC's output only from 12.8, so modules go through the driver, on the same primary context.
// Contexts and memory do so only where there is no runtime.
#define OPCHECK_CUDA_DRIVER_SYMBOLS(X)                                  \
  X(cuGetErrorName, true, int(int, const char**))                       \
  X(cuGetErrorString, true, int(int, const char**))                     \
  X(cuDriverGetVersion, true, int(int*))                                \
  X(cuInit, true, int(unsigned))                                        \
  X(cuDeviceGetCount, true, int(int*))                                  \
  X(cuDeviceGetAttribute, true, int(int*, int, int))                    \
  X(cuDeviceGetPCIBusId, true, int(char*, int, int))                    \
  X(cuDevicePrimaryCtxRetain, true, int(void**, int))                   \
  X(cuCtxSetCurrent, true, int(void*))                                  \
  X(cuCtxSynchronize, true, int())                                      \
  X(cuMemGetInfo_v2, true, int(size_t*, size_t*))                       \
  X(cuMemAlloc_v2, true, int(DevicePointer*, size_t))                   \
  X(cuMemFree_v2, true, int(DevicePointer))                             \
  X(cuMemHostAlloc, true, int(void**, size_t, unsigned))                \
  X(cuMemFreeHost, true, int(void*))                                    \
  X(cuMemcpyHtoD_v2, true, int(DevicePointer, const void*, size_t))     \
  X(cuMemcpyDtoH_v2, true, int(void*, DevicePointer, size_t))           \
  X(cuMemcpyPeer, true, int(DevicePointer, void*, DevicePointer, void*, size_t))\
  X(cuMemsetD8_v2, true, int(DevicePointer, unsigned char, size_t))     \
  X(cuDeviceGet, true, int(int*, int))                                  \
  X(cuDeviceGetName, true, int(char*, int, int))                        \
  X(cuDeviceTotalMem_v2, true, int(size_t*, int))                       \
  X(cuModuleLoadData, true, int(void**, const void*))                   \
  X(cuModuleGetFunction, true, int(void**, void*, const char*))         \
  X(cuLaunchKernel, true, int(void*, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, \
                              void*, void**, void**))

// The list of architectures came with NVRTC 11.2.
#define OPCHECK_NVRTC_SYMBOLS(X)                                        \
  X(nvrtcVersion, true, int(int*, int*))                                \
  X(nvrtcGetNumSupportedArchs, false, int(int*))                        \
  X(nvrtcGetSupportedArchs, false, int(int*))
// clang-format on

OPCHECK_API(RuntimeApi, OPCHECK_CUDART_SYMBOLS);
OPCHECK_API(DriverApi, OPCHECK_CUDA_DRIVER_SYMBOLS);
OPCHECK_API(NvrtcApi, OPCHECK_NVRTC_SYMBOLS);

// CUdevice_attribute. The structs of properties change between versions, and attributes do not.
inline constexpr int kAttributeWarpSize = 10;
inline constexpr int kAttributeMultiprocessors = 16;
inline constexpr int kAttributeIntegrated = 18;
inline constexpr int kAttributeMajor = 75;
inline constexpr int kAttributeMinor = 76;

inline constexpr int kErrorStubLibrary = 34;
inline constexpr int kErrorInsufficientDriver = 35;
inline constexpr int kErrorUnsupportedPtx = 222;
inline constexpr int kErrorSystemDriverMismatch = 803;
inline constexpr int kErrorCompatNotSupported = 804;

}  // namespace opcheck::cuda
