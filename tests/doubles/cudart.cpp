// A double of libcudart, written against CUDA's real header.
#pragma GCC visibility push(default)
#include <cuda_runtime_api.h>
#pragma GCC visibility pop

#include "fake_gpu.hpp"

namespace {

cudaError_t cuda(int error) { return static_cast<cudaError_t>(error); }

[[gnu::constructor]] void read_scenario() { fake::configure(reinterpret_cast<void*>(&read_scenario)); }

}  // namespace

const char* cudaGetErrorName(cudaError_t error) {
  switch (error) {
    case cudaErrorInvalidValue: return "cudaErrorInvalidValue";
    case cudaErrorInsufficientDriver: return "cudaErrorInsufficientDriver";
    case cudaErrorNoDevice: return "cudaErrorNoDevice";
    default: return "cudaErrorUnknown";
  }
}

const char* cudaGetErrorString(cudaError_t error) { return cudaGetErrorName(error); }

cudaError_t cudaRuntimeGetVersion(int* version) {
  *version = static_cast<int>(fake::number("version"));
  return cudaSuccess;
}

cudaError_t cudaDriverGetVersion(int* version) {
  *version = static_cast<int>(fake::number("driver_version"));
  return cudaSuccess;
}

/// Like the real one, it leaves the count unwritten when it fails.
cudaError_t cudaGetDeviceCount(int* count) {
  if (fake::number("init_error") != 0) return cuda(static_cast<int>(fake::number("init_error")));
  if (fake::number("driver_version") / 1000 < fake::number("version") / 1000) return cudaErrorInsufficientDriver;
  if (fake::device_count() == 0) return cudaErrorNoDevice;
  *count = fake::device_count();
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int device) { return cuda(fake::set_device(device)); }
cudaError_t cudaMemGetInfo(size_t* free, size_t* total) { return cuda(fake::memory_info(free, total)); }
cudaError_t cudaMalloc(void** out, size_t size) { return cuda(fake::allocate(out, size)); }
cudaError_t cudaFree(void* memory) { return cuda(fake::release(memory)); }
cudaError_t cudaHostAlloc(void** out, size_t size, unsigned flags) {
  return cuda(fake::allocate_pinned(out, size, flags));
}
cudaError_t cudaFreeHost(void* memory) { return cuda(fake::release_pinned(memory)); }
cudaError_t cudaMemset(void* target, int value, size_t size) { return cuda(fake::set(target, value, size)); }
cudaError_t cudaDeviceSynchronize() { return cuda(fake::synchronize()); }

cudaError_t cudaMemcpy(void* target, const void* source, size_t size, cudaMemcpyKind kind) {
  if (kind != cudaMemcpyHostToDevice && kind != cudaMemcpyDeviceToHost) return cudaErrorInvalidMemcpyDirection;
  return cuda(fake::copy(target, source, size, kind == cudaMemcpyHostToDevice));
}

cudaError_t cudaMemcpyPeer(void* target, int target_device, const void* source, int source_device, size_t size) {
  return cuda(fake::copy_peer(target, target_device, source, source_device, size));
}
