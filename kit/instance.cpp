// Opens the Vulkan loader, makes an instance and chooses a device.
#include "kit/instance.h"

#include <algorithm>
#include <array>
#include <cstdio>
#include <string_view>

#include "base/dynamic_library.h"
#include "base/error.h"
#include "base/vulkan_list.h"

namespace kit {
namespace {

using tensorpass::ErrorCode;
using tensorpass::fail;
using tensorpass::list_all;

constexpr const char* kValidationLayer = "VK_LAYER_KHRONOS_validation";

PFN_vkGetInstanceProcAddr open_loader() {
#ifdef _WIN32
  const std::array<std::string, 1> names{"vulkan-1.dll"};
#else
  const std::array<std::string, 2> names{"libvulkan.so.1", "libvulkan.1.dylib"};
#endif
  PFN_vkGetInstanceProcAddr function = nullptr;
  tensorpass::DynamicLibrary("the Vulkan loader", "TENSORPASS_VULKAN_LIBRARY", names)
      .load(function, "vkGetInstanceProcAddr");
  return function;
}

bool offers_debug_utils(const VulkanFunctions& vk) {
  const auto enumerate = reinterpret_cast<PFN_vkEnumerateInstanceExtensionProperties>(
      vk.vkGetInstanceProcAddr(nullptr, "vkEnumerateInstanceExtensionProperties"));
  return std::ranges::any_of(list_all<VkExtensionProperties>(enumerate, nullptr), [](const auto& extension) {
    return std::string_view(extension.extensionName) == VK_EXT_DEBUG_UTILS_EXTENSION_NAME;
  });
}

VkInstance create_instance(const VulkanFunctions& vk, bool debug_utils, bool validation,
                           std::vector<const char*> extensions) {
  if (debug_utils) extensions.push_back(VK_EXT_DEBUG_UTILS_EXTENSION_NAME);
  if (validation) extensions.push_back(VK_EXT_LAYER_SETTINGS_EXTENSION_NAME);
  const VkBool32 on = VK_TRUE;
  const std::array<VkLayerSettingEXT, 2> settings{{
      {kValidationLayer, "validate_sync", VK_LAYER_SETTING_TYPE_BOOL32_EXT, 1, &on},
      {kValidationLayer, "syncval_shader_accesses_heuristic", VK_LAYER_SETTING_TYPE_BOOL32_EXT, 1, &on},
  }};
  const VkLayerSettingsCreateInfoEXT layer_settings{.sType = VK_STRUCTURE_TYPE_LAYER_SETTINGS_CREATE_INFO_EXT,
                                                    .settingCount = settings.size(),
                                                    .pSettings = settings.data()};
  const VkApplicationInfo application{
      .sType = VK_STRUCTURE_TYPE_APPLICATION_INFO, .pApplicationName = "tensorpass", .apiVersion = VK_API_VERSION_1_3};
  const VkInstanceCreateInfo info{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                  .pNext = validation ? &layer_settings : nullptr,
                                  .pApplicationInfo = &application,
                                  .enabledLayerCount = validation ? 1U : 0U,
                                  .ppEnabledLayerNames = &kValidationLayer,
                                  .enabledExtensionCount = static_cast<uint32_t>(extensions.size()),
                                  .ppEnabledExtensionNames = extensions.data()};
  const auto create = reinterpret_cast<PFN_vkCreateInstance>(vk.vkGetInstanceProcAddr(nullptr, "vkCreateInstance"));
  VkInstance instance = VK_NULL_HANDLE;
  check_vulkan(create(&info, nullptr, &instance), validation ? "start with its validation layer" : "start");
  return instance;
}

int speed_rank(VkPhysicalDeviceType type) {
  switch (type) {
    case VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU: return 3;
    case VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU: return 2;
    case VK_PHYSICAL_DEVICE_TYPE_CPU: return 0;
    default: return 1;
  }
}

}  // namespace

Instance::Instance(VulkanFunctions& vk, bool validation, const std::vector<const char*>& extensions) : vk_(vk) {
  vk.vkGetInstanceProcAddr = open_loader();
  debug_utils_ = validation || offers_debug_utils(vk);
  handle_ = create_instance(vk, debug_utils_, validation, extensions);
#define TP_KIT_LOAD(name) vk.name = reinterpret_cast<PFN_##name>(vk.vkGetInstanceProcAddr(handle_, #name));
  TP_KIT_INSTANCE_FUNCTIONS(TP_KIT_LOAD)
#undef TP_KIT_LOAD
  if (!validation) return;
  const VkDebugUtilsMessengerCreateInfoEXT info{
      .sType = VK_STRUCTURE_TYPE_DEBUG_UTILS_MESSENGER_CREATE_INFO_EXT,
      .messageSeverity =
          VK_DEBUG_UTILS_MESSAGE_SEVERITY_WARNING_BIT_EXT | VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT,
      .messageType = VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT | VK_DEBUG_UTILS_MESSAGE_TYPE_PERFORMANCE_BIT_EXT,
      .pfnUserCallback = on_message,
      .pUserData = this};
  const VkResult result = vk.vkCreateDebugUtilsMessengerEXT(handle_, &info, nullptr, &messenger_);
  if (result != VK_SUCCESS) vk.vkDestroyInstance(handle_, nullptr);
  check_vulkan(result, "listen to its validation layer");
}

Instance::~Instance() {
  // Messages about teardown, such as leaked objects, come after the last check. CTest looks for this prefix.
  for (const std::string& message : messages_)
    static_cast<void>(std::fprintf(stderr, "Vulkan validation, unchecked: %s\n", message.c_str()));
  if (messenger_ != VK_NULL_HANDLE) vk_.vkDestroyDebugUtilsMessengerEXT(handle_, messenger_, nullptr);
  vk_.vkDestroyInstance(handle_, nullptr);
}

VkPhysicalDevice Instance::choose_device(const std::string& name) const {
  VkPhysicalDevice best = VK_NULL_HANDLE;
  int best_rank = -1;
  std::string seen;
  for (VkPhysicalDevice device : list_all<VkPhysicalDevice>(vk_.vkEnumeratePhysicalDevices, handle_)) {
    VkPhysicalDeviceProperties properties{};
    vk_.vkGetPhysicalDeviceProperties(device, &properties);
    seen += fmt::format("\n  found {}", properties.deviceName);
    const bool named = std::string_view(properties.deviceName).find(name) != std::string_view::npos;
    if (named && properties.apiVersion >= VK_API_VERSION_1_2 && speed_rank(properties.deviceType) > best_rank) {
      best = device;
      best_rank = speed_rank(properties.deviceType);
    }
  }
  if (best != VK_NULL_HANDLE) return best;
  if (name.empty()) fail(ErrorCode::Unavailable, "no device has Vulkan 1.2{}", seen);
  fail(ErrorCode::InvalidInput, "no Vulkan 1.2 device has '{}' in its name{}", name, seen);
}

std::vector<std::string> Instance::take_messages() {
  const std::scoped_lock lock(mutex_);
  return std::exchange(messages_, {});
}

VkBool32 Instance::on_message(VkDebugUtilsMessageSeverityFlagBitsEXT /*severity*/,
                              VkDebugUtilsMessageTypeFlagsEXT /*types*/,
                              const VkDebugUtilsMessengerCallbackDataEXT* data, void* self) {
  auto& instance = *static_cast<Instance*>(self);
  const std::scoped_lock lock(instance.mutex_);
  instance.messages_.emplace_back(data->pMessage);
  return VK_FALSE;
}

}  // namespace kit
