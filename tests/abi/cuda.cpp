// opcheck's declarations against the headers of CUDA, NVRTC and cuBLAS. This file only has to compile.
#include <cublas_v2.h>
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <nvrtc.h>

#include "backends/cuda/cublas.hpp"
#include "backends/cuda/cuda_api.hpp"
#include "backends/gpu/gpu_device.hpp"
#include "same_abi.hpp"

namespace opcheck::cuda {

// Where the header overloads a name for C++, the cast to the C function's own type fails to compile if that is wrong.
using GemmEx = cublasStatus_t(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int, const void*,
                              const void*, cudaDataType, int, long long, const void*, cudaDataType, int, long long,
                              const void*, void*, cudaDataType, int, long long, int, cublasComputeType_t,
                              cublasGemmAlgo_t);
[[maybe_unused]] constexpr GemmEx* kGemm = ::cublasGemmStridedBatchedEx;
static_assert(abi_check::kSame<std::remove_pointer_t<decltype(CublasApi::cublasGemmStridedBatchedEx)>, GemmEx>);
static_assert(
    abi_check::kSame<std::remove_pointer_t<decltype(CublasApi::cublasCreate_v2)>, decltype(::cublasCreate_v2)>);
static_assert(
    abi_check::kSame<std::remove_pointer_t<decltype(CublasApi::cublasSetMathMode)>, decltype(::cublasSetMathMode)>);

OPCHECK_CUDART_SYMBOLS(ABI_CHECK)
OPCHECK_CUDA_DRIVER_SYMBOLS(ABI_CHECK)
OPCHECK_NVRTC_SYMBOLS(ABI_CHECK)
#define ABI_CHECK_RTC(name, ...) ABI_CHECK(nvrtc##name, __VA_ARGS__)
OPCHECK_RTC_SYMBOLS(ABI_CHECK_RTC)
ABI_CHECK(nvrtcGetCUBINSize, true, int(void*, size_t*))
ABI_CHECK(nvrtcGetCUBIN, true, int(void*, char*))
ABI_CHECK(nvrtcGetPTXSize, true, int(void*, size_t*))
ABI_CHECK(nvrtcGetPTX, true, int(void*, char*))

// A name that the header redefines, as it does cuDeviceTotalMem, would be the symbol of an older signature.
#define ABI_TEXT(name) #name
#define ABI_NOT_RENAMED(name, ...) static_assert(std::string_view(#name) == ABI_TEXT(name));
OPCHECK_CUDART_SYMBOLS(ABI_NOT_RENAMED)
OPCHECK_CUDA_DRIVER_SYMBOLS(ABI_NOT_RENAMED)
OPCHECK_CUBLAS_SYMBOLS(ABI_NOT_RENAMED)

static_assert(kAttributeWarpSize == CU_DEVICE_ATTRIBUTE_WARP_SIZE &&
              kAttributeIntegrated == CU_DEVICE_ATTRIBUTE_INTEGRATED);
static_assert(kAttributeMultiprocessors == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
static_assert(kAttributeMajor == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR &&
              kAttributeMinor == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
// Where only the driver is used, its codes go through the same rules as the runtime's.
static_assert(gpu::kOutOfMemory == CUDA_ERROR_OUT_OF_MEMORY && gpu::kNoDevice == CUDA_ERROR_NO_DEVICE);
static_assert(kErrorStubLibrary == CUDA_ERROR_STUB_LIBRARY &&
              kErrorSystemDriverMismatch == CUDA_ERROR_SYSTEM_DRIVER_MISMATCH);
static_assert(kErrorCompatNotSupported == CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE);
static_assert(gpu::kHostToDevice == cudaMemcpyHostToDevice && gpu::kDeviceToHost == cudaMemcpyDeviceToHost);
static_assert(gpu::kOutOfMemory == cudaErrorMemoryAllocation && gpu::kNoDevice == cudaErrorNoDevice);
static_assert(kErrorStubLibrary == cudaErrorStubLibrary && kErrorInsufficientDriver == cudaErrorInsufficientDriver);
static_assert(kErrorUnsupportedPtx == CUDA_ERROR_UNSUPPORTED_PTX_VERSION);
static_assert(kErrorSystemDriverMismatch == cudaErrorSystemDriverMismatch);
static_assert(kErrorCompatNotSupported == cudaErrorCompatNotSupportedOnDevice);
static_assert(cudaHostAllocDefault == 0);

static_assert(kCudaDataTypes == std::array<int, 4>{CUDA_R_16F, CUDA_R_16BF, CUDA_R_32F, CUDA_R_64F});
static_assert(kComputeFloat == CUBLAS_COMPUTE_32F && kComputeDouble == CUBLAS_COMPUTE_64F);
static_assert(kDefaultAlgorithm == CUBLAS_GEMM_DEFAULT && CUBLAS_OP_N == 0 && CUBLAS_OP_T == 1);
static_assert(kMathMode == (CUBLAS_DEFAULT_MATH | CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION));
static_assert(kBlasNoMemory == CUBLAS_STATUS_ALLOC_FAILED);
static_assert(kBlasArchMismatch == CUBLAS_STATUS_ARCH_MISMATCH && kBlasNotSupported == CUBLAS_STATUS_NOT_SUPPORTED);

}  // namespace opcheck::cuda
