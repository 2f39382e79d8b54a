// A built-in scene for training.
#pragma once

#include "render/scene/scene.h"

namespace render {

// Random shapes in random materials, some of which move. Each seed gives another: in the open, on a floor or in a room.
Scene make_clutter(uint32_t seed);

}  // namespace render
