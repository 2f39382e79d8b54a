// A Vulkan instance, device and queue of a program's own, set up for tensorpass.
#pragma once

#include <tensorpass/tensorpass.hpp>

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "kit/vulkan.h"

struct VmaAllocator_T;

namespace kit {

// Throws the library's error as a tensorpass::Error with the same code.
void check(const tp::Status& status);

template <typename T>
T take(tp::Result<T> result) {
  check(result);
  return *std::move(result);
}

struct DeviceOptions {
  std::string backends;  // that passes may ask for; empty means auto
  // Part of the device's name. Empty means $TENSORPASS_DEVICE, or else the fastest kind of device there is.
  std::string name;
  // Validation and synchronisation validation, which $TENSORPASS_VALIDATION=1 also switches on. A message makes the
  // next Recorder::wait fail. Fails with Unavailable if the layer is not installed.
  bool validation = false;
  // Enable only what the library asks for, and not every core feature that the device has.
  bool minimal_features = false;
  // Prefer a queue family that cannot draw, on which NVIDIA's driver gives kernels more shared memory.
  // $TENSORPASS_COMPUTE_QUEUE=1 also sets it.
  bool compute_queue = false;
  std::vector<const char*> instance_extensions, device_extensions;  // that the program itself needs
  std::optional<std::string> cache_directory;                       // as in tp_context_desc
  std::function<void(tp_log_level, const char* text)> log;          // of the library
  std::function<void(tp::ContextDesc&)> amend_context;              // sees the context's description last
};

class Device {
 public:
  // Needs Vulkan 1.2, and takes 1.3 where there is one. Fails with Unavailable if there is no loader, driver or device.
  explicit Device(const DeviceOptions& options = {});
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  ~Device();

  const VulkanFunctions& vk() const;
  VkInstance instance() const;
  VkPhysicalDevice physical() const;
  VkDevice handle() const;
  uint32_t queue_family() const;  // has compute, and by default graphics
  VmaAllocator_T* allocator() const;
  const VkPhysicalDeviceProperties& properties() const;
  const VkPhysicalDeviceFeatures& features() const;  // that are enabled
  bool is_software() const { return properties().deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU; }

  const tp::Context& context() const;

  // Thread-safe.
  VkResult submit(const VkSubmitInfo& info, VkFence fence) const;
  // Fails with Internal, quoting them, if validation has given messages since the last call.
  void check_validation() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// A context on a device if there is one, and on none otherwise.
class Host {
 public:
  explicit Host(DeviceOptions options = {});
  Host(const Host&) = delete;
  Host& operator=(const Host&) = delete;
  ~Host() = default;

  // Null when there is no Vulkan; device_error() then says why.
  const Device* device() const { return device_.get(); }
  const std::string& device_error() const { return device_error_; }
  const tp::Context& context() const { return device_ ? device_->context() : context_; }

 private:
  DeviceOptions options_;
  std::unique_ptr<Device> device_;
  std::string device_error_;
  tp::Context context_;
};

}  // namespace kit
