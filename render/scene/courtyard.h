// The built-in scene.
#pragma once

#include "render/scene/scene.h"

namespace render {

// An arcaded courtyard round a fountain. The seed sets its colours, furnishing, light and camera.
Scene make_courtyard(uint32_t seed);

}  // namespace render
