// A camera's way through time, read from a JSON file. docs/renderer.md gives the format.
#pragma once

#include "render/scene/scene.h"

namespace render {

struct CameraKey {
  double time = 0;  // seconds
  glm::vec3 position{0}, target{0};
  float roll = 0;             // radians, clockwise as the camera sees it
  float vertical_fov = 0.6F;  // radians
  bool cut = false;           // the camera jumps to this key, and does not travel to it
};

struct CameraPath {
  std::vector<CameraKey> keys;  // at least one, in order of time
  bool smooth = true;           // a spline, and not straight lines

  // Holds the ends outside them.
  Camera at(double seconds) const;
  // Whether there is a cut after `from`, and no later than `to`.
  bool cuts(double from, double to) const;
};

// `name` labels errors.
CameraPath parse_camera_path(std::span<const std::byte> bytes, std::string_view name);
CameraPath read_camera_path(const std::string& path);

}  // namespace render
