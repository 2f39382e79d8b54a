// Turns a scene's images into block-compressed mip chains or neural textures, and writes them into a glTF document.
#pragma once

#include <functional>

#include "kit/device.h"
#include "render/scene/scene.h"

namespace studio {

class GltfWriter;

// Bc chooses each image's coding by the error budget. Bc1 and Bc7 fix that of all but normal and occlusion maps.
// Neural is Bc for the materials that a neural texture does not suit.
enum class TextureMode : uint8_t { Bc, Bc1, Bc7, Neural, Keep };
inline constexpr std::array<std::string_view, 5> kTextureModeNames{"bc", "bc1", "bc7", "neural", "keep"};

struct TextureOptions {
  TextureMode mode = TextureMode::Bc;
  float error = 0.05F;        // the scene's budget, as mean FLIP
  uint32_t neural_steps = 0;  // passes over a material's texels; 0 suits the device
  std::function<void(size_t done, size_t total)> on_progress;
  // Materials from this one on were fitted to pictures, which BC1 colours or a neural texture would undo.
  size_t first_fitted_material = SIZE_MAX;
};

// One mip chain or neural texture. docs/textures.md defines the figures.
struct BakedTexture {
  std::string name;    // of the first material that uses it, and of the map
  std::string format;  // "bc7", "neural" and so on
  uint32_t width = 0, height = 0, levels = 0;
  uint64_t bytes = 0;
  uint64_t bc_bytes = 0;  // of a neural texture's maps as TextureMode::Bc stores them; else 0
  double psnr = 0;        // of the first level, in dB; 100 if it is exact
  double psnr_all_levels = 0;
};

// Fills Scene::chains and Scene::neural_textures, and points the materials at them. The images stay, as fallbacks.
std::vector<BakedTexture> bake_textures(const kit::Device& device, render::Scene& scene, const TextureOptions& options);

// Call it last: it writes any new material that is not yet in the document.
void write_textures(GltfWriter& writer);

}  // namespace studio
