// Runs the steps of a bake in order.
#include "studio/bake/bake.h"

#include <algorithm>
#include <set>

#include "render/scene/gltf_levels.h"
#include "render/scene/levels.h"
#include "studio/bake/gltf/fallbacks.h"
#include "studio/bake/gltf/record.h"
#include "studio/bake/gltf/source.h"
#include "studio/bake/gltf/writer.h"
#include "studio/bake/mesh/bake_meshes.h"

namespace studio {
namespace {

size_t triangles_of(const render::Scene& scene, std::span<const uint32_t> primitives) {
  size_t count = 0;
  for (const uint32_t index : primitives) count += scene.primitives[index].index_count / 3;
  return count;
}

std::vector<BakedMesh> describe_meshes(const render::Scene& scene, const std::set<uint32_t>& measured,
                                       std::span<const RefinedLevel> refined) {
  std::vector<BakedMesh> meshes;
  std::set<std::vector<uint32_t>> seen;
  for (uint32_t index = 0; index < scene.nodes.size(); ++index) {
    const render::Node& node = scene.nodes[index];
    const bool proxy = node.primitives.empty();
    if (node.levels.empty() || !seen.insert(proxy ? node.levels[0].primitives : node.primitives).second) continue;
    const float radius = render::model_radius(scene, proxy ? node.levels[0].primitives : node.primitives);
    BakedMesh mesh{node.name, proxy, triangles_of(scene, node.primitives), measured.contains(index)};
    for (const render::Level& level : node.levels) {
      mesh.levels.push_back({triangles_of(scene, level.primitives), pixels_at_takeover(radius, level),
                             render::impostor_views(scene, level) != 0});
    }
    for (const RefinedLevel& level : refined) {
      if (level.nodes[0] == index) mesh.levels[level.level].refined = level;
    }
    meshes.push_back(std::move(mesh));
  }
  return meshes;
}

std::optional<render::Scene> without_refinement(const render::Scene& scene, std::span<const RefinedLevel> refined) {
  if (std::ranges::none_of(refined, &RefinedLevel::kept)) return std::nullopt;
  render::Scene plain = scene;
  for (const RefinedLevel& level : refined) {
    for (const uint32_t node : level.nodes) plain.nodes[node].levels[level.level] = level.plain;
  }
  return plain;
}

// With no record of a bake, these may be an artist's own work.
void warn_of_earlier_work(render::Scene& scene, const BakeOptions& options) {
  const auto warn_of = [&](std::string_view what, std::string_view extensions) {
    scene.warnings.push_back(fmt::format(
        "the {} that it came with are kept, and not held to the budget\n  to have new ones, bake a scene without {}",
        what, extensions));
  };
  if (options.lods && render::has_levels(scene)) warn_of("levels of detail", "MSFT_lod and TP_lod");
  if (options.textures != TextureMode::Keep && !(scene.chains.empty() && scene.neural_textures.empty())) {
    warn_of("compressed textures", "MSFT_texture_dds and TP_neural_texture");
  }
}

kit::Bytes write_baked(BakeSource& source, bool small_fallbacks) {
  GltfDocument& document = source.document;
  const Json original = document.root;
  const size_t original_bytes = document.binary.size();
  GltfWriter writer(source.scene, document, std::move(source.origins));
  write_lods(writer);
  write_textures(writer);
  if (!small_fallbacks || shrink_fallbacks(writer) == 0) {
    record_bake(original, original_bytes, document);
  } else {
    record_final_bake(document);
  }
  return document.encode();
}

}  // namespace

Baked bake(const kit::Device& device, BakeSource source, const BakeOptions& options) {
  const auto progress = [&](std::string_view unit) {
    return [&options, unit](size_t done, size_t total) {
      if (options.on_progress) options.on_progress(unit, done, total);
    };
  };
  render::Scene& scene = source.scene;
  scene.warnings.clear();
  std::vector<uint32_t> with_own_levels;
  for (uint32_t index = 0; index < scene.nodes.size(); ++index) {
    if (!scene.nodes[index].levels.empty()) with_own_levels.push_back(index);
  }
  warn_of_earlier_work(scene, options);

  std::set<uint32_t> measured;
  if (options.lods) {
    measured =
        bake_meshes(device, scene, {options.error, options.proxies, options.impostors, progress("steps on meshes")});
  }
  const size_t first_refined_material = scene.materials.size();
  std::vector<RefinedLevel> refined;
  if (options.refine_views) {
    refined = refine_levels(device, scene, with_own_levels, {*options.refine_views, progress("steps of refining")});
    if (refined.empty()) scene.warnings.emplace_back("nothing is refined: no mesh has a level that suits it");
  }
  Baked baked{.meshes = describe_meshes(scene, measured, refined)};
  baked.textures = bake_textures(
      device, scene,
      {options.textures, options.error, options.neural_steps, progress("steps on textures"), first_refined_material});
  baked.unrefined = without_refinement(scene, refined);
  try {
    baked.file = write_baked(source, options.small_fallbacks);
  } catch (const Json::exception& error) {
    kit::refuse("the scene's glTF is damaged: {}", render::describe(error));
  }
  baked.warnings = std::move(scene.warnings);
  return baked;
}

}  // namespace studio
