// Opens a scene for baking.
#include "studio/bake/gltf/source.h"

#include "base/path.h"
#include "render/scene/formats.h"
#include "render/scene/load.h"
#include "studio/bake/gltf/export.h"
#include "studio/bake/gltf/import.h"
#include "studio/bake/gltf/record.h"

namespace studio {
namespace {

BakeSource read_back(GltfDocument document, const std::string& path, const std::vector<std::string>& warnings) {
  const kit::Bytes bytes = document.encode();
  render::GltfFile file(path, bytes);
  BakeSource source{.document = std::move(document)};
  source.scene = render::read_gltf(file, source.origins);
  render::finish_reading(source.scene);
  for (const std::string& warning : warnings) render::warn(source.scene, warning);
  return source;
}

BakeSource source_from_scene(const render::Scene& scene, const std::string& path) {
  return read_back(export_scene(scene), path, scene.warnings);
}

BakeSource source_from_gltf(std::span<const std::byte> bytes, const std::string& path) {
  try {
    render::GltfFile file(path, bytes);
    std::vector<std::string> warnings;
    GltfDocument document = import_gltf(file, warnings);
    const bool was_baked = undo_bake(document);
    BakeSource source = read_back(std::move(document), path, warnings);
    source.was_baked = was_baked;
    return source;
  } catch (const Json::exception& error) {
    kit::refuse("{}", render::describe(error));
  }
}

}  // namespace

BakeSource decode_source(std::span<const std::byte> file, const std::string& path) {
  if (!render::is_gltf(path, kit::as_text(file))) return source_from_scene(render::decode_scene(file, path), path);
  try {
    return source_from_gltf(file, path);
  } catch (const kit::InputError& error) {
    render::decode_scene(file, path);  // if it refuses too, it names the place in the user's own files
    kit::refuse("{}: {}", path, error.what());
  }
}

BakeSource open_source(const std::string& name) {
  if (tensorpass::is_builtin(name)) return source_from_scene(render::load_scene(name), name);
  return decode_source(kit::read_file(name), name);
}

}  // namespace studio
