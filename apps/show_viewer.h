// Starts the viewer, for the commands that show a window.
#pragma once

#include "apps/scene_options.h"
#include "apps/viewer/options.h"

namespace app {

// Set-up B has the passes, and A the same settings without them.
viewer::Options viewer_options(const std::string& scene, const SceneOptions& options, const PassOptions& pass);

// Returns when the window is closed. Fails with Unavailable if there is no display, or the viewer's library does not
// load.
void show_viewer(const viewer::Options& options);

}  // namespace app
