// Names the Vulkan results that a user can act on.
#include "base/vulkan_result.h"

#include "base/error.h"

namespace tensorpass {

void check_vulkan(VkResult result, const char* action) {
  const auto report = [&](ErrorCode code, const char* cause) {
    fail(code, "Vulkan could not {}: {} (VkResult {})", action, cause, static_cast<int>(result));
  };
  switch (result) {
    case VK_ERROR_OUT_OF_HOST_MEMORY: return report(ErrorCode::OutOfMemory, "out of host memory");
    case VK_ERROR_OUT_OF_DEVICE_MEMORY: return report(ErrorCode::OutOfMemory, "out of device memory");
    case VK_ERROR_DEVICE_LOST: return report(ErrorCode::DeviceFault, "the device was lost");
    case VK_TIMEOUT: return report(ErrorCode::DeviceFault, "it took too long");
    case VK_ERROR_INCOMPATIBLE_DRIVER: return report(ErrorCode::Unavailable, "no driver was found");
    case VK_ERROR_INITIALIZATION_FAILED: return report(ErrorCode::Unavailable, "initialisation failed");
    case VK_ERROR_LAYER_NOT_PRESENT: return report(ErrorCode::Unavailable, "a layer is missing");
    case VK_ERROR_EXTENSION_NOT_PRESENT:
    case VK_ERROR_FEATURE_NOT_PRESENT:
    case VK_ERROR_FORMAT_NOT_SUPPORTED: return report(ErrorCode::Unavailable, "the device lacks a feature");
    default:
      if (result < 0) report(ErrorCode::DeviceFault, "the driver gave an error");
  }
}

}  // namespace tensorpass
