// Makes a Vulkan device with what the library asks for, and lends it to a context.
#include "kit/device.h"

#include <mutex>

#include "base/environment.h"
#include "base/error.h"
#include "base/vulkan_list.h"
#include "kit/instance.h"
#include "kit/vma.h"

namespace kit {
namespace {

using tensorpass::ErrorCode;
using tensorpass::fail;

// Points into itself.
struct FeatureChain {
  VkPhysicalDeviceVulkan13Features vulkan13{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES};
  VkPhysicalDeviceVulkan12Features vulkan12{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES};
  VkPhysicalDeviceVulkan11Features vulkan11{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES,
                                            .pNext = &vulkan12};
  VkPhysicalDeviceFeatures2 core{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, .pNext = &vulkan11};
};

// All but those that slow every shader or are meant for capture tools.
void enable_supported(const VulkanFunctions& vk, VkPhysicalDevice device, uint32_t api_version, FeatureChain& chain) {
  if (api_version >= VK_API_VERSION_1_3) chain.vulkan12.pNext = &chain.vulkan13;
  vk.vkGetPhysicalDeviceFeatures2(device, &chain.core);
  chain.core.features.robustBufferAccess = VK_FALSE;
  chain.vulkan11.protectedMemory = VK_FALSE;
  chain.vulkan12.bufferDeviceAddressCaptureReplay = VK_FALSE;
  chain.vulkan12.bufferDeviceAddressMultiDevice = VK_FALSE;
  chain.vulkan13.robustImageAccess = VK_FALSE;
}

uint32_t choose_queue_family(const VulkanFunctions& vk, VkPhysicalDevice device, bool prefer_graphics) {
  const auto families =
      tensorpass::list_all<VkQueueFamilyProperties>(vk.vkGetPhysicalDeviceQueueFamilyProperties, device);
  for (const bool graphics : {prefer_graphics, !prefer_graphics}) {
    for (uint32_t index = 0; index < families.size(); ++index) {
      const VkQueueFlags flags = families[index].queueFlags;
      if ((flags & VK_QUEUE_COMPUTE_BIT) != 0 && ((flags & VK_QUEUE_GRAPHICS_BIT) != 0) == graphics) return index;
    }
  }
  fail(ErrorCode::Unavailable, "the Vulkan device has no compute queue");
}

const char* cache_directory(const DeviceOptions& options) {
  return options.cache_directory ? options.cache_directory->c_str() : nullptr;
}

void log_to(const DeviceOptions& options, tp_log_level level, const char* text) {
  if (options.log) options.log(level, text);
}

ErrorCode error_code(tp_error_code code) {
  switch (code) {
    case TP_ERROR_INVALID_ARGUMENT: return ErrorCode::InvalidArgument;
    case TP_ERROR_INVALID_INPUT: return ErrorCode::InvalidInput;
    case TP_ERROR_UNSUPPORTED: return ErrorCode::Unsupported;
    case TP_ERROR_UNAVAILABLE: return ErrorCode::Unavailable;
    case TP_ERROR_OUT_OF_MEMORY: return ErrorCode::OutOfMemory;
    case TP_ERROR_DEVICE_FAULT: return ErrorCode::DeviceFault;
    default: return ErrorCode::Internal;
  }
}

}  // namespace

void check(const tp::Status& status) {
  if (const tp::Error* error = status.error()) throw tensorpass::Error(error_code(error->code()), error->what());
}

struct Device::State {
  explicit State(DeviceOptions given)
      : options(std::move(given)),
        instance(vk, options.validation || tensorpass::environment_flag("TENSORPASS_VALIDATION"),
                 options.instance_extensions) {}
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() {
    if (device == VK_NULL_HANDLE) return;
    vk.vkDeviceWaitIdle(device);
    context = {};
    vmaDestroyAllocator(allocator);
    vk.vkDestroyDevice(device, nullptr);
  }

  void create_device();
  void create_context(const VkDeviceCreateInfo& device_info);
  void create_allocator();
  VkResult submit(const VkSubmitInfo& info, VkFence fence) {
    const std::scoped_lock lock(queue_mutex);
    return vk.vkQueueSubmit(queue, 1, &info, fence);
  }

  DeviceOptions options;
  VulkanFunctions vk;
  Instance instance;
  VkPhysicalDevice physical = VK_NULL_HANDLE;
  VkPhysicalDeviceProperties properties{};
  FeatureChain features;
  VkDevice device = VK_NULL_HANDLE;
  uint32_t queue_family = 0;
  VkQueue queue = VK_NULL_HANDLE;
  std::mutex queue_mutex;
  VmaAllocator allocator = nullptr;
  tp::Context context;
};

void Device::State::create_device() {
  const bool compute_queue = options.compute_queue || tensorpass::environment_flag("TENSORPASS_COMPUTE_QUEUE");
  queue_family = choose_queue_family(vk, physical, !compute_queue);
  if (!options.minimal_features) enable_supported(vk, physical, properties.apiVersion, features);
  const float priority = 1;
  const VkDeviceQueueCreateInfo queue_info{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                           .queueFamilyIndex = queue_family,
                                           .queueCount = 1,
                                           .pQueuePriorities = &priority};
  VkDeviceCreateInfo info{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                          .pNext = options.minimal_features ? nullptr : &features.core,
                          .queueCreateInfoCount = 1,
                          .pQueueCreateInfos = &queue_info,
                          .enabledExtensionCount = static_cast<uint32_t>(options.device_extensions.size()),
                          .ppEnabledExtensionNames = options.device_extensions.data()};
  const tp::Requirements requirements =
      take(tp::Requirements::merge({.get_instance_proc_addr = vk.vkGetInstanceProcAddr,
                                    .instance = instance.handle(),
                                    .physical_device = physical,
                                    .backends = options.backends.c_str()},
                                   info));
  check_vulkan(vk.vkCreateDevice(physical, &info, nullptr, &device), "create a device");
#define TP_KIT_LOAD(name) vk.name = reinterpret_cast<PFN_##name>(vk.vkGetDeviceProcAddr(device, #name));
  TP_KIT_DEVICE_FUNCTIONS(TP_KIT_LOAD)
#undef TP_KIT_LOAD
  vk.vkGetDeviceQueue(device, queue_family, 0, &queue);
  create_context(info);
}

void Device::State::create_context(const VkDeviceCreateInfo& device_info) {
  tp::ContextDesc desc{
      .get_instance_proc_addr = vk.vkGetInstanceProcAddr,
      .instance = instance.handle(),
      .physical_device = physical,
      .device = device,
      .device_info = &device_info,
      .queue_family_index = queue_family,
      .debug_labels = instance.has_debug_utils() ? VK_TRUE : VK_FALSE,
      .submit = [](void* self, const VkSubmitInfo* info,
                   VkFence fence) { return static_cast<State*>(self)->submit(*info, fence); },
      .log = [](void* self, tp_log_level level,
                const char* text) { log_to(static_cast<State*>(self)->options, level, text); },
      .user_data = this,
      .cache_directory = cache_directory(options),
  };
  if (options.amend_context) options.amend_context(desc);
  context = take(tp::Context::create(desc));
}

void Device::State::create_allocator() {
  const VmaVulkanFunctions functions{.vkGetInstanceProcAddr = vk.vkGetInstanceProcAddr,
                                     .vkGetDeviceProcAddr = vk.vkGetDeviceProcAddr};
  const VmaAllocatorCreateInfo info{.flags = VMA_ALLOCATOR_CREATE_BUFFER_DEVICE_ADDRESS_BIT,
                                    .physicalDevice = physical,
                                    .device = device,
                                    .pVulkanFunctions = &functions,
                                    .instance = instance.handle(),
                                    .vulkanApiVersion = VK_API_VERSION_1_2};
  check_vulkan(vmaCreateAllocator(&info, &allocator), "create a memory allocator");
}

Device::Device(const DeviceOptions& options) : state_(std::make_unique<State>(options)) {
  const std::string name =
      options.name.empty() ? tensorpass::environment_variable("TENSORPASS_DEVICE").value_or("") : options.name;
  state_->physical = state_->instance.choose_device(name);
  vk().vkGetPhysicalDeviceProperties(state_->physical, &state_->properties);
  state_->create_device();
  state_->create_allocator();
}

Device::~Device() = default;

const VulkanFunctions& Device::vk() const { return state_->vk; }
VkInstance Device::instance() const { return state_->instance.handle(); }
VkPhysicalDevice Device::physical() const { return state_->physical; }
VkDevice Device::handle() const { return state_->device; }
uint32_t Device::queue_family() const { return state_->queue_family; }
VmaAllocator Device::allocator() const { return state_->allocator; }
const VkPhysicalDeviceProperties& Device::properties() const { return state_->properties; }
const VkPhysicalDeviceFeatures& Device::features() const { return state_->features.core.features; }
const tp::Context& Device::context() const { return state_->context; }
VkResult Device::submit(const VkSubmitInfo& info, VkFence fence) const { return state_->submit(info, fence); }

void Device::check_validation() const {
  const std::vector<std::string> messages = state_->instance.take_messages();
  if (messages.empty()) return;
  fail(ErrorCode::Internal, "Vulkan validation gave {} messages, of which the first is:\n  {}", messages.size(),
       messages.front());
}

Host::Host(DeviceOptions options) : options_(std::move(options)) {
  try {
    device_ = std::make_unique<Device>(options_);
    return;
  } catch (const tensorpass::Error& error) {
    // Whoever asks for validation must not be left without it unawares.
    if (error.code() != ErrorCode::Unavailable || options_.validation) throw;
    device_error_ = error.what();
  }
  context_ = take(tp::Context::create({
      .log = [](void* self, tp_log_level level,
                const char* text) { log_to(static_cast<Host*>(self)->options_, level, text); },
      .user_data = this,
      .cache_directory = cache_directory(options_),
  }));
}

}  // namespace kit
