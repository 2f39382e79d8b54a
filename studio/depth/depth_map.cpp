// Turns an image's samples into metres.
#include "studio/depth/depth_map.h"

#include <algorithm>

namespace studio {

float DepthMap::measured_share() const {
  const auto measured = std::ranges::count_if(metres, [](float depth) { return depth > 0; });
  return static_cast<float>(measured) / static_cast<float>(std::max<size_t>(metres.size(), 1));
}

DepthMap to_depth_map(const kit::Image& image, std::optional<float> units_per_metre, std::string_view name) {
  if (image.type == kit::SampleType::U8 && !units_per_metre) {
    kit::refuse("{}: 8-bit depth has no usual unit\n  give --depth-scale, or use the sensor's 16-bit image", name);
  }
  const bool floats = kit::is_float(image.type);
  const float peak = floats ? 1.0F : image.type == kit::SampleType::U8 ? 255.0F : 65535.0F;
  const float scale = peak / units_per_metre.value_or(floats ? 1.0F : 1000.0F);
  constexpr float kLargestHalf = 65504;  // renderers write it, or more, for the sky
  DepthMap depth{{image.width, image.height}, kit::to_floats(kit::convert(image, 1, kit::SampleType::F32))};
  for (float& value : depth.metres) value = value > 0 && value < (floats ? kLargestHalf : 1) ? value * scale : 0;
  return depth;
}

}  // namespace studio
