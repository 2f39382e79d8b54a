// Images from a depth sensor.
#pragma once

#include <optional>

#include "kit/files/image.h"
#include "studio/light/pinhole.h"

namespace studio {

// Metres along the view axis, and 0 where there is no measurement.
struct DepthMap {
  glm::uvec2 size{0};
  std::vector<float> metres;

  float at(glm::uvec2 texel) const { return metres[size_t{texel.y} * size.x + texel.x]; }
  float measured_share() const;
};

struct DepthSensor {
  std::optional<Intrinsics> intrinsics;  // by default the colour camera's, at the depth image's size
  glm::mat4 camera_from_sensor{1};       // in metres, on the axes of Intrinsics::point_at
};

// From the first channel. Without `units_per_metre`, floats are metres and 16-bit integers are millimetres. Whatever is
// not positive and finite is no measurement, and neither is an integer's largest value.
DepthMap to_depth_map(const kit::Image& image, std::optional<float> units_per_metre, std::string_view name);

}  // namespace studio
