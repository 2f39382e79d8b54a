// The functions of the CUDA driver, NVRTC and ONNX Runtime, intercepted, and simulated where need be.
#include <dlfcn.h>
#include <gtest/gtest.h>
#include <nvrtc.h>
#include <onnxruntime_c_api.h>
#include <unistd.h>

#include <cstring>
#include <map>

#include "faults/injector.h"
#include "faults/stand_ins.h"
#include "gpu/cuda/driver.h"

#undef cuEventElapsedTime

namespace faults {
namespace {

// ---- CUDA. It lists another card first, and the Vulkan device second. ----

constexpr CUdevice kPairedDevice = 1;
thread_local int contexts_pushed = 0;
std::atomic<bool> stream_has_faulted = false;

template <typename Function>
Function vulkan_function(const char* name) {
  const kit::Device& device = *machine().device;
  return reinterpret_cast<Function>(device.vk().vkGetInstanceProcAddr(device.instance(), name));
}

CUresult context_state() {
  if (contexts_pushed == 0) return CUDA_ERROR_INVALID_CONTEXT;
  return stream_has_faulted ? CUDA_ERROR_ILLEGAL_ADDRESS : CUDA_SUCCESS;
}

// Any function with nothing to simulate. One that makes an object has it as its first parameter.
template <typename First, typename... Rest>
CUresult do_nothing([[maybe_unused]] First first, Rest... /*rest*/) {
  static std::atomic<uintptr_t> next_handle = 0;
  using Made = std::remove_pointer_t<First>;
  if constexpr (std::is_same_v<First, CUdeviceptr*> || (std::is_pointer_v<Made> && !std::is_const_v<Made>)) {
    if (context_state() != CUDA_SUCCESS) return context_state();
    *first = std::bit_cast<Made>(next_handle += 4096);
  }
  return contexts_pushed == 0 ? CUDA_ERROR_INVALID_CONTEXT : CUDA_SUCCESS;
}

template <typename... Arguments>
void* inert_like(CUresult (* /*function*/)(Arguments...)) {
  return reinterpret_cast<void*>(&do_nothing<Arguments...>);
}

CUresult get_uuid(CUuuid* uuid, CUdevice device) {
  VkPhysicalDeviceIDProperties id{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_ID_PROPERTIES};
  VkPhysicalDeviceProperties2 properties{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, .pNext = &id};
  vulkan_function<PFN_vkGetPhysicalDeviceProperties2>("vkGetPhysicalDeviceProperties2")(machine().device->physical(),
                                                                                        &properties);
  std::memcpy(uuid->bytes, id.deviceUUID, sizeof uuid->bytes);
  if (device != kPairedDevice || machine().cuda_lacks_the_device) uuid->bytes[15] ^= 1;
  return CUDA_SUCCESS;
}

CUresult get_attribute(int* value, CUdevice_attribute attribute, CUdevice /*device*/) {
  *value = attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR ? 6 : 8;
  return CUDA_SUCCESS;
}

// The handle is the descriptor, which CUDA now owns.
template <typename Handle, typename Description>
CUresult import_descriptor(Handle* handle, const Description* description) {
  *handle = std::bit_cast<Handle>(intptr_t{description->handle.fd});
  return context_state();
}

CUresult close_descriptor(void* handle) {
  EXPECT_EQ(close(static_cast<int>(std::bit_cast<intptr_t>(handle))), 0) << "an imported descriptor was closed";
  return CUDA_SUCCESS;
}

VkSemaphore semaphore_behind(CUexternalSemaphore handle) {
  return semaphore_of(static_cast<int>(std::bit_cast<intptr_t>(handle)));
}

// The one stream's latest wait.
std::atomic<VkSemaphore> awaited = VK_NULL_HANDLE;
std::atomic<uint64_t> awaited_value = 0;

CUresult finish_waiting(uint64_t nanoseconds) {
  VkSemaphore semaphore = awaited;
  const uint64_t value = awaited_value;
  const VkSemaphoreWaitInfo info{VK_STRUCTURE_TYPE_SEMAPHORE_WAIT_INFO, nullptr, 0, 1, &semaphore, &value};
  const auto wait = vulkan_function<PFN_vkWaitSemaphores>("vkWaitSemaphores");
  if (semaphore != VK_NULL_HANDLE && wait(machine().device->handle(), &info, nanoseconds) == VK_TIMEOUT) {
    return CUDA_ERROR_NOT_READY;
  }
  awaited = VK_NULL_HANDLE;
  return context_state();
}

CUresult wait_for(const CUexternalSemaphore* handle, const CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS* wait,
                  unsigned /*count*/, CUstream /*stream*/) {
  awaited_value = wait->params.fence.value;
  awaited = semaphore_behind(*handle);
  return machine().queue_is_dead ? context_state() : finish_waiting(UINT64_MAX);
}

CUresult signal(const CUexternalSemaphore* handle, const CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS* given,
                unsigned /*count*/, CUstream stream) {
  const VkSemaphoreSignalInfo info{VK_STRUCTURE_TYPE_SEMAPHORE_SIGNAL_INFO, nullptr, semaphore_behind(*handle),
                                   given->params.fence.value};
  if (context_state() != CUDA_SUCCESS) return context_state();
  stream_has_faulted = machine().stream_will_fault;
  const bool is_held_up = stream_has_faulted || (awaited != VK_NULL_HANDLE && stream != CU_STREAM_PER_THREAD);
  if (!is_held_up) vulkan_function<PFN_vkSignalSemaphore>("vkSignalSemaphore")(machine().device->handle(), &info);
  return CUDA_SUCCESS;
}

template <typename Value>
CUresult give(Value* place, std::type_identity_t<Value> value) {
  *place = value;
  return CUDA_SUCCESS;
}

template <typename Function>
void* address(Function function) {
  return reinterpret_cast<void*>(+function);
}

void* simulated_cuda(std::string_view name, void* otherwise) {
  static const std::map<std::string_view, void*> kFunctions{
      {"cuInit", address([](unsigned) { return stream_has_faulted = false, CUDA_SUCCESS; })},
      {"cuDriverGetVersion", address([](int* version) {
         return give(version, machine().cuda_version != 0 ? machine().cuda_version : CUDA_VERSION);
       })},
      {"cuLinkComplete", address([](CUlinkState, void** cubin, size_t* bytes) {
         static char text = '?';
         return *bytes = 1, give(cubin, &text);
       })},
      {"cuGetErrorString", address([](CUresult, const char** text) { return give(text, "a simulated error"); })},
      {"cuDeviceGetCount", address([](int* count) { return give(count, 2); })},
      {"cuDeviceGet", address([](CUdevice* device, int index) { return give(device, index); })},
      {"cuDeviceGetName", address([](char* text, int size, CUdevice device) {
         return std::snprintf(text, size, "Simulated card %d", device), CUDA_SUCCESS;
       })},
      {"cuDeviceGetUuid", address(get_uuid)},
      {"cuDeviceGetAttribute", address(get_attribute)},
      {"cuDevicePrimaryCtxRetain", address([](CUcontext*, CUdevice device) {
         return device == kPairedDevice ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
       })},
      {"cuDevicePrimaryCtxRelease", address([](CUdevice) { return CUDA_SUCCESS; })},
      {"cuCtxPushCurrent", address([](CUcontext) { return ++contexts_pushed, CUDA_SUCCESS; })},
      {"cuCtxPopCurrent", address([](CUcontext*) { return --contexts_pushed, CUDA_SUCCESS; })},
      {"cuImportExternalMemory", address(import_descriptor<CUexternalMemory, CUDA_EXTERNAL_MEMORY_HANDLE_DESC>)},
      {"cuImportExternalSemaphore",
       address(import_descriptor<CUexternalSemaphore, CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC>)},
      {"cuDestroyExternalMemory", address(close_descriptor)},
      {"cuDestroyExternalSemaphore", address(close_descriptor)},
      {"cuWaitExternalSemaphoresAsync", address(wait_for)},
      {"cuSignalExternalSemaphoresAsync", address(signal)},
      {"cuStreamQuery", address([](CUstream) { return finish_waiting(0); })},
      {"cuStreamSynchronize", address([](CUstream) { return finish_waiting(UINT64_MAX); })}};
  return kFunctions.contains(name) ? kFunctions.at(name) : otherwise;
}

template <typename Function>
Function cuda_function(const char* name, const char* symbol) {
  if (machine().simulates_cuda) return reinterpret_cast<Function>(simulated_cuda(name, inert_like(Function{})));
  return reinterpret_cast<Function>(dlsym(dlopen("libcuda.so.1", RTLD_NOW), symbol));
}

// ---- NVRTC, which is always simulated. Each text that it gives, a cubin too, is "?". ----

template <typename... Arguments>
auto simulated_nvrtc(nvrtcResult (* /*function*/)(Arguments...)) {
  return +[](Arguments... arguments) {
    const auto fill = []<typename Argument>([[maybe_unused]] Argument argument) {
      if constexpr (std::is_same_v<Argument, size_t*>) *argument = 2;
      if constexpr (std::is_same_v<Argument, char*>) std::memcpy(argument, "?", 2);
      if constexpr (std::is_same_v<Argument, int*>) *argument = 13;
    };
    (fill(arguments), ...);
    return NVRTC_SUCCESS;
  };
}

auto simulated_nvrtc(const char* (* /*describe*/)(nvrtcResult)) {
  return +[](nvrtcResult) { return "a simulated error"; };
}

// ---- ONNX Runtime ----

const OrtApiBase& real_onnx_runtime() {
  void* const function = dlsym(dlopen("libonnxruntime.so.1", RTLD_NOW), "OrtGetApiBase");
  return *reinterpret_cast<decltype(&OrtGetApiBase)>(function)();
}

template <auto Member, typename... Arguments>
void intercept_member(OrtApi& api, const char* name, OrtStatus* (*next)(Arguments...) noexcept) {
  static const auto function = name;
  static const auto real = next;
  static const auto make_status = api.CreateStatus;
  api.*Member = [](Arguments... arguments) noexcept {
    return strike(function) != 0 ? make_status(ORT_FAIL, "an injected error") : real(arguments...);
  };
}

const OrtApi* get_api(uint32_t version) noexcept {
  if (machine().old_onnx_runtime) return nullptr;
  static OrtApi api;
  api = *real_onnx_runtime().GetApi(version);
#define INTERCEPT(name) intercept_member<&OrtApi::name>(api, "Ort" #name, api.name);
  INTERCEPT(CreateEnv)
  INTERCEPT(CreateSessionOptions)
  INTERCEPT(CreateSessionFromArray)
  INTERCEPT(CreateTensorAsOrtValue)
  INTERCEPT(CreateTensorWithDataAsOrtValue)
  INTERCEPT(CreateIoBinding)
  INTERCEPT(Run)
  INTERCEPT(RunWithBinding)
#undef INTERCEPT
  if (machine().amend_onnx_runtime != nullptr) machine().amend_onnx_runtime(api);
  return &api;
}

const OrtApiBase* get_api_base() {
  static constexpr OrtApiBase kBase{
      get_api, []() noexcept { return machine().old_onnx_runtime ? "1.9.0" : real_onnx_runtime().GetVersionString(); }};
  return &kBase;
}

}  // namespace
}  // namespace faults

void* stand_in_function(const char* name) {
  using namespace faults;
  const InsideLibrary outside(false);
  const std::string_view wanted = name;
  if (wanted == machine().missing_function) return nullptr;
#define QUOTE(symbol) #symbol
#define INTERCEPT_CUDA(function) \
  if (wanted == #function)       \
    return address(intercept([] {}, #function, cuda_function<decltype(&::function)>(#function, QUOTE(function))));
#define INTERCEPT_NVRTC(function) \
  if (wanted == #function) return address(intercept([] {}, #function, simulated_nvrtc(decltype(&::function){})));
  TP_CUDA_FUNCTIONS(INTERCEPT_CUDA)
  STAND_IN_NVRTC_FUNCTIONS(INTERCEPT_NVRTC)
  if (wanted == "OrtGetApiBase") return address(get_api_base);
  return address(cuda_function<decltype(tensorpass::CudaDriver::elapsed_time)>(name, name));
}
