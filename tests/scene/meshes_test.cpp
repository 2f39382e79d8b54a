// The OBJ and PLY readers on small files made here, and the glTF reader on others' files.
#include <glm/geometric.hpp>

#include <algorithm>
#include <bit>
#include <cstdlib>

#include "files/scratch.h"
#include "scene/checks.h"

namespace render {
namespace {

using glm::vec3;

// Twice the area of each triangle, along its normal.
std::vector<vec3> areas(const Scene& scene) {
  std::vector<vec3> result;
  for (size_t i = 0; i < scene.indices.size(); i += 3) {
    const auto at = [&](size_t corner) { return scene.vertices[scene.indices[i + corner]].position; };
    result.push_back(glm::cross(at(1) - at(0), at(2) - at(0)));
  }
  return result;
}

void write_text(const std::string& path, const std::string& text) {
  kit::write_file(path, std::as_bytes(std::span(text)));
}

TEST(Obj, ReadsEveryFormOfCornerAndLine) {
  const Scene scene = decode_text(
      "\xef\xbb\xbf# comment \\\r\no first thing\r\nv 0 0 0 1\rv +1e0 0 0 # note\n\tv 0 \\\n 1. 0\nvt 0.25 0.25 0\nvn "
      "0 0 1\n"
      "f 1 2 3\ng second\nf 1/1 2/1 3/1\nf 1//1 2//1 3//1\nf -3/-1/-1 -2/1/1 -1/1/1",
      "a.OBJ");
  EXPECT_EQ(areas(scene), std::vector(4, vec3(0, 0, 1)));
  ASSERT_EQ(scene.nodes.size(), 2U);
  EXPECT_EQ(scene.nodes[0].name, "first thing");
  EXPECT_EQ(scene.vertices[scene.indices[0]].normal, vec3(0));
  EXPECT_EQ(scene.vertices[scene.indices[11]].normal, vec3(0, 0, 1));
  EXPECT_EQ(scene.vertices[scene.indices[11]].uv0, glm::vec2(0.25F, 0.75F));
  EXPECT_TRUE(scene.warnings.empty());
}

TEST(Obj, ConcavePolygonsAreCoveredOnce) {
  const std::string comb = "v 0 0 0\nv 0 0 3\nv 1 0 3\nv 1 0 1\nv 2 0 1\nv 2 0 3\nv 3 0 3\nv 3 0 0\nv 1.5 0 0\n";
  for (const auto& [face, up] : {std::pair{"f 1 2 3 4 5 6 7 8 9", 1.0F}, {"f 3 2 1 9 8 7 6 5 4", -1.0F}}) {
    float sum = 0;
    for (const vec3& area : areas(decode_text(comb + face, "a.obj"))) {
      EXPECT_GE(area.y * up, 0);
      sum += area.y * up / 2;
    }
    EXPECT_EQ(sum, 7);
  }
}

TEST(Obj, SmoothsWithinAGroupAndDecodesColours) {
  const Scene scene =
      decode_text("v 0 0 0 0.5 0 1\nv 1 0 0\nv 0 1 0\nv 0 0 1\ns 1\nf 1 2 3\nf 1 3 4\ns off\nf 1 4 2\n", "a.obj");
  expect_near(scene.vertices[scene.indices[0]].normal, glm::normalize(vec3(1, 0, 1)));
  expect_near(scene.vertices[scene.indices[6]].normal, vec3(0));
  expect_near(scene.vertices[0].color, {0.21404F, 0, 1});
}

TEST(Obj, TurnsMaterialsIntoGltfs) {
  const Scratch scratch;
  kit::write_image(scratch / "lib/a map.png", kit::from_floats(2, 1, 3, std::vector<float>{1, 0, 0, 0, 0, 1}));
  kit::write_image(scratch / "lib/mask.png", kit::from_floats(1, 1, 1, std::vector<float>{0.2F}));
  write_text(scratch / "lib/my things.mtl",
             "newmtl glass one\nKd 0.5 0.25 0\nKs 1\nNs 30\nd 0.5\nKe 4 4 2\n"
             "newmtl leaf\nKd 0 0 0\nmap_Kd -s 2 4 -o 0.5 0.25 -clamp on C:\\work\\a map.png\nmap_d mask.png\n"
             "map_Pr mask.png\nmap_Bump -bm 3 a map.png\nmap_Ke gone.png\n");
  const Scene scene = decode_text(
      "mtllib lib\\my things.mtl\nv 0 0 0\nv 1 0 0\nv 0 1 0\nusemtl glass one\nf 1 2 3\nusemtl leaf\nf 1 2 3\n"
      "usemtl other\nf 1 2 3\nusemtl leaf\nf 3 2 1",
      scratch / "a.obj");
  ASSERT_EQ(scene.primitives.size(), 3U);
  EXPECT_EQ(scene.primitives[1].index_count, 6U);
  const Material& glass = scene.materials[0];
  EXPECT_EQ(glass.base_color, glm::vec4(0.5F, 0.25F, 0, 0.5F));
  EXPECT_TRUE(glass.blend && glass.specular == 1 && glass.roughness == 0.5F && glass.emissive == vec3(4, 4, 2));
  const Material& leaf = scene.materials[1];
  EXPECT_TRUE(leaf.base_color == glm::vec4(1) && leaf.alpha_cutoff == 0.5F && leaf.normal_scale == 3);
  const Texture& map = leaf.textures[kBaseColorMap].value();
  EXPECT_EQ(map.uv_transform * vec3(0, 1, 1), glm::vec2(0.5F, 0.75F));
  EXPECT_EQ(map.sampler.wrap_v, Wrap::Clamp);
  EXPECT_EQ(kit::to_floats(scene.images[map.image]), (std::vector<float>{1, 0, 0, 0.2F, 0, 0, 1, 0.2F}));
  EXPECT_EQ(kit::to_floats(scene.images[leaf.textures[kMetallicRoughnessMap]->image]),
            (std::vector<float>{1, 0.2F, 1, 1}));
  ASSERT_EQ(scene.warnings.size(), 2U);
  EXPECT_NE(scene.warnings[0].find("gone.png"), std::string::npos);
  EXPECT_EQ(scene.warnings[1], "the material \"other\" is not defined, and is drawn grey");
}

TEST(Obj, RefusalsNameTheLine) {
  const auto refused = [](const char* text, const char* words) {
    return refuses([&] { decode_text(text, "a.obj"); }, words);
  };
  EXPECT_TRUE(refused("v 0 0 0\nf 1 1 2", "a.obj: line 2: the index 2 is not one of the 1 vertices"));
  EXPECT_TRUE(refused("v 0 0 0\nf 0 1 1", "the index 0"));
  EXPECT_TRUE(refused("v 0,5 0 0", "line 1: \"0,5\" is not a number"));
  EXPECT_TRUE(refused("v 0 0", "a number is missing"));
  EXPECT_TRUE(refused("v nan 0 0", "NaN"));
  EXPECT_TRUE(refused("v 0 0 0", "has no triangles"));
}

// A square, whose face comes first, among properties and elements that mean nothing.
std::string make_ply(const std::string& format) {
  std::string file =
      "ply\r\nformat " + format +
      " 1.0\r\ncomment x\r\nelement face 1\r\nproperty list uchar int vertex_index\r\n"
      "element edge 1\r\nproperty list uint8 short ends\r\nelement vertex 4\r\nproperty double x\r\n"
      "property float32 quality\r\nproperty short y\r\nproperty float z\r\nproperty uchar red\r\nend_header\r\n";
  const auto put = [&](auto value) {
    auto bytes = std::bit_cast<std::array<char, sizeof(value)>>(value);
    if ((format == "binary_big_endian") != (std::endian::native == std::endian::big)) std::ranges::reverse(bytes);
    file += format == "ascii" ? std::to_string(value) + " " : std::string(bytes.begin(), bytes.end());
  };
  put(uint8_t{4});
  for (const int32_t corner : {0, 1, 3, 2}) put(corner);
  put(uint8_t{1});
  put(int16_t{7});
  for (const int corner : {0, 1, 2, 3}) {
    put(corner % 2 * 1.5);
    put(9.0F);
    put(static_cast<int16_t>(corner < 2 ? -2 : 0));
    put(0.25F);
    put(uint8_t{188});
  }
  return file;
}

TEST(Ply, ReadsTextAndBothByteOrders) {
  for (const char* format : {"ascii", "binary_little_endian", "binary_big_endian"}) {
    SCOPED_TRACE(format);
    const std::string file = make_ply(format);
    const Scene scene = decode_text(file, "any name");
    EXPECT_EQ(areas(scene), std::vector(2, vec3(0, 0, 3)));
    expect_near(scene.vertices.at(1).position, {1.5F, -2, 0.25F});
    expect_near(scene.vertices.at(1).color, {0.50289F, 1, 1});
    for (size_t size = 0; size + 4 < file.size(); ++size) {
      ASSERT_TRUE(refuses([&] { decode_text(file.substr(0, size), "cut.ply"); }, "cut.ply: ")) << size;
    }
  }
}

const std::string kPlyPoints =
    "ply\nformat ascii 1.0\ncomment TextureFile map.png\nelement vertex 4\n"
    "property float x\nproperty float y\nproperty float z\n";
const std::string kPlySquare = "end_header\n0 0 0\n1 0 0\n0 1 0\n1 1 0\n";

TEST(Ply, ReadsStripsAndTexturedFaces) {
  const Scratch scratch;
  kit::write_image(scratch / "map.png", kit::make_image(1, 1, 3, kit::SampleType::U8));
  const Scene strips = decode_text(
      kPlyPoints + "element tristrips 1\nproperty list int int vertex_indices\n" + kPlySquare + "8 0 1 2 3 -1 0 1 2",
      scratch / "a.ply");
  EXPECT_EQ(areas(strips), std::vector(3, vec3(0, 0, 1)));
  const Scene textured =
      decode_text(kPlyPoints + "element face 1\nproperty list uchar int vertex_indices\n" +
                      "property list uchar float texcoord\n" + kPlySquare + "3 0 1 2 6 0 0 1 0 0.5 1",
                  scratch / "a.ply");
  EXPECT_EQ(textured.vertices.at(textured.indices.at(2)).uv0, glm::vec2(0.5F, 0));
  EXPECT_TRUE(textured.materials.at(0).textures[kBaseColorMap]);
}

TEST(Ply, RefusalsNameTheCause) {
  const auto refused = [](const std::string& text, const char* words) {
    return refuses([&] { decode_text(kPlyPoints + text, "a.ply"); }, words);
  };
  const std::string faces = "\nproperty list uchar int vertex_indices\n" + kPlySquare;
  EXPECT_TRUE(refused(kPlySquare, "has points but no faces"));
  EXPECT_TRUE(refused("element face 1" + faces + "3 0 1 4", "face 0 of 1: the index 4 is not one of the 4 vertices"));
  EXPECT_TRUE(refused("element face 200000000" + faces + "3 0 1 2", "face 1 of 200000000: the file is truncated"));
  EXPECT_TRUE(refused("elemnt face 1" + faces, "\"elemnt\" means nothing"));
  EXPECT_TRUE(refused("property quad w\n", "\"quad\" is not a PLY type"));
}

TEST(MeshFiles, AnyOneWrongByteIsRefusedOrHarmless) {
  const std::string obj =
      "v 0 0 0\nv 2 0 0\nv 1 1 0 1 1 1\nv 1 3 0\nvt 0 1\nvn 0 0 1\ns 1\nusemtl a\nf 1/1/1 2//1 -2 4/1\n";
  for (const std::string& file : {obj, make_ply("binary_big_endian"), make_ply("ascii")}) {
    size_t refusals = 0;
    for (size_t at = 0; at < file.size(); ++at) {
      for (const char byte : {'\0', '\xff', '9', '-', '\n'}) {
        std::string changed = file;
        changed[at] = byte;
        try {
          expect_usable(decode_text(changed, "a.obj"));
        } catch (const kit::InputError&) {
          ++refusals;
        }
      }
    }
    EXPECT_GT(refusals, file.size());
  }
}

class Samples : public testing::Test {
 protected:
  void SetUp() override {
    if (std::getenv("TENSORPASS_TEST_DATA") == nullptr) GTEST_SKIP() << "TENSORPASS_TEST_DATA is not set";
  }
  static Scene load(const std::string& name) {
    return load_scene(std::getenv("TENSORPASS_TEST_DATA") + ("/scenes/" + name));
  }

  static std::vector<vec3> points(const Scene& scene, double seconds) {
    const Pose pose = pose_at(scene, default_animations(scene), seconds);
    const Instance instance = list_instances(scene).at(0);
    std::vector<vec3> result;
    for (const Vertex& vertex : deform(scene, instance, pose)) {
      result.emplace_back(world_from_model(instance, pose) * glm::vec4(vertex.position, 1));
    }
    return result;
  }

  // How far the point of `from` that is farthest from all of `to` lies.
  static float gap(const std::vector<vec3>& from, const std::vector<vec3>& to) {
    float largest = 0;
    for (const vec3& point : from) {
      float nearest = 1e30F;
      for (const vec3& other : to) nearest = std::min(nearest, glm::distance(point, other));
      largest = std::max(largest, nearest);
    }
    return largest;
  }
};

TEST_F(Samples, CompressedAndQuantisedFilesMoveLikeTheirOriginals) {
  for (const auto& [plain_name, packed_name] :
       {std::pair{"RiggedFigure.glb", "RiggedFigure-Draco/RiggedFigure.gltf"},
        {"AnimatedMorphCube.glb", "AnimatedMorphCube-Quantized/AnimatedMorphCube.gltf"}}) {
    SCOPED_TRACE(packed_name);
    const Scene plain = load(plain_name);
    const Scene packed = load(packed_name);
    EXPECT_EQ(packed.indices.size(), plain.indices.size());
    EXPECT_TRUE(packed.warnings.empty());
    EXPECT_LT(gap(points(packed, 1), points(plain, 1)), 0.005);
    EXPECT_GT(gap(points(packed, 1), points(plain, 0)), 0.1);
  }
}

TEST_F(Samples, TheFoxPlaysOneClipAndTheCubesAllOfTheirs) {
  const Scene fox = load("Fox.glb");
  ASSERT_EQ(fox.animations.size(), 3U);
  EXPECT_EQ(fox.animations[2].name, "Run");
  EXPECT_EQ(default_animations(fox).size(), 1U);
  // At rest the joints undo their bind matrices, which leaves the box that the file states.
  expect_near(world_bounds(fox).low, {-12.5927F, -0.1217F, -88.0950F}, 0.01);
  expect_near(world_bounds(fox).high, {12.5927F, 78.9072F, 66.6249F}, 0.01);
  EXPECT_EQ(default_animations(load("InterpolationTest.glb")).size(), 9U);
}

TEST_F(Samples, SparseValuesAndStrengthsAreApplied) {
  const Scene sparse = load("SimpleSparseAccessor/SimpleSparseAccessor.gltf");
  expect_near(sparse.vertices.at(12).position, {5, 4, 0});
  expect_near(sparse.vertices.at(13).position, {6, 1, 0});
  std::vector<float> blues;
  for (const Material& material : load("EmissiveStrengthTest.glb").materials)
    blues.push_back(material.emissive.b / 0.9F);
  std::ranges::sort(blues);
  EXPECT_EQ(blues, (std::vector<float>{0, 1, 2, 4, 8, 16}));
}

}  // namespace
}  // namespace render
