// The passes that work on the lit picture. They read and replace the frame's "color".
#pragma once

#include "render/frame.h"

namespace render {

void add_taa(Frame& frame);
// Gives one texel that holds the automatic exposure in stops, or 0 if that is off.
Resource add_exposure(Frame& frame);
void add_bloom(Frame& frame);
void add_tone_map(Frame& frame, Resource stops);

}  // namespace render
