// Joins a pass's stages by the names of their inputs and outputs.
#pragma once

#include "model/stages.h"
#include "pass/pass_file_settings.h"

namespace tensorpass {

// Settles which outputs the host is given and which past images are fed back, and refuses names that do not meet as
// they should. `tables` has each stage's settings.
void link_stages(std::span<PassStage> stages, std::span<const Setting> tables);

}  // namespace tensorpass
