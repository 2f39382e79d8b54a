// The options that say how a photo and its depth were taken, which `fit` and `composite` share.
#pragma once

#include "apps/options.h"
#include "studio/depth/depth_map.h"
#include "studio/fit/photo.h"

namespace app {

// An option whose value is numbers with commas between them, as many as one of `counts`.
Option add_numbers(Command& command, const char* name, const std::vector<size_t>& counts,
                   const std::function<void(const std::vector<float>&)>& take, const std::string& help);

struct LensOptions {
  std::vector<float> intrinsics;  // F, or FX,FY,CX,CY
  double vertical_fov_degrees = 0;

  // Nothing if neither was given.
  std::optional<studio::Intrinsics> for_size(glm::uvec2 size) const;
};

struct DepthOptions {
  std::string path;
  double units_per_metre = 0;
  LensOptions lens;
  glm::mat4 camera_from_sensor{1};

  // Of an image or an .npy file.
  studio::DepthMap read(const std::string& file) const;
  studio::DepthMap convert(const kit::Image& image, std::string_view name) const;
  // Refuses depth of another shape than the photo, unless it has intrinsics of its own.
  studio::DepthSensor sensor(glm::uvec2 depth_size, glm::uvec2 photo_size) const;
};

void add_lens_options(Command& command, LensOptions& options);
void add_depth_options(Command& command, DepthOptions& options, const char* help);

// Integers are taken as sRGB, and floats as linear.
studio::Photo to_photo(const kit::Image& image, std::string name);
// Whether they differ by no more than rounding would make them.
bool have_one_shape(glm::uvec2 a, glm::uvec2 b);

}  // namespace app
