// The steps of a bake, from a scene to the bytes of a .glb. docs/baking.md describes them.
#pragma once

#include "studio/bake/refine.h"
#include "studio/bake/texture/bake_textures.h"

namespace studio {

struct BakeSource;

struct BakeOptions {
  float error = 0.05F;  // as mean FLIP over an object's pixels
  bool lods = true, proxies = true, impostors = true;
  std::optional<uint32_t> refine_views;  // with 0, as many as suit the device
  TextureMode textures = TextureMode::Bc;
  uint32_t neural_steps = 0;
  bool small_fallbacks = false;
  // `unit` is a plural, and changes with the step.
  std::function<void(std::string_view unit, size_t done, size_t total)> on_progress;
};

struct BakedLevel {
  size_t triangles = 0;
  float pixels = 0;  // across the mesh, when the level has taken over
  bool impostor = false;
  std::optional<RefinedLevel> refined;
};

struct BakedMesh {
  std::string name;  // of its first node
  bool proxy = false;
  size_t triangles = 0;   // of a proxy: 0
  bool measured = false;  // its levels were rendered, and held to the budget
  std::vector<BakedLevel> levels;
};

struct Baked {
  kit::Bytes file;
  std::vector<BakedMesh> meshes;
  std::vector<BakedTexture> textures;
  std::optional<render::Scene> unrefined;  // the baked scene without its refined levels, if it has any
  std::vector<std::string> warnings;       // besides those of the source
};

Baked bake(const kit::Device& device, BakeSource source, const BakeOptions& options);

}  // namespace studio
