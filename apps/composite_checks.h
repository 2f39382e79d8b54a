// Warns of depth that would spoil a composite without any error.
#pragma once

#include "apps/footage.h"

namespace app {

// If the depth is far from the light file's ground, as it is in the wrong unit. Call it on the first frame.
void warn_of_depth_off_the_ground(const FootageOptions& options, const Footage& footage);

// Finds whether depth hides the character in every frame that it is in.
class HiddenWatch {
 public:
  // After each frame. It reads images back only until the character has shown.
  void look(const kit::Device& device, const render::FrameImages& images);
  void warn(const std::string& depth_path) const;

 private:
  bool was_drawn_ = false, was_seen_ = false;
};

}  // namespace app
