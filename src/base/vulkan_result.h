// Turns a failed VkResult into an Error.
#pragma once

#include <vulkan/vulkan_core.h>

namespace tensorpass {

// `action` completes "Vulkan could not ...".
void check_vulkan(VkResult result, const char* action);

}  // namespace tensorpass
