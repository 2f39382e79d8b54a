// A fitted light in the forms that other programs read.
#pragma once

#include "kit/files/image.h"
#include "studio/light/light_file.h"

namespace studio {

// A .gltf file with the sun as a KHR_lights_punctual light, the materials and the cameras. The ambient term, for which
// glTF has no place, is in the scene's extras.
std::string format_gltf(const LightFile& file);

// An equirectangular image, as the renderer maps it. Nothing in it is negative, yet its ambient part has the light's
// nine coefficients wherever a real environment could.
kit::Image make_environment_map(const Light& light, uint32_t height = 256);

}  // namespace studio
