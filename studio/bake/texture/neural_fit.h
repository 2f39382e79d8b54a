// Fits a neural texture to a material's maps on the GPU.
#pragma once

#include <functional>

#include "kit/device.h"
#include "render/scene/scene.h"

namespace studio {

// In one fit, so that no buffer reaches 2 GiB.
inline constexpr size_t kMostFittedLatents = (size_t{1} << 27) - 1;

// Fills the latents and weights of `texture`, whose other fields say what to fit. `maps` are whole 8-bit RGBA chains of
// its size. A step passes over all their levels once. The same device gives the same result each time.
void fit_neural_texture(const kit::Device& device, const std::array<render::MipChain, render::kSlotCount>& maps,
                        uint32_t steps, const std::function<void(float done)>& on_progress,
                        render::NeuralTexture& texture);

}  // namespace studio
