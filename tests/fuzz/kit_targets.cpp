// The targets in the kit and the renderer.
#include <span>

#include "files/scratch.h"
#include "kit/files/codecs.h"
#include "kit/files/exif.h"
#include "kit/files/npy.h"
#include "render/scene/camera_path.h"
#include "render/scene/dds.h"
#include "render/scene/mip_chain.h"
#include "render/variants/manifest.h"
#include "scene/checks.h"
#include "studio/bake/gltf/record.h"
#include "studio/bake/gltf/source.h"
#include "studio/light/light_file.h"
#include "studio/simplify/text.h"
#include "targets.h"

namespace fuzz {
namespace {

template <typename Action>
void allowing_input_error(std::string_view bytes, Action action) {
  try {
    action(std::as_bytes(std::span(bytes)));
  } catch (const kit::InputError&) {  // NOLINT(bugprone-empty-catch): a refusal is a right answer
  }
}

}  // namespace

void npy(std::string_view bytes) {
  allowing_input_error(bytes, [](auto file) {
    const kit::Array array = kit::decode_npy(file, "fuzz.npy");
    kit::to_floats(array);
    const kit::Array again = kit::decode_npy(kit::encode_npy(array), "again.npy");
    if (again.shape != array.shape || again.data != array.data) throw std::logic_error("an array changed when saved");
  });
}

void hdr(std::string_view bytes) {
  allowing_input_error(bytes, [](auto file) { kit::encode_hdr(kit::decode_hdr(file)); });
}

void dds(std::string_view bytes) {
  allowing_input_error(bytes, [](auto file) {
    const std::optional<render::MipChain> chain = render::decode_dds(file);
    for (size_t level = 0; chain && level < chain->levels.size(); ++level) render::decode_level(*chain, level);
  });
}

void exif(std::string_view bytes) {
  allowing_input_error(bytes, kit::read_shooting);
  kit::apply_exif_orientation(kit::make_image(3, 2, 3, kit::SampleType::U8), std::as_bytes(std::span(bytes)));
}

void json(std::string_view bytes) {
  allowing_input_error(bytes, [](auto file) { render::parse_camera_path(file, "fuzz.json"); });
  allowing_input_error(bytes, [](auto file) { render::parse_variants(file, "fuzz.json"); });
  allowing_input_error(bytes, [](auto file) { studio::decode_light_file(file, "fuzz.json"); });
  allowing_input_error(bytes, [](auto file) { studio::decode_camera_track(file, "fuzz.json"); });
}

// Only its tokens are ours to find.
void glsl(std::string_view bytes) {
  const studio::simplify::ShaderText text{std::string(bytes)};
  text.one_token_a_line();
  if (text.size() == 0) return;
  const int last = std::min(text.find_outside_brackets(0, ";"), text.size() - 1);
  text.quote({0, last});
  if (text.edited({text.wrap({0, last}, "", "")}) != bytes) throw std::logic_error("an empty edit changed a shader");
}

// What opens with a comment is OBJ, and from its first `newmtl` on it is the file fuzz.mtl.
void scene(std::string_view bytes) {
  static const Scratch folder;
  const bool is_obj = bytes.starts_with('#');
  const size_t materials = is_obj ? std::min(bytes.find("newmtl"), bytes.size()) : bytes.size();
  if (is_obj) kit::write_file(folder / "fuzz.mtl", std::as_bytes(std::span(bytes).subspan(materials)));
  allowing_input_error(bytes.substr(0, materials), [&](auto file) {
    render::expect_usable(render::decode_scene(file, folder / (is_obj ? "fuzz.obj" : "fuzz.gltf")));
    if (testing::Test::HasFailure()) throw std::logic_error("the renderer could not use this scene");
  });
}

// Whatever opens for baking must also be written, and open again.
void bake(std::string_view bytes) {
  static const Scratch folder;
  const std::string path = folder / (bytes.starts_with('#') ? "fuzz.obj" : "fuzz.gltf");
  std::optional<studio::BakeSource> source;
  allowing_input_error(bytes, [&](auto file) { source = studio::decode_source(file, path); });
  if (!source) return;
  studio::record_bake(studio::Json(source->document.root), source->document.binary.size(), source->document);
  studio::decode_source(source->document.encode(), folder / "again.glb");
}

}  // namespace fuzz
