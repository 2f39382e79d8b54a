// What stands between the library and Vulkan, the CUDA driver, NVRTC and ONNX Runtime. Each call can be made to fail,
// and otherwise goes on to the real thing. With no NVIDIA GPU, CUDA is simulated: it keeps the driver's rules for
// contexts, descriptors and semaphores, and runs no kernel.
#pragma once

#include <string_view>

#include "kit/device.h"

struct OrtApi;

namespace faults {

struct Machine {
  const kit::Device* device = nullptr;
  bool simulates_cuda = false;

  std::string_view missing_function;  // of any of the libraries
  uint32_t vulkan_version = 0;        // if not the device's own
  uint32_t shared_bytes = 0;          // likewise
  bool old_onnx_runtime = false;
  void (*amend_onnx_runtime)(OrtApi&) = nullptr;
  int cuda_version = 0;                // of the simulated driver, if not the headers'
  bool cuda_lacks_the_device = false;  // simulated only
  // The next kernels never finish, and all that follows them reports an illegal address.
  bool stream_will_fault = false;
  // What is submitted for a frame never runs, as on a lost device.
  bool queue_is_dead = false;
};

Machine& machine();

VKAPI_ATTR PFN_vkVoidFunction VKAPI_CALL get_instance_proc_addr(VkInstance instance, const char* name);

// The semaphore behind a descriptor that the simulation exported.
VkSemaphore semaphore_of(int descriptor);

}  // namespace faults

// What library/exports.cpp gives for each of its symbols; null for one that is to be missing.
extern "C" __attribute__((visibility("default"))) void* stand_in_function(const char* name);

// clang-format off
#define STAND_IN_NVRTC_FUNCTIONS(X) \
  X(nvrtcCompileProgram) X(nvrtcCreateProgram) X(nvrtcDestroyProgram) X(nvrtcGetCUBIN) X(nvrtcGetCUBINSize) \
  X(nvrtcGetErrorString) X(nvrtcGetProgramLog) X(nvrtcGetProgramLogSize) X(nvrtcGetPTX) X(nvrtcGetPTXSize) X(nvrtcVersion)
// clang-format on
