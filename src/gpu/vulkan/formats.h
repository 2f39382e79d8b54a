// What a shader can do with an image of a given format.
#pragma once

#include <vulkan/vulkan_core.h>

#include <optional>

#include "base/texels.h"

namespace tensorpass {

// How a shader must declare a view of this format; for depth and stencil together, the depth's. Nothing if the
// library's shaders cannot use it.
std::optional<Texels> texels_of(VkFormat format);

// Whether a view of this format, of one aspect or another, suits a shader that is declared so.
bool can_bind(VkFormat format, Texels declared);

}  // namespace tensorpass
