// Decodes a whole neural texture, by running its network as a tensorpass pass.
#pragma once

#include "kit/device.h"
#include "render/scene/scene.h"

namespace render {

// All levels of each map as 8-bit RGBA, with 1 in the components that it lacks. A map that it lacks has no levels.
std::array<MipChain, kSlotCount> decode_neural_texture(const kit::Device& device, const NeuralTexture& texture);

}  // namespace render
