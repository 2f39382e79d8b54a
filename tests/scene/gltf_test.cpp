// The glTF reader on small files made here, whole and damaged.
#include <meshoptimizer.h>
#include <nlohmann/json.hpp>

#include <set>

#include "files/scratch.h"
#include "render/scene/camera.h"
#include "render/scene/load.h"
#include "render/scene/pose.h"
#include "scene/checks.h"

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

  Scene load(const json& root) const { return decode_text(root.dump(), scratch / "scene.gltf"); }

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

  size_t add_view(const kit::Bytes& bytes) {
    document["bufferViews"].push_back({{"buffer", 0}, {"byteOffset", buffer.size()}, {"byteLength", bytes.size()}});
    append(buffer, bytes);
    kit::write_file(scratch / "a b.bin", buffer);
    return document["bufferViews"].size() - 1;
  }

  size_t add_accessor(size_t view, int component_type, const char* type, size_t count) {
    document["accessors"].push_back(
        {{"bufferView", view}, {"componentType", component_type}, {"type", type}, {"count", count}});
    return document["accessors"].size() - 1;
  }

  template <typename T = float>
  size_t add(size_t components, const std::vector<T>& values) {
    kit::Bytes bytes;
    append(bytes, values);
    const std::string type = components == 1    ? "SCALAR"
                             : components == 16 ? "MAT4"
                                                : "VEC" + std::to_string(components);
    return add_accessor(add_view(bytes), sizeof(T) == 1 ? 5121 : 5126, type.c_str(), values.size() / components);
  }

  json& primitive() { return document["meshes"][0]["primitives"][0]; }

  // Each vertex hangs evenly on the joints 0 and 1, through two sets. Joint 1 is outside the scene.
  void add_skin() {
    for (const uint8_t set : {uint8_t{0}, uint8_t{1}}) {
      std::vector<uint8_t> joints;
      std::vector<float> weights;
      for (int vertex = 0; vertex < 4; ++vertex) {
        joints.insert(joints.end(), {99, set, 0, 0});
        weights.insert(weights.end(), {0, 2, 0, 0});
      }
      primitive()["attributes"]["JOINTS_" + std::to_string(set)] = add(4, joints);
      primitive()["attributes"]["WEIGHTS_" + std::to_string(set)] = add(4, weights);
    }
    document["nodes"].push_back({{"translation", {0, 4, 0}}});
    document["nodes"].push_back({{"translation", {0, 0, 6}}});
    document["scenes"][0]["nodes"].push_back(3);
    document["nodes"][1]["skin"] = 0;
    const size_t binds = add(16, {1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, -2, 0, 0, 1,  //
                                  1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0,  0, 0, 1});
    document["skins"].push_back({{"joints", {3, 4}}, {"inverseBindMatrices", binds}});
  }

  void add_targets() {
    primitive()["targets"] = {{{"POSITION", add(3, {1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0})}},
                              {{"POSITION", add(3, {0, 0, 8, 0, 0, 0, 0, 0, 0, 0, 0, 0})}}};
    document["meshes"][0]["weights"] = {0.5, 0.25};
  }

  void add_animation(size_t node, const char* path, const char* interpolation, size_t values) {
    const json sampler{{"input", add(1, {1, 3})}, {"output", values}, {"interpolation", interpolation}};
    const json channel{{"sampler", 0}, {"target", {{"node", node}, {"path", path}}}};
    document["animations"].push_back({{"samplers", {sampler}}, {"channels", {channel}}});
  }

  void add_lights_and_instances() {
    document["extensions"]["KHR_lights_punctual"]["lights"] = json::parse(
        R"([{"type": "spot", "color": [1, 0.5, 0], "intensity": 7, "range": 9, "spot": {"innerConeAngle": 0.25}}])");
    document["nodes"][2]["extensions"]["KHR_lights_punctual"]["light"] = 0;
    document["nodes"][0]["mesh"] = 0;
    document["nodes"][0]["extensions"]["EXT_mesh_gpu_instancing"]["attributes"] = {
        {"TRANSLATION", add(3, {0, 0, 0, 0, 0, 5})}, {"ROTATION", add(4, {0, 0, 0, 1, 0, 0, 1, 0})}};
  }

  // Replaces the positions and indices by compressed ones. Their plain buffer does not exist.
  void compress(const char* extension) {
    const std::vector<float> positions{0, 0, 0, 1.5F, 0, 0, 0, -2, 0, 1, 1, 0.25F};
    const std::vector<uint32_t> indices{0, 1, 2, 2, 1, 3};
    std::vector<uint32_t> filtered(positions.size());
    meshopt_encodeFilterExp(filtered.data(), 4, 12, 16, positions.data(), meshopt_EncodeExpSeparate);
    const auto add_packed = [&](json description, auto encode) {
      kit::Bytes bytes(1000);
      bytes.resize(encode(reinterpret_cast<unsigned char*>(bytes.data()), bytes.size()));
      const size_t view = add_view(bytes);
      description.update(document["bufferViews"][view]);
      document["bufferViews"][view] = {{"buffer", 1}, {"byteLength", 48}, {"extensions", {{extension, description}}}};
      return view;
    };
    const size_t vertex_view =
        add_packed({{"mode", "ATTRIBUTES"}, {"filter", "EXPONENTIAL"}, {"count", 4}, {"byteStride", 12}},
                   [&](auto... to) { return meshopt_encodeVertexBuffer(to..., filtered.data(), 4, 12); });
    const size_t index_view = add_packed({{"mode", "TRIANGLES"}, {"count", 6}, {"byteStride", 2}}, [&](auto... to) {
      return meshopt_encodeIndexBuffer(to..., indices.data(), 6);
    });
    document["buffers"][1] = {{"byteLength", 96}};
    document["extensionsRequired"].push_back(extension);
    primitive()["mode"] = 4;
    primitive()["attributes"]["POSITION"] = add_accessor(vertex_view, 5126, "VEC3", 4);
    primitive()["indices"] = add_accessor(index_view, 5123, "SCALAR", 6);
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

TEST_F(Gltf, NamesMayBeEscapedOrNotAndInAnyScript) {
  kit::write_file(scratch / "données/木 100%25.bin", buffer);
  for (const char* uri :
       {"donn%C3%A9es/%E6%9C%A8%20100%2525.bin", "données\\木 100%2525.bin", "données/木 100%25.bin"}) {
    EXPECT_EQ(load(with("/buffers/0/uri", uri)).vertices.size(), 4U) << uri;
  }
}

TEST_F(Gltf, ReadsAlphaModesUnlitAndLaterUvSets) {
  json& material = document["materials"][0];
  material["alphaMode"] = "BLEND";
  material["extensions"]["KHR_materials_unlit"] = json::object();
  material["extensions"]["KHR_materials_specular"]["specularFactor"] = 0.5;
  material["emissiveTexture"] = {{"index", 0}, {"texCoord", 3}};
  primitive()["attributes"]["TEXCOORD_3"] = add(2, std::vector(8, 0.75F));
  const Scene scene = load(document);
  const Material& read = scene.materials.at(0);
  EXPECT_TRUE(read.blend && read.unlit && read.alpha_cutoff == 0 && read.specular == 0.5F);
  EXPECT_EQ(read.textures[kEmissiveMap]->uv_set, 0U);
  EXPECT_EQ(read.textures[kOcclusionMap]->uv_set, 1U);
  EXPECT_EQ(scene.vertices[2].uv0, glm::vec2(0.75F));
}

TEST_F(Gltf, MorphsAndThenSkinsWithMoreThanFourJoints) {
  add_skin();
  add_targets();
  const Scene scene = load(document);
  const Instance instance = list_instances(scene).at(0);
  EXPECT_EQ(world_from_model(instance, rest_pose(scene)), glm::mat4(1)) << "the mesh's own node is ignored";
  expect_near(deform(scene, instance, rest_pose(scene)).at(0).position, {0.5F - 1, 2, 2 + 3});
  EXPECT_TRUE(refuses([&] { load(with("/skins/0/joints", {3})); }, "has 1 joints, and its mesh needs 2"));
}

TEST_F(Gltf, InterpolatesInAllThreeWays) {
  add_targets();
  add_animation(0, "translation", "STEP", add(3, {1, 0, 0, 5, 0, 0}));
  add_animation(0, "rotation", "LINEAR", add(4, {0, 0, 0, 1, 0, 0, -0.8660254F, -0.5F}));
  add_animation(1, "weights", "CUBICSPLINE", add(1, {9, 9, 0, 1, 4, 0, -2, 0, 1, 1, 9, 9}));
  const Scene scene = load(document);
  const auto at = [&](uint32_t animation, double seconds, bool loop = true) {
    return pose_at(scene, std::array{animation}, seconds, loop);
  };
  for (const auto& [seconds, x] : {std::pair{0.0, 1.0F}, {2.99, 1}, {3, 5}, {3.5, 1}, {-0.5, 1}}) {
    EXPECT_EQ(at(0, seconds).world_from_node[0][3].x, x) << seconds;
  }
  EXPECT_EQ(at(0, 3.5, false).world_from_node[0][3].x, 5);
  // A quarter of 120 degrees, the short way round. The translation stays.
  expect_near(at(1, 1.5).world_from_node[0] * glm::vec4(1, 0, 0, 1), {10.8660254F, 0.5F, 0});
  // Half way, a spline is at the mean of its ends, plus an eighth of the gap times the difference of the tangents.
  EXPECT_EQ(at(2, 2).weights[1], (std::vector<float>{0.5F + 2.0F / 8 * 6, 1}));
  EXPECT_EQ(default_animations(scene), (std::vector<uint32_t>{0, 2}));
}

TEST_F(Gltf, PlacesLightsAndInstances) {
  add_lights_and_instances();
  const Scene scene = load(document);
  const Light& light = scene.lights.at(0);
  EXPECT_TRUE(light.type == LightType::Spot && light.intensity == 7 && light.range == 9.0F &&
              light.inner_cone == 0.25F);
  expect_near(place(light, rest_pose(scene)).position, {15, 0, 0});
  expect_near(place(light, rest_pose(scene)).direction, {-1, 0, 0});
  EXPECT_EQ(scene.lighting.sun, glm::vec3(0));
  const std::vector<Instance> instances = list_instances(scene);
  ASSERT_EQ(instances.size(), 3U);
  expect_near(world_from_model(instances[1], rest_pose(scene)) * glm::vec4(1, 2, 0, 1), {15, -2, 1});
}

TEST_F(Gltf, DecodesMeshopt) {
  for (const char* extension : {"EXT_meshopt_compression", "KHR_meshopt_compression"}) {
    compress(extension);
    const Scene scene = load(document);
    EXPECT_EQ(scene.indices, (std::vector<uint32_t>{0, 1, 2, 2, 1, 3}));
    expect_near(scene.vertices.at(3).position, {1, 1, 0.25F});
  }
}

TEST_F(Gltf, ATinyFileCannotClaimAllMemory) {
  const json zeros{{"componentType", 5126}, {"type", "VEC3"}, {"count", 1 << 26}};
  EXPECT_TRUE(refuses([&] { load(with("/accessors/0", zeros)); }, "for each byte of its files"));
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
  EXPECT_TRUE(refuses([&] { load_scene(scratch / "map.png"); }, "map.png: not a glTF, OBJ or PLY file"));
  EXPECT_TRUE(refuses([] { load_scene("builtin:courtyard:x"); }, "no such built-in scene"));
}

TEST_F(Gltf, SaysWhatItLeavesOut) {
  EXPECT_EQ(load(with("/extensionsUsed", {"KHR_lights_punctual", "KHR_materials_sheen"})).warnings,
            std::vector<std::string>{"extensions are ignored: KHR_materials_sheen"});
}

TEST_F(Gltf, AnyOneWrongValueIsRefusedOrHarmless) {
  add_skin();
  add_targets();
  add_lights_and_instances();
  add_animation(1, "weights", "LINEAR", add(1, {0, 1, 1, 0}));
  compress("EXT_meshopt_compression");
  expect_usable(load(document));
  std::set<std::string> pointers;
  const json leaves = document.flatten();
  for (const auto& leaf : leaves.items()) {
    for (json::json_pointer at(leaf.key()); !at.empty(); at.pop_back()) pointers.insert(at.to_string());
  }
  int refusals = 0;
  for (const std::string& pointer : pointers) {
    for (const json& value : json::parse(R"([null, -1, 0, 3, 4294967297, 1e300, "x", [[1]], {"a": 1}])")) {
      SCOPED_TRACE(pointer + " = " + value.dump());
      try {
        expect_usable(load(with(pointer.c_str(), value)));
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
