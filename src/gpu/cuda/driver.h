// The CUDA driver, opened at run time; the CUDA device that is a given Vulkan device; and objects in its context.
#pragma once

#include <cuda.h>

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

// cuda.h renames some of these, such as cuMemAlloc to cuMemAlloc_v2, here and at each use.
// clang-format off
#define TP_CUDA_FUNCTIONS(X) \
  X(cuCtxPopCurrent) X(cuCtxPushCurrent) X(cuDestroyExternalMemory) X(cuDestroyExternalSemaphore) X(cuDeviceGet) \
  X(cuDeviceGetAttribute) X(cuDeviceGetCount) X(cuDeviceGetName) X(cuDeviceGetUuid) X(cuDevicePrimaryCtxRelease) \
  X(cuDevicePrimaryCtxRetain) X(cuEventCreate) X(cuEventDestroy) X(cuEventRecord) X(cuExternalMemoryGetMappedBuffer) \
  X(cuGetErrorString) X(cuGraphAddKernelNode) X(cuGraphCreate) X(cuGraphDestroy) X(cuGraphExecDestroy) \
  X(cuGraphExecKernelNodeSetParams) X(cuGraphInstantiateWithFlags) X(cuGraphLaunch) X(cuGraphNodeSetEnabled) \
  X(cuGraphUpload) X(cuImportExternalMemory) X(cuImportExternalSemaphore) X(cuInit) X(cuLaunchKernel) X(cuMemAlloc) \
  X(cuMemFree) X(cuMemcpyHtoDAsync) X(cuModuleGetFunction) X(cuModuleLoadData) X(cuModuleUnload) \
  X(cuSignalExternalSemaphoresAsync) X(cuStreamCreate) X(cuStreamDestroy) X(cuStreamQuery) X(cuStreamSynchronize) \
  X(cuWaitExternalSemaphoresAsync) X(cuMemcpyDtoH) X(cuMemsetD32Async) X(cuDriverGetVersion) X(cuLinkAddData) X(cuLinkComplete) X(cuLinkCreate) \
  X(cuLinkDestroy)
// clang-format on

namespace tensorpass {

class CudaDriver {
 public:
  // Fails with Unavailable.
  CudaDriver();

  // `action` completes "CUDA could not ...".
  void check(CUresult result, const char* action) const;

#define TP_DECLARE(name) decltype(&::name) name = nullptr;  // NOLINT(bugprone-macro-parentheses): it is a name
  TP_CUDA_FUNCTIONS(TP_DECLARE)
#undef TP_DECLARE
  decltype(&::cuEventElapsedTime) elapsed_time = nullptr;
};

struct CudaDevice {
  CUdevice handle = 0;
  std::string name;
  std::array<uint8_t, 16> uuid{};
  int compute_capability = 0;  // 86 for sm_86
  int multiprocessors = 0;
  int driver_version = 0;  // the newest CUDA that it runs: 12080 for 12.8
};

std::vector<CudaDevice> list_devices(const CudaDriver& driver);

// The one with a Vulkan device's UUID. Fails with Unavailable, naming the devices of both kinds, if none has it.
CudaDevice pair_device(std::span<const CudaDevice> devices, const std::array<uint8_t, 16>& uuid,
                       std::string_view vulkan_name);

// The device's primary context, which the host's other CUDA libraries share.
class CudaContext {
 public:
  CudaContext(const CudaDriver& driver, CUdevice device);
  CudaContext(const CudaContext&) = delete;
  CudaContext& operator=(const CudaContext&) = delete;
  ~CudaContext() { driver_.cuDevicePrimaryCtxRelease(device_); }

  const CudaDriver& driver() const { return driver_; }

  // Makes the context current on this thread while it lives. If that fails, so do the calls that follow.
  class Scope {
   public:
    explicit Scope(const CudaContext& context)
        : driver_(context.driver_), pushed_(driver_.cuCtxPushCurrent(context.context_) == CUDA_SUCCESS) {}
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope() {
      CUcontext popped = nullptr;
      if (pushed_) driver_.cuCtxPopCurrent(&popped);
    }

   private:
    const CudaDriver& driver_;
    bool pushed_;
  };

 private:
  const CudaDriver& driver_;
  CUdevice device_;
  CUcontext context_ = nullptr;
};

// Owns a CUDA object, and can be made and destroyed on any thread.
template <typename Handle>
class CudaOwned {
 public:
  using Destroy = CUresult(CUDAAPI*)(Handle);

  // Calls create(&handle, arguments...).
  template <typename Create, typename... Arguments>
  CudaOwned(const CudaContext& context, const char* action, Destroy destroy, Create create, Arguments... arguments)
      : context_(context), destroy_(destroy) {
    const CudaContext::Scope scope(context);
    context.driver().check(create(&handle_, arguments...), action);
  }
  CudaOwned(CudaOwned&& other) noexcept
      : context_(other.context_), destroy_(other.destroy_), handle_(std::exchange(other.handle_, {})) {}
  CudaOwned& operator=(CudaOwned&&) = delete;
  ~CudaOwned() {
    if (handle_ == Handle{}) return;
    const CudaContext::Scope scope(context_);
    destroy_(handle_);
  }

  Handle get() const { return handle_; }

 private:
  const CudaContext& context_;
  Destroy destroy_;
  Handle handle_{};
};

// One that does not wait for the default stream.
CudaOwned<CUstream> create_stream(const CudaContext& context);

// A cubin for the context's device, by the driver's own compiler. Fails with Unavailable if that is missing or too old.
std::string compile_ptx(const CudaContext& context, const std::string& ptx);

}  // namespace tensorpass
