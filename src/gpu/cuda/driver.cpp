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
    case CUDA_ERROR_INVALID_PTX:
    case CUDA_ERROR_UNSUPPORTED_PTX_VERSION:
    case CUDA_ERROR_JIT_COMPILER_NOT_FOUND:
    case CUDA_ERROR_JIT_COMPILATION_DISABLED:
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

std::vector<CudaDevice> list_devices(const CudaDriver& driver) {
  int count = 0;
  driver.check(driver.cuDeviceGetCount(&count), "count its devices");
  std::vector<CudaDevice> devices(static_cast<size_t>(count));
  int ordinal = 0;
  for (CudaDevice& device : devices) {
    driver.check(driver.cuDeviceGet(&device.handle, ordinal++), "find a device");
    std::array<char, 256> name{};
    driver.check(driver.cuDeviceGetName(name.data(), name.size() - 1, device.handle), "read a device's name");
    device.name = name.data();
    CUuuid uuid{};
    driver.check(driver.cuDeviceGetUuid(&uuid, device.handle), "read a device's UUID");
    std::memcpy(device.uuid.data(), uuid.bytes, device.uuid.size());
    const auto attribute = [&](CUdevice_attribute which) {
      int value = 0;
      driver.check(driver.cuDeviceGetAttribute(&value, which, device.handle), "read a device's attribute");
      return value;
    };
    device.compute_capability = 10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                                attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
    device.multiprocessors = attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
    driver.check(driver.cuDriverGetVersion(&device.driver_version), "read its version");
  }
  return devices;
}

CudaDevice pair_device(std::span<const CudaDevice> devices, const std::array<uint8_t, 16>& uuid,
                       std::string_view vulkan_name) {
  std::string others;
  for (const CudaDevice& device : devices) {
    if (device.uuid == uuid) return device;
    others += fmt::format("\n  CUDA has {}", device.name);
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

std::string compile_ptx(const CudaContext& context, const std::string& ptx) {
  const CudaDriver& driver = context.driver();
  const CudaContext::Scope scope(context);
  const CudaOwned<CUlinkState> link(context, "start its compiler", driver.cuLinkDestroy, [&](CUlinkState* state) {
    return driver.cuLinkCreate(0, nullptr, nullptr, state);
  });
  driver.check(driver.cuLinkAddData(link.get(), CU_JIT_INPUT_PTX, const_cast<char*>(ptx.c_str()), ptx.size() + 1,
                                    "kernel", 0, nullptr, nullptr),
               "compile PTX");
  void* cubin = nullptr;
  size_t bytes = 0;
  driver.check(driver.cuLinkComplete(link.get(), &cubin, &bytes), "compile PTX");
  return {static_cast<const char*>(cubin), bytes};
}

}  // namespace tensorpass
