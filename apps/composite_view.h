// Shows a composite in the viewer.
#pragma once

#include "apps/footage.h"
#include "apps/scene_options.h"

namespace app {

// Returns when the window is closed. A video plays in a loop.
void view_composite(const std::string& character, const FootageOptions& footage, const SceneOptions& scene,
                    const PassOptions& pass);

}  // namespace app
