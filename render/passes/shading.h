// The compute passes that turn each pixel's triangle into light. They read and replace the frame's named images.
#pragma once

#include "render/frame.h"

namespace render {

// Names albedo, normal, emission, material, depth and motion. Gives an image of each triangle's own normal, with the
// roughness for shading in alpha, which is negative for an unlit surface.
Resource add_gbuffer(Frame& frame, Resource visibility);

// Fills `ao` with ones.
void add_no_ao(Frame& frame, Resource ao);
// The two stages that fill `ao` from the depth image, yet to be added.
std::array<PixelPass, 2> screen_ao_passes(Frame& frame, Resource face, Resource ao);

// Names color.
void add_shading(Frame& frame, Resource face);
void add_reflections(Frame& frame, Resource face);

// Replaces an image with its mean over the picture's samples so far.
void add_average(Frame& frame, const std::string& name);

}  // namespace render
