// Published scenes, against what their authors say that they show and against triangles projected on the CPU.
#include <algorithm>
#include <cmath>

#include "frames.h"
#include "render/scene/load.h"

namespace render {
namespace {

// A posed scene's triangles in an image: x and y in pixels, and z the depth.
class Projection {
 public:
  struct Point {
    size_t triangle = 0;
    vec3 weights{0};
    float depth = 0;  // 0 if there is nothing
  };

  Projection(const Scene& scene, const Shot& shot, VkExtent2D extent) {
    const glm::mat4 clip = clip_from_relative(shot.camera, aspect_of(extent));
    for (const Instance& instance : list_instances(scene)) {
      const Primitive& primitive = scene.primitives[instance.primitive];
      const std::vector<Vertex> vertices = instance.deforms() ? deform(scene, instance, shot.pose) : scene.vertices;
      for (uint32_t i = 0; i < primitive.index_count; ++i) {
        const uint32_t index =
            scene.indices[primitive.first_index + i] - (instance.deforms() ? primitive.first_vertex : 0);
        const vec3 world = world_from_model(instance, shot.pose) * glm::vec4(vertices[index].position, 1);
        const glm::vec4 point = clip * glm::vec4(world - position(shot.camera), 1);
        if (i % 3 == 0) triangles_.emplace_back();
        triangles_.back()[static_cast<int>(i % 3)] = {
            (glm::vec2(point) / point.w + 1.0F) / 2.0F * glm::vec2(extent.width, extent.height), point.w};
      }
    }
  }

  Point nearest(const glm::vec2& place) const {
    Point best;
    for (size_t i = 0; i < triangles_.size(); ++i) {
      const vec3 a = triangles_[i][0], b = triangles_[i][1], c = triangles_[i][2];
      const auto side = [&](const vec3& p, const vec3& q) {
        return (p.x - place.x) * (q.y - place.y) - (p.y - place.y) * (q.x - place.x);
      };
      const float u = side(b, c), v = side(c, a), w = side(a, b);
      if (u * v <= 0 || u * w <= 0) continue;
      const float sum = u / a.z + v / b.z + w / c.z;
      const float depth = (u + v + w) / sum;
      if (best.depth == 0 || depth < best.depth) best = {i, vec3(u / a.z, v / b.z, w / c.z) / sum, depth};
    }
    return best;
  }

  // Where a point of the surface is, which may have been found in another projection.
  vec3 find(const Point& point) const {
    const glm::mat3& corners = triangles_[point.triangle];
    const vec3 shares = point.weights * glm::transpose(corners)[2];
    const float depth = shares.x + shares.y + shares.z;
    return {glm::vec2(corners * shares) / depth, depth};
  }

 private:
  std::vector<glm::mat3> triangles_;
};

glm::vec2 center_of(size_t index, VkExtent2D extent) {
  return glm::vec2(index % extent.width, index / extent.width) + 0.5F;
}

vec3 bilinear(const Pixels& pixels, const glm::vec2& place) {
  const glm::uvec2 at(place - 0.5F);
  const glm::vec2 t = glm::fract(place - 0.5F);
  return glm::mix(glm::mix(pixels.at(at.x, at.y), pixels.at(at.x + 1, at.y), t.x),
                  glm::mix(pixels.at(at.x, at.y + 1), pixels.at(at.x + 1, at.y + 1), t.x), t.y);
}

class SampleScenes : public Frames {
 protected:
  void SetUp() override {
    if (std::getenv("TENSORPASS_TEST_DATA") == nullptr) GTEST_SKIP() << "TENSORPASS_TEST_DATA is not set";
  }
  static std::string data(const std::string& name) { return std::getenv("TENSORPASS_TEST_DATA") + ("/" + name); }
  void load(const std::string& name) { scene = load_scene(data("scenes/" + name)); }

  // Looks along -Z at a square of the plane z = 0.
  void draw_front(const glm::vec2& center, float side, uint32_t pixels) {
    draw({pixels, pixels}, parallel_camera({center, 2 * side}, {center, 0}, side / 2));
    corner_ = center + glm::vec2(-side, side) / 2.0F;
    pixel_ = side / static_cast<float>(pixels);
  }

  vec3 at(const Pixels& pixels, float x, float y) const {
    return bilinear(pixels, {(x - corner_.x) / pixel_, (corner_.y - y) / pixel_});
  }

 private:
  glm::vec2 corner_{0};
  float pixel_ = 0;
};

TEST_F(SampleScenes, AnimatedScenesAreFramedWholeAndPosedAsOnTheCpu) {
  constexpr VkExtent2D kExtent{48, 32};
  for (const char* name :
       {"AnimatedMorphCube.glb", "AnimatedMorphCube-Quantized/AnimatedMorphCube.gltf", "InterpolationTest.glb",
        "RiggedFigure.glb", "RiggedFigure-Draco/RiggedFigure.gltf", "SimpleSparseAccessor/SimpleSparseAccessor.gltf"}) {
    SCOPED_TRACE(name);
    load(name);
    start(kExtent);
    const Shot shot{choose_camera(scene, aspect_of(kExtent)), pose_at(scene, default_animations(scene), 0.6)};
    renderer->render(shot);
    const Projection expected(scene, shot, kExtent);
    const Pixels depth = read("depth");
    int covered = 0;
    int wrong = 0;
    for (size_t i = 0; i < depth.size(); ++i) {
      covered += depth[i].x > 0 ? 1 : 0;
      wrong += std::abs(depth[i].x - expected.nearest(center_of(i, kExtent)).depth) > 1e-3F * depth[i].x ? 1 : 0;
    }
    EXPECT_GT(covered, 60);
    EXPECT_LE(wrong, 2) << "only a centre that is on an edge may differ";
    for (size_t x = 0; x < kExtent.width; ++x) EXPECT_EQ(depth.at(x, 0).x + depth.at(x, kExtent.height - 1).x, 0);
  }
}

TEST_F(SampleScenes, MotionWarpsTheRunningFoxOntoTheNextFrame) {
  constexpr VkExtent2D kExtent{192, 128};
  load("Fox.glb");
  light_evenly(1);
  // The fur is nearly plain, so ripples are painted over it, which show any slip.
  std::vector<float> ripples;
  for (int i = 0; i < 64 * 64; ++i) {
    const glm::vec2 wave = 0.5F + 0.5F * glm::sin(glm::vec2(i % 64, i / 64) * 0.8F);
    ripples.insert(ripples.end(), {wave.x, wave.y, 0, 1});
  }
  scene.materials[0] = textured(kEmissiveMap, 64, ripples, scene.materials[0]);
  scene.materials[0].textures[kEmissiveMap]->sampler = {};
  scene.materials[0].emissive = vec3(0.5F);
  const std::array run{
      static_cast<uint32_t>(std::ranges::find(scene.animations, "Run", &Animation::name) - scene.animations.begin())};
  const Camera camera = look_at({220, 70, 60}, {0, 35, -10});
  const Shot before{camera, pose_at(scene, run, 0.3)};
  const Shot now{orbit(camera, 0.05F), pose_at(scene, run, 0.3 + 1.0 / 30)};
  start(kExtent);
  renderer->render(before);
  const Pixels earlier = read("radiance");
  renderer->render(now);
  const Pixels later = read("radiance"), motion = read("motion"), depth = read("depth");

  const Projection was(scene, before, kExtent), is(scene, now, kExtent);
  double warped = 0, unwarped = 0, compared = 0, covered = 0;
  for (size_t i = 0; i < later.size(); ++i) {
    if (depth[i].x == 0) continue;
    ++covered;
    const glm::vec2 place = center_of(i, kExtent);
    const Projection::Point point = is.nearest(place);
    if (std::abs(point.depth - depth[i].x) > 0.1F) continue;  // on an edge
    const vec3 source = was.find(point);
    ASSERT_TRUE(near(motion[i], {glm::vec2(source) - place, 0}, 0.05F)) << i;
    const auto seen = [&](const glm::vec2& offset) {
      return std::abs(was.nearest(glm::floor(glm::vec2(source) + offset) + 0.5F).depth - source.z) < 2;
    };
    if (!seen({-0.5F, -0.5F}) || !seen({0.5F, -0.5F}) || !seen({-0.5F, 0.5F}) || !seen({0.5F, 0.5F})) continue;
    ++compared;
    warped += std::pow(glm::distance(bilinear(earlier, place + glm::vec2(motion[i])), later[i]), 2) / 3;
    unwarped += std::pow(glm::distance(earlier[i], later[i]), 2) / 3;
  }
  const auto psnr = [&](double squares) { return -10 * std::log10(squares / compared); };
  std::printf("%.0f of %.0f pixels: %.1f dB warped, %.1f dB unwarped\n", compared, covered, psnr(warped),
              psnr(unwarped));
  EXPECT_GT(compared, 0.7 * covered);
  EXPECT_GT(psnr(warped), 30);
  EXPECT_GT(psnr(warped), psnr(unwarped) + 12);
}

TEST_F(SampleScenes, NormalMapsMatchTheGeometryBesideThem) {
  load("NormalTangentTest.glb");
  draw_front({0, 0}, 2.5F, 250);
  const Pixels normal = read("normal");
  for (int cell = 0; cell < 15; ++cell) {
    const glm::vec2 center = glm::vec2(-0.96F, 0.8F) + glm::vec2(cell % 3, cell / 3) * glm::vec2(0.8F, -0.4F);
    for (const glm::vec2 point : {center + glm::vec2(0.05F, 0), center + glm::vec2(0, 0.05F)}) {
      const vec3 shaped = at(normal, point.x, point.y);
      EXPECT_GT(glm::dot(glm::vec2(shaped), glm::normalize(point - center)), 0.3F) << cell;
      EXPECT_TRUE(near(at(normal, point.x + 0.32F, point.y), shaped, 0.05F)) << cell;
    }
  }
}

TEST_F(SampleScenes, NegativeScaleShowsOnlyTicksAllEquallyLit) {
  load("NegativeScaleTest.glb");
  settings.shadow_map_side = 1024;
  draw_front({0, 0}, 12.5F, 250);
  const Pixels color = read("color"), albedo = read("albedo");
  for (size_t i = 0; i < albedo.size(); ++i) ASSERT_LT(albedo[i].r, albedo[i].g + 0.2F) << "a red cross";
  for (const float x : {0.0F, 1.9F, 3.83F}) {
    for (const float y : {2.68F, 1.52F}) {
      EXPECT_TRUE(near(at(color, x - 0.28F, y + 0.28F), at(color, -0.28F, 2.96F), 0.01F)) << x << ", " << y;
      EXPECT_GT(at(albedo, x - 0.05F, y - 0.22F).g, at(albedo, x - 0.05F, y - 0.22F).r + 0.2F) << x << ", " << y;
    }
  }
  for (const float y : {-0.8F, -2.05F, -3.3F}) EXPECT_TRUE(near(at(color, 3.2F, y), at(color, 1.2F, y), 0.03F)) << y;
}

TEST_F(SampleScenes, TextureTransformsPointTheArrowsAtTheGreenMarkers) {
  load("TextureTransformTest/TextureTransformTest.gltf");
  draw_front({0, 0}, 3.5F, 175);
  const Pixels albedo = read("albedo");
  const auto hue = [&](float x) { return glm::normalize(at(albedo, x - 0.3F, 0.9F)); };
  EXPECT_TRUE(near(hue(-1.1F), {0, 1, 0}, 0.02F));
  EXPECT_TRUE(near(hue(0), {0, 0, 1}, 0.02F));
  EXPECT_TRUE(near(hue(1.1F), glm::normalize(vec3(0, 1, 1)), 0.02F));
  for (const glm::vec2 head : {glm::vec2(-1.28F, -0.82F), glm::vec2(-0.1F, -0.44F), glm::vec2(0.96F, -0.63F)}) {
    EXPECT_TRUE(near(at(albedo, head.x, head.y), vec3(0), 0.05F)) << head.x;
  }
}

TEST_F(SampleScenes, EachEmissiveCubeIsTwiceAsBrightAsTheLast) {
  load("EmissiveStrengthTest.glb");
  light_evenly(0);
  draw_front({0, 0}, 16, 64);
  const Pixels radiance = read("radiance");
  for (const float cube : {0.0F, 1.0F, 2.0F, 3.0F, 4.0F}) {
    EXPECT_TRUE(near(at(radiance, 3 * cube - 6, 0) / std::exp2(cube), {0.1F, 0.5F, 0.9F})) << cube;
  }
}

TEST_F(SampleScenes, MillimetreSpheresRunFromSmoothToRoughAndFromPlasticToMetal) {
  load("MetalRoughSpheresNoTextures.glb");
  light_evenly(0);
  environment->sun = {{0, 0, 1}, vec3(1)};
  settings.shadows = false;
  draw_front({0.003F, 0.003F}, 0.007F, 105);
  const Pixels material = read("material"), radiance = read("radiance");
  for (int sphere = 0; sphere < 49; ++sphere) {
    const glm::vec2 place = glm::vec2(sphere % 7, sphere / 7) * 0.001F;
    EXPECT_TRUE(near(at(material, place.x, place.y), {1, place / 0.006F}, 0.01F)) << sphere;
    if (sphere % 7 < 2) continue;
    EXPECT_LT(at(radiance, place.x, place.y).g, at(radiance, place.x - 0.001F, place.y).g) << "a duller highlight";
  }
}

TEST_F(SampleScenes, TheCornellBoxHasARedWallAGreenWallAndALamp) {
  load("CornellBox.glb");
  const Bounds bounds = world_bounds(scene);
  draw({64, 64}, look_at(bounds.center() + vec3(0, 0, 3.8F) * (bounds.high - bounds.center()), bounds.center()));
  const Pixels color = read("color");
  EXPECT_GT(color.at(3, 32).r, 5 * color.at(3, 32).g);
  EXPECT_GT(color.at(60, 32).g, 2 * color.at(60, 32).r);
  EXPECT_GT(read("emission").at(32, 4).r, 1);
}

TEST_F(SampleScenes, TheShipIsLitByBothEnvironments) {
  load("dutch_ship_medium/dutch_ship_medium_1k.gltf");
  start({96, 96});
  for (const char* name : {"noon_grass_1k.hdr", "lebombo_1k.hdr"}) {
    const Environment light = load_environment(data("env/") + name);
    EXPECT_EQ(light.sun.irradiance.g > 1, name[0] == 'n') << "only the outdoor one has a sun";
    renderer->set_environment(std::make_shared<GpuEnvironment>(device(), light));
    renderer->render({choose_camera(scene, 1)});
    const Pixels depth = read("depth"), albedo = read("albedo"), normal = read("normal"), radiance = read("radiance");
    vec3 wood(0);
    float covered = 0, reflected = 0;
    for (size_t i = 0; i < depth.size(); ++i) {
      if (depth[i].x == 0) continue;
      ASSERT_NEAR(glm::length(normal[i]), 1, 0.01) << i;
      ASSERT_LT(radiance[i].g, 10) << "a firefly";
      covered += 1;
      wood += albedo[i];
      reflected += radiance[i].g;
    }
    EXPECT_GT(covered, 600);
    EXPECT_GT(wood.r, 1.2F * wood.b);
    EXPECT_GT(reflected, 0.15F * wood.g);
    EXPECT_LT(reflected, 2 * wood.g);
  }
}

TEST_F(Frames, TheSeedDecidesTheCourtyard) {
  settings.shadows = false;
  const auto picture = [&](const char* name) {
    scene = load_scene(name);
    draw({32, 18}, *scene.camera);
    return read("color").rgba;
  };
  const std::vector<float> first = picture("builtin:courtyard");
  EXPECT_EQ(first, picture("builtin:courtyard:0"));
  EXPECT_NE(first, picture("builtin:courtyard:1"));
}

}  // namespace
}  // namespace render
