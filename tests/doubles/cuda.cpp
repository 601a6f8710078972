// A double of the driver library libcuda, written against its real header.
#pragma GCC visibility push(default)
#include <cuda.h>
#pragma GCC visibility pop

#include <array>
#include <cstdio>
#include <cstdlib>

#include "fake_gpu.hpp"

namespace {

bool initialised = false;
std::array<char, 64> contexts;  // their addresses are the handles

[[gnu::constructor]] void read_scenario() { fake::configure(reinterpret_cast<void*>(&read_scenario)); }

/// Unlike the runtime's calls, the driver's make no context by themselves.
template <class Work>
CUresult in_context(Work work) {
  return fake::has_context() ? static_cast<CUresult>(work()) : CUDA_ERROR_INVALID_CONTEXT;
}

int device_of(CUcontext context) { return static_cast<int>(reinterpret_cast<char*>(context) - contexts.data()); }
void* on_host(CUdeviceptr memory) { return reinterpret_cast<void*>(memory); }

}  // namespace

CUresult cuGetErrorName(CUresult error, const char** name) {
  *name = error == CUDA_ERROR_UNSUPPORTED_PTX_VERSION ? "CUDA_ERROR_UNSUPPORTED_PTX_VERSION" : nullptr;
  return *name != nullptr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGetErrorString(CUresult error, const char** text) { return cuGetErrorName(error, text); }

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  *device = ordinal + 100;  // a handle, which only happens to be the ordinal in today's drivers
  return fake::is_device(ordinal) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceGetName(char* name, int size, CUdevice device) {
  std::snprintf(name, size, "%s", fake::text("name", "", device - 100));
  return fake::is_device(device - 100) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceTotalMem(size_t* bytes, CUdevice device) {
  *bytes = fake::number("memory");
  return fake::is_device(device - 100) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  return in_context([&] { return fake::load_module(reinterpret_cast<void**>(module), image); });
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  return in_context([&] { return fake::get_function(reinterpret_cast<void**>(function), module, name); });
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                        unsigned block_y, unsigned block_z, unsigned shared, CUstream stream, void** arguments,
                        void** extra) {
  if (shared != 0 || stream != nullptr) return CUDA_ERROR_INVALID_VALUE;
  const unsigned grid[] = {grid_x, grid_y, grid_z};
  const unsigned block[] = {block_x, block_y, block_z};
  return in_context([&] { return fake::launch(function, grid, block, arguments, extra); });
}

CUresult cuDriverGetVersion(int* version) {
  *version = static_cast<int>(fake::number("driver_version"));
  return CUDA_SUCCESS;
}

CUresult cuInit(unsigned flags) {
  if (flags != 0) return CUDA_ERROR_INVALID_VALUE;
  if (fake::number("init_error") != 0) return static_cast<CUresult>(fake::number("init_error"));
  initialised = fake::device_count() > 0;
  return initialised ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

CUresult cuDeviceGetCount(int* count) {
  if (!initialised) return CUDA_ERROR_NOT_INITIALIZED;
  *count = fake::device_count();
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  if (!fake::is_device(device - 100)) return CUDA_ERROR_INVALID_DEVICE;
  const auto sm = static_cast<int>(std::strtol(fake::text("architecture", "", device - 100) + 3, nullptr, 10));
  switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: *value = sm / 10; break;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: *value = sm % 10; break;
    case CU_DEVICE_ATTRIBUTE_WARP_SIZE: *value = 32; break;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: *value = 132; break;
    case CU_DEVICE_ATTRIBUTE_INTEGRATED: *value = 0; break;
    default: return CUDA_ERROR_INVALID_VALUE;
  }
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetPCIBusId(char* out, int size, CUdevice device) {
  return static_cast<CUresult>(fake::pci_address(out, size, device - 100));
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  if (!initialised) return CUDA_ERROR_NOT_INITIALIZED;
  if (!fake::is_device(device - 100)) return CUDA_ERROR_INVALID_DEVICE;
  *context = reinterpret_cast<CUcontext>(&contexts.at(device - 100));
  return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context) {
  if (fake::set_device(device_of(context)) != fake::kSuccess) return CUDA_ERROR_INVALID_CONTEXT;
  fake::make_context_current();
  return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize() { return in_context(fake::synchronize); }

CUresult cuMemGetInfo(size_t* free, size_t* total) {
  return in_context([&] { return fake::memory_info(free, total); });
}

CUresult cuMemAlloc(CUdeviceptr* out, size_t size) {
  if (size == 0) return CUDA_ERROR_INVALID_VALUE;
  void* memory = nullptr;
  const CUresult result = in_context([&] { return fake::allocate(&memory, size); });
  *out = reinterpret_cast<CUdeviceptr>(memory);
  return result;
}

CUresult cuMemFree(CUdeviceptr memory) {
  return in_context([&] { return fake::release(on_host(memory)); });
}

CUresult cuMemHostAlloc(void** out, size_t size, unsigned flags) {
  return in_context([&] { return fake::allocate_pinned(out, size, flags); });
}

CUresult cuMemFreeHost(void* memory) {
  return in_context([&] { return fake::release_pinned(memory); });
}

CUresult cuMemcpyHtoD(CUdeviceptr target, const void* source, size_t size) {
  return in_context([&] { return fake::copy(on_host(target), source, size, true); });
}

CUresult cuMemcpyDtoH(void* target, CUdeviceptr source, size_t size) {
  return in_context([&] { return fake::copy(target, on_host(source), size, false); });
}

CUresult cuMemcpyPeer(CUdeviceptr target, CUcontext to, CUdeviceptr source, CUcontext from, size_t size) {
  return in_context(
      [&] { return fake::copy_peer(on_host(target), device_of(to), on_host(source), device_of(from), size); });
}

CUresult cuMemsetD8(CUdeviceptr target, unsigned char value, size_t size) {
  return in_context([&] { return fake::set(on_host(target), value, size); });
}

/// The real NVRTC 13 asks any driver that it finds for its private tables.
CUresult cuGetExportTable(const void** /*table*/, const CUuuid* /*id*/) { return CUDA_ERROR_NOT_SUPPORTED; }
