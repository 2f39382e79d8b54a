// Opens the CUDA driver and finds the device.
#include "gpu/cuda/driver.h"

#include <cstring>

#include "base/dynamic_library.h"
#include "base/error.h"

namespace tensorpass {
namespace {

ErrorCode code_of(CUresult result) {
  switch (result) {
    case CUDA_ERROR_OUT_OF_MEMORY: return ErrorCode::OutOfMemory;
    case CUDA_ERROR_NO_DEVICE:
    case CUDA_ERROR_STUB_LIBRARY:
    case CUDA_ERROR_NOT_SUPPORTED:
    case CUDA_ERROR_INVALID_IMAGE:
    case CUDA_ERROR_NO_BINARY_FOR_GPU:
    case CUDA_ERROR_SYSTEM_DRIVER_MISMATCH: return ErrorCode::Unavailable;
    default: return ErrorCode::DeviceFault;
  }
}

}  // namespace

CudaDriver::CudaDriver() {
#ifdef _WIN32
  const std::array<std::string, 1> names{"nvcuda.dll"};
#else
  const std::array<std::string, 1> names{"libcuda.so.1"};
#endif
  const DynamicLibrary library("the CUDA driver", "TENSORPASS_CUDA_LIBRARY", names);
#define TP_QUOTE(name) #name
#define TP_LOAD(name) library.load(name, TP_QUOTE(name));
  TP_CUDA_FUNCTIONS(TP_LOAD)
#undef TP_LOAD
#undef TP_QUOTE
  library.load(elapsed_time, "cuEventElapsedTime");  // its second version would need driver 570
  check(cuInit(0), "start");
}

void CudaDriver::check(CUresult result, const char* action) const {
  if (result == CUDA_SUCCESS) return;
  const char* cause = nullptr;
  cuGetErrorString(result, &cause);
  fail(code_of(result), "CUDA could not {}: {} (CUresult {})", action, cause != nullptr ? cause : "unknown error",
       static_cast<int>(result));
}

CudaDevice find_cuda_device(const CudaDriver& driver, std::span<const uint8_t, 16> uuid, std::string_view vulkan_name) {
  int count = 0;
  driver.check(driver.cuDeviceGetCount(&count), "count its devices");
  std::string others;
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    CUdevice device = 0;
    CUuuid own{};
    driver.check(driver.cuDeviceGet(&device, ordinal), "find a device");
    driver.check(driver.cuDeviceGetUuid(&own, device), "read a device's UUID");
    const auto attribute = [&](CUdevice_attribute which) {
      int value = 0;
      driver.check(driver.cuDeviceGetAttribute(&value, which, device), "read a device's attribute");
      return value;
    };
    if (std::memcmp(own.bytes, uuid.data(), uuid.size()) == 0) {
      return {device,
              10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                  attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR),
              attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)};
    }
    std::array<char, 256> name{};
    driver.check(driver.cuDeviceGetName(name.data(), name.size() - 1, device), "read a device's name");
    others += fmt::format("\n  CUDA has {}", name.data());
  }
  fail(ErrorCode::Unavailable,
       "no CUDA device has the UUID of the Vulkan device, {}{}\n  choose an NVIDIA device, and check "
       "CUDA_VISIBLE_DEVICES",
       vulkan_name, others);
}

CudaContext::CudaContext(const CudaDriver& driver, CUdevice device) : driver_(driver), device_(device) {
  driver.check(driver.cuDevicePrimaryCtxRetain(&context_, device), "make a context");
}

CudaOwned<CUstream> create_stream(const CudaContext& context) {
  const CudaDriver& driver = context.driver();
  return {context, "make a stream", driver.cuStreamDestroy, driver.cuStreamCreate, CU_STREAM_NON_BLOCKING};
}

}  // namespace tensorpass
