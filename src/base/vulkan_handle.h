// Ownership of an object that a VkDevice made.
#pragma once

#include <vulkan/vulkan_core.h>

#include <utility>

#include "base/vulkan_result.h"

namespace tensorpass {

// A VkDevice, with the callbacks through which its objects take host memory. It converts to and from a bare one.
struct DeviceHandle {
  // NOLINTBEGIN(google-explicit-constructor)
  DeviceHandle(VkDevice given = VK_NULL_HANDLE, const VkAllocationCallbacks* given_callbacks = nullptr)
      : device(given), callbacks(given_callbacks) {}
  operator VkDevice() const { return device; }
  // NOLINTEND(google-explicit-constructor)

  VkDevice device;
  const VkAllocationCallbacks* callbacks;
};

template <typename Handle>
class Owned {
 public:
  using Destroy = void(VKAPI_PTR*)(VkDevice, Handle, const VkAllocationCallbacks*);

  Owned() = default;
  Owned(DeviceHandle device, Handle handle, Destroy destroy) : device_(device), handle_(handle), destroy_(destroy) {}
  // Calls a function of vkCreateFence's form. `action` is as for check_vulkan.
  template <typename Create, typename Info>
  Owned(DeviceHandle device, Create create, Destroy destroy, const Info& info, const char* action)
      : device_(device), destroy_(destroy) {
    check_vulkan(create(device, &info, device.callbacks, &handle_), action);
  }
  Owned(Owned&& other) noexcept { swap(other); }
  Owned& operator=(Owned&& other) noexcept {
    Owned(std::move(other)).swap(*this);
    return *this;
  }
  ~Owned() {
    if (handle_ != VK_NULL_HANDLE) destroy_(device_, handle_, device_.callbacks);
  }

  Handle get() const { return handle_; }
  // For the functions that take an array.
  const Handle* address() const { return &handle_; }

 private:
  void swap(Owned& other) noexcept {
    std::swap(device_, other.device_);
    std::swap(handle_, other.handle_);
    std::swap(destroy_, other.destroy_);
  }

  DeviceHandle device_;
  Handle handle_ = VK_NULL_HANDLE;
  Destroy destroy_ = nullptr;
};

}  // namespace tensorpass
