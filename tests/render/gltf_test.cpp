// The glTF reader on small files made here, whole and damaged.
#include <nlohmann/json.hpp>

#include <set>

#include "files/scratch.h"
#include "render/scene/camera.h"
#include "render/scene/load.h"

namespace render {
namespace {

using nlohmann::json;

template <typename T>
void append(kit::Bytes& bytes, const std::vector<T>& values) {
  for (const std::byte byte : std::as_bytes(std::span(values))) bytes.push_back(byte);
}

class Gltf : public testing::Test {
 protected:
  // A strip of two triangles with interleaved, quantised positions and colours. A sparse entry moves the last corner.
  Gltf() {
    append<int16_t>(buffer, {0, 0, 0, 0, 255, -1, 2, 0, 0, 0, 0, -1, 0, 2, 0, 0, 0, -1, 9, 9, 9, 0, 0, -1});
    append<int16_t>(buffer, {3, 2, 2, -2});
    kit::write_file(scratch / "a b.bin", buffer);
    kit::write_image(scratch / "map.png", kit::make_image(2, 3, 1, kit::SampleType::U16));
  }

  Scene load(const json& root) const {
    const std::string text = root.dump();
    kit::write_file(scratch / "scene.gltf", std::as_bytes(std::span(text)));
    return load_scene(scratch / "scene.gltf");
  }

  json with(const char* pointer, const json& value) const {
    json changed = document;
    changed[json::json_pointer(pointer)] = value;
    return changed;
  }

  kit::Bytes as_glb() const {
    json root = document;
    root["buffers"][0].erase("uri");
    std::string text = root.dump();
    text.resize((text.size() + 3) / 4 * 4, ' ');
    const auto size = [](size_t bytes) { return static_cast<uint32_t>(bytes); };
    kit::Bytes glb;
    append<uint32_t>(glb, {0x46546c67, 2, size(28 + text.size() + buffer.size()), size(text.size()), 0x4e4f534a});
    append<char>(glb, {text.begin(), text.end()});
    append<uint32_t>(glb, {size(buffer.size()), 0x004e4942});
    append(glb, buffer);
    return glb;
  }

  Scratch scratch;
  kit::Bytes buffer;
  json document = json::parse(R"({
    "asset": {"version": "2.0"}, "extensionsRequired": ["KHR_mesh_quantization"],
    "scene": 0, "scenes": [{"nodes": [0]}],
    "nodes": [{"translation": [10, 0, 0], "rotation": [0, 0.70710678, 0, 0.70710678], "children": [1, 2]},
              {"mesh": 0, "scale": [1, 3, 1]}, {"camera": 0, "matrix": [2,0,0,0, 0,2,0,0, 0,0,2,0, 0,0,5,1]}],
    "cameras": [{"type": "perspective", "perspective": {"yfov": 1, "znear": 0.5}}],
    "meshes": [{"primitives": [{"mode": 5, "material": 0, "attributes": {"POSITION": 0, "COLOR_0": 1}}]}],
    "materials": [{"alphaMode": "MASK", "emissiveFactor": [1, 0, 0.5],
      "extensions": {"KHR_materials_emissive_strength": {"emissiveStrength": 4}},
      "occlusionTexture": {"index": 0, "extensions": {"KHR_texture_transform":
        {"offset": [0, 1], "rotation": 1.57079633, "scale": [0.5, 0.25], "texCoord": 1}}}}],
    "textures": [{"source": 0, "sampler": 0}], "images": [{"uri": "map.png"}],
    "samplers": [{"magFilter": 9728, "minFilter": 9985, "wrapS": 33648, "wrapT": 33071}],
    "accessors": [
      {"bufferView": 0, "componentType": 5122, "type": "VEC3", "count": 4, "sparse": {"count": 1,
        "indices": {"bufferView": 1, "componentType": 5123}, "values": {"bufferView": 1, "byteOffset": 2}}},
      {"bufferView": 0, "byteOffset": 8, "componentType": 5121, "normalized": true, "type": "VEC4", "count": 4}],
    "bufferViews": [{"buffer": 0, "byteLength": 48, "byteStride": 12}, {"buffer": 0, "byteOffset": 48, "byteLength": 8}],
    "buffers": [{"uri": "a%20b.bin", "byteLength": 56}]})");
};

void expect_near(const glm::vec3& value, const glm::vec3& expected) {
  for (int i = 0; i < 3; ++i) EXPECT_NEAR(value[i], expected[i], 1e-5) << "component " << i;
}

TEST_F(Gltf, ReadsInterleavedQuantisedAndSparseAccessors) {
  const Scene scene = load(document);
  ASSERT_EQ(scene.vertices.size(), 4U);
  expect_near(scene.vertices[1].position, {2, 0, 0});
  expect_near(scene.vertices[3].position, {2, 2, -2});
  EXPECT_EQ(scene.vertices[0].color, glm::vec4(1, 0, 1, 1));
  EXPECT_TRUE(scene.warnings.empty());
}

TEST_F(Gltf, StripsAndFansKeepTheirWinding) {
  EXPECT_EQ(load(document).indices, (std::vector<uint32_t>{0, 1, 2, 1, 3, 2}));
  EXPECT_EQ(load(with("/meshes/0/primitives/0/mode", 6)).indices, (std::vector<uint32_t>{1, 2, 0, 2, 3, 0}));
}

TEST_F(Gltf, PlacesMeshesAndCamerasThroughTheHierarchy) {
  const Scene scene = load(document);
  expect_near(world_bounds(scene).low, {8, 0, -2});
  expect_near(world_bounds(scene).high, {10, 6, 0});
  const Camera camera = choose_camera(scene, 1);
  expect_near(position(camera), {15, 0, 0});
  expect_near(camera.world_from_camera[2], {1, 0, 0});
  expect_near(position(orbit(camera, 3.14159265F)), {3, 0, 0});
  EXPECT_EQ(camera.vertical_fov, 1);
}

TEST_F(Gltf, ReadsMaterialsSamplersAndTextureTransforms) {
  const Material material = load(document).materials.at(0);
  expect_near(material.emissive, {4, 0, 2});
  EXPECT_EQ(material.alpha_cutoff, 0.5F);
  const Texture texture = material.textures[kOcclusionMap].value();
  EXPECT_EQ(texture.sampler, (Sampler{Filter::Nearest, Filter::Linear, Filter::Nearest, Wrap::Mirror, Wrap::Clamp}));
  EXPECT_EQ(texture.uv_set, 1U);
  expect_near(glm::vec3(texture.uv_transform * glm::vec3(1, 1, 1), 0), {0.25F, 0.5F, 0});
}

TEST_F(Gltf, DataUrisAndBinaryFilesGiveTheSameScene) {
  const char* uri =
      "data:application/octet-stream;base64,AAAAAAAAAAD/AP//AgAAAAAAAAAAAP//AAACAAAAAAAAAP//CQAJAAkAAAAAAP//AwACAAIA/"
      "v8=";
  expect_near(load(with("/buffers/0/uri", uri)).vertices.at(3).position, {2, 2, -2});
  kit::write_file(scratch / "binary.GLB", as_glb());
  expect_near(load_scene(scratch / "binary.GLB").vertices.at(3).position, {2, 2, -2});
}

TEST_F(Gltf, RefusalsNameTheCause) {
  const auto refused = [&](const char* pointer, const json& value, const char* words) {
    return refuses([&] { load(with(pointer, value)); }, words);
  };
  EXPECT_TRUE(refused("/extensionsRequired/0", "EXT_made_up", "scene.gltf: requires EXT_made_up"));
  EXPECT_TRUE(refused("/asset/version", "1.0", "is glTF 1.0"));
  EXPECT_TRUE(refused("/nodes/1/children", {0}, "nodes[0]: is its own ancestor"));
  EXPECT_TRUE(refused("/nodes/1/mesh", 7, "nodes[1]: meshes[7] does not exist"));
  EXPECT_TRUE(refused("/accessors/0/count", 5, "accessors[0]: needs 54 bytes"));
  EXPECT_TRUE(refused("/meshes/0/primitives/0/indices", 0, "the index -2 is not one of its 4 vertices"));
  EXPECT_TRUE(refused("/buffers/0/uri", "gone.bin", "gone.bin: cannot read"));
  EXPECT_TRUE(refused("/images/0/uri", "https://example.invalid/a.png", "only files and data URIs"));
  EXPECT_TRUE(refused("/scenes/0/nodes", {2}, "has no triangles"));
  EXPECT_TRUE(refuses([&] { load_scene(scratch / "map.png"); }, "map.png: not a glTF file"));
  EXPECT_TRUE(refuses([] { load_scene("builtin:courtyard:x"); }, "no such built-in scene"));
}

TEST_F(Gltf, SaysWhatItLeavesOut) {
  EXPECT_EQ(load(with("/extensionsUsed", {"KHR_lights_punctual"})).warnings,
            std::vector<std::string>{"extensions are ignored: KHR_lights_punctual"});
}

// The renderer trusts these.
void expect_references_in_range(const Scene& scene) {
  for (const uint32_t index : scene.indices) ASSERT_LT(index, scene.vertices.size());
  for (const Primitive& primitive : scene.primitives) ASSERT_LT(primitive.material, scene.materials.size());
}

TEST_F(Gltf, AnyOneWrongValueIsRefusedOrHarmless) {
  std::set<std::string> pointers;
  const json leaves = document.flatten();
  for (const auto& leaf : leaves.items()) {
    for (json::json_pointer at(leaf.key()); !at.empty(); at.pop_back()) pointers.insert(at.to_string());
  }
  int refusals = 0;
  for (const std::string& pointer : pointers) {
    for (const json& value : json::parse(R"([null, -1, 0, 3, 4294967297, 1e300, "x", [], [[1]], {"a": 1}])")) {
      SCOPED_TRACE(pointer + " = " + value.dump());
      try {
        expect_references_in_range(load(with(pointer.c_str(), value)));
      } catch (const kit::InputError&) {
        ++refusals;
      }
    }
  }
  EXPECT_GT(refusals, 500);
}

TEST_F(Gltf, EveryTruncationIsRefused) {
  const kit::Bytes glb = as_glb();
  for (size_t size = 0; size < glb.size(); size += 3) {
    kit::write_file(scratch / "cut.glb", std::span(glb).first(size));
    ASSERT_TRUE(refuses([&] { load_scene(scratch / "cut.glb"); }, "cut.glb: ")) << size;
  }
}

TEST_F(Gltf, ADeepHierarchyNeedsNoDeepStack) {
  constexpr int kDepth = 30000;
  document.erase("scenes");
  document["nodes"] = json::array();
  for (int i = 1; i < kDepth; ++i) document["nodes"].push_back({{"children", {i}}});
  document["nodes"].push_back({{"mesh", 0}});
  EXPECT_EQ(load(document).nodes.size(), size_t{kDepth});
}

}  // namespace
}  // namespace render
