// Lays a neural texture out for the shaders that decode it at each sample.
#pragma once

#include "kit/resources.h"
#include "render/scene/scene.h"

namespace render {

// A NeuralTexture of neural.glsl.
kit::Buffer upload_neural_texture(const kit::Device& device, const NeuralTexture& texture);

// Map::neural in scene.glsl, which is never 0.
uint32_t neural_sampling(const Sampler& sampler);

}  // namespace render
