// The built-in scene. It is made to be hard on an upscaler: wires, railings, leaves, fine patterns and glints.
#include "render/scene/courtyard.h"

#include <glm/ext/matrix_transform.hpp>
#include <glm/gtc/constants.hpp>

#include "render/scene/camera.h"
#include "render/scene/procedural.h"

namespace render {
namespace {

using glm::mix;
using glm::smoothstep;
using glm::vec2;
using glm::vec3;

constexpr float kTurn = glm::two_pi<float>();
constexpr int kBays = 16;
constexpr float kArcadeRadius = 9;
constexpr float kHalfBay = 1.7902F;  // kArcadeRadius * tan(half a bay's angle)
constexpr float kSpringHeight = 2.1F;
constexpr float kEavesHeight = 4.1F;

constexpr std::array kAccents{vec3(0.02F, 0.2F, 0.42F), vec3(0.62F, 0.06F, 0.04F), vec3(0.85F, 0.5F, 0.04F),
                              vec3(0.02F, 0.36F, 0.3F), vec3(0.8F, 0.76F, 0.66F),  vec3(0.3F, 0.07F, 0.34F)};
constexpr std::array kBrickColors{vec3(0.55F, 0.22F, 0.11F), vec3(0.66F, 0.46F, 0.24F), vec3(0.4F, 0.13F, 0.09F),
                                  vec3(0.62F, 0.58F, 0.52F), vec3(0.25F, 0.28F, 0.32F)};
constexpr vec3 kCream(0.8F, 0.74F, 0.62F);

// One of a grid of blocks.
struct Block {
  vec2 local;   // from -1 to 1
  float shade;  // random, from 0 to 1
  float face;   // 0 in the joint, 1 on the block
  bool odd;     // as on a chessboard
};

Block block_at(vec2 uv, vec2 count, float row_shift, float joint) {
  vec2 point = uv * count;
  point.x += std::floor(point.y) * row_shift;
  const glm::uvec2 cell(glm::mod(point, count));
  const vec2 local = glm::fract(point) * 2.0F - 1.0F;
  const vec2 to_edge = (1.0F - glm::abs(local)) / count / 2.0F;
  return {local, hash(cell.x, cell.y), smoothstep(joint / 2, joint * 1.5F, std::min(to_edge.x, to_edge.y)),
          (cell.x + cell.y) % 2 == 1};
}

Texel brick(vec2 uv, const vec3& color) {
  const Block block = block_at(uv, {4, 12}, 0.5F, 0.005F);
  const float grain = noise(uv, {16, 16});
  return {mix(kCream * 0.75F, color * (0.5F + 0.5F * block.shade + 0.4F * grain), block.face), 0.9F,
          0.004F * block.face + 0.003F * grain};
}

Texel paving(vec2 uv, const vec3& color) {
  const Block block = block_at(uv, {4, 4}, 0, 0.004F);
  const float inlay = smoothstep(1.6F, 1.56F, std::abs(block.local.x) + std::abs(block.local.y));
  const float grain = noise(uv, {8, 8});
  const vec3 stone = (block.odd ? kCream : vec3(0.6F, 0.42F, 0.28F)) * (0.55F + 0.15F * block.shade + 0.3F * grain);
  return {mix(vec3(0.14F, 0.12F, 0.1F), mix(color * 0.6F, stone, inlay), block.face), 0.45F + 0.3F * grain,
          0.002F * block.face};
}

Texel glazed_tile(vec2 uv, const vec3& color, float petals) {
  const Block block = block_at(uv, {2, 2}, 0, 0.006F);
  const float flower = glm::length(block.local) + 0.14F * std::cos(petals * std::atan2(block.local.y, block.local.x));
  const vec3 glaze = mix(color, kCream, smoothstep(-0.2F, 0.2F, std::cos(flower * 8)));
  return {mix(vec3(0.3F), glaze, block.face), mix(0.9F, 0.2F, block.face), 0.004F * block.face};
}

Texel roof_tile(vec2 uv) {
  const Block block = block_at(uv, {6, 4}, 0, 0.008F);
  const vec3 clay = vec3(0.5F, 0.16F, 0.07F) * (0.6F + 0.6F * block.shade);
  return {clay * (0.3F + 0.7F * block.face), 0.7F,
          0.04F * (1 - block.local.x * block.local.x) + 0.008F * block.local.y};
}

Texel marble(vec2 uv) {
  const float vein = smoothstep(0.0F, 0.03F, std::abs(noise(uv, {3, 3}, 7) - 0.5F));
  return {kCream * (0.72F + 0.15F * vein + 0.15F * noise(uv, {8, 8})), 0.4F};
}

Texel planks(vec2 uv) {
  const Block block = block_at(uv, {6, 1}, 0, 0.005F);
  const float grain = noise(uv, {24, 2}, 3);
  return {vec3(0.3F, 0.14F, 0.05F) * (0.3F + grain + 0.3F * block.shade) * (0.2F + 0.8F * block.face), 0.6F,
          0.003F * block.face};
}

// A spray of nine leaves.
Texel foliage(vec2 uv) {
  const Block block = block_at(uv, {3, 3}, 0, 0.01F);
  const float angle = block.shade * kTurn;
  const float along = glm::dot(block.local, vec2(std::cos(angle), std::sin(angle)));
  const float across = std::abs(glm::dot(block.local, vec2(-std::sin(angle), std::cos(angle))));
  return {mix(vec3(0.05F, 0.2F, 0.02F), vec3(0.24F, 0.42F, 0.05F), block.shade), 0.5F, 0.03F * across,
          across < 0.6F * (1 - along * along) ? 1.0F : 0.0F};
}

class Courtyard {
 public:
  explicit Courtyard(uint32_t seed) : seed_(seed), random_(seed) {}

  Scene make() && {
    add_materials();
    shapes_.surface(paving_, {8, 8}, {26, 26}, [](vec2 uv) { return vec3(uv.x - 0.5F, 0, 0.5F - uv.y) * 26.0F; });
    add_fountain();
    add_armillary({0, 2.15F, 0});
    for (int bay = 0; bay < kBays; ++bay) add_bay(bay);
    Scene scene = std::move(shapes_).finish();
    set_view(scene);
    return scene;
  }

 private:
  vec3 accent() { return kAccents[random_.below(kAccents.size())]; }

  void add_materials() {
    const vec3 theme = kAccents[seed_ % 4];
    const vec3 bricks = kBrickColors[seed_ % kBrickColors.size()];
    const float petals = 4.0F * static_cast<float>(1 + random_.below(2));
    const auto size = [&](float typical) { return typical * random_.between(0.75F, 1.3F); };
    brick_ = shapes_.add_painted(size(1.5F), [&](vec2 uv) { return brick(uv, bricks); });
    paving_ = shapes_.add_painted(size(2), [&](vec2 uv) { return paving(uv, theme); });
    glazed_ = shapes_.add_painted(size(0.9F), [&](vec2 uv) { return glazed_tile(uv, theme, petals); });
    roof_ = shapes_.add_painted(size(1.6F), roof_tile);
    marble_ = shapes_.add_painted(1.5F, marble);
    wood_ = shapes_.add_painted(1.2F, planks);
    leaves_ = shapes_.add_painted(1, foliage, {.alpha_cutoff = 0.4F, .double_sided = true});
    water_ =
        shapes_.add_painted(2, [](vec2 uv) { return Texel{{0.02F, 0.2F, 0.24F}, 0.15F, 0.02F * noise(uv, {6, 6})}; });
    cloth_ = shapes_.add_material({.metallic = 0, .roughness = 0.9F, .double_sided = true});
    ceramic_ = shapes_.add_material({.metallic = 0, .roughness = 0.25F});
    brass_ = shapes_.add_material({.base_color = {0.95F, 0.66F, 0.24F, 1}, .roughness = 0.35F});
    iron_ = shapes_.add_material({.base_color = {0.04F, 0.04F, 0.05F, 1}, .roughness = 0.5F});
    lamp_ = shapes_.add_material({.metallic = 0, .emissive = {2.5F, 1.4F, 0.4F}});
  }

  void add_fountain() {
    shapes_.lathe(glazed_, vec3(0), {{1.8F, 0}, {1.8F, 0.5F}}, 48);
    shapes_.lathe(
        marble_, vec3(0),
        {{1.8F, 0.48F}, {1.9F, 0.5F}, {1.9F, 0.57F}, {1.86F, 0.6F}, {1.62F, 0.6F}, {1.58F, 0.57F}, {1.58F, 0.3F}}, 48);
    shapes_.surface(water_, {24, 1}, {10, 1.6F}, [](vec2 uv) {
      return vec3(std::sin(uv.x * kTurn), 0, std::cos(uv.x * kTurn)) * 1.6F * (1 - uv.y) + vec3(0, 0.47F, 0);
    });
    shapes_.lathe(marble_, vec3(0),
                  {{0.5F, 0.4F},
                   {0.45F, 0.56F},
                   {0.22F, 0.66F},
                   {0.17F, 0.85F},
                   {0.26F, 1},
                   {0.42F, 1.08F},
                   {0.42F, 1.14F},
                   {0.1F, 1.2F},
                   {0, 1.2F}});
  }

  void add_armillary(const vec3& center) {
    shapes_.rod(brass_, 0.04F, {0, 1.1F, 0}, center);
    shapes_.sphere(brass_, center, 0.26F);
    for (int ring = 0; ring < 7; ++ring) {
      const float radius = 0.92F - 0.08F * static_cast<float>(ring);
      const vec3 first = random_.direction() * radius;
      const vec3 second = glm::normalize(glm::cross(first, random_.direction())) * radius;
      shapes_.tube(brass_, ring % 2 == 0 ? 0.028F : 0.014F, 56,
                   [&](float t) { return center + first * std::cos(t * kTurn) + second * std::sin(t * kTurn); });
      shapes_.tint = accent();
      shapes_.sphere(ceramic_, center + first, 0.07F);
      shapes_.tint = vec3(1);
    }
  }

  // In a bay's own space, the arch stands in the plane z = 0 and the fountain is along +z.
  void add_bay(int bay) {
    shapes_.placement = glm::translate(glm::rotate(glm::mat4(1), kTurn * static_cast<float>(bay) / kBays, {0, 1, 0}),
                                       {0, 0, -kArcadeRadius});
    add_arch();
    add_gallery();
    if (bay % 2 == 0) add_bunting({-kHalfBay, kEavesHeight - 0.1F, 0.2F}, {0, 5.4F, kArcadeRadius});
    if (bay % 4 == 1) {
      add_awning();
    } else {
      add_railing();
    }
    if (bay % 2 == 0) add_tree({random_.between(-0.5F, 0.5F), 0, 1.3F});
    add_pot({kHalfBay + random_.between(-0.6F, 0.2F), 0, random_.between(0.6F, 1.0F)}, random_.between(0.5F, 0.9F));
    if (random_.below(2) == 0)
      add_pot({0, 0, kArcadeRadius - random_.between(2.3F, 2.9F)}, random_.between(0.35F, 0.7F));
  }

  void add_arch() {
    constexpr float kSpan = kHalfBay - 0.22F;
    const auto arc = [](float t) {
      return vec3(-kSpan * std::cos(t * kTurn / 2), kSpringHeight + kSpan * std::sin(t * kTurn / 2), 0);
    };
    shapes_.lathe(marble_, {-kHalfBay, 0, 0},
                  {{0.3F, 0},
                   {0.3F, 0.18F},
                   {0.2F, 0.26F},
                   {0.18F, 0.34F},
                   {0.15F, 1.8F},
                   {0.19F, 1.86F},
                   {0.32F, 2.02F},
                   {0.32F, kSpringHeight},
                   {0, kSpringHeight}},
                  16);
    shapes_.tube(marble_, 0.12F, 24, arc);
    shapes_.wall(brick_, 32, -kHalfBay, kHalfBay, kEavesHeight,
                 [](float x) { return kSpringHeight + std::sqrt(std::max(kSpan * kSpan - x * x, 0.0F)); });
    shapes_.box(marble_, {-kHalfBay, kEavesHeight - 0.14F, -0.1F}, {kHalfBay, kEavesHeight, 0.14F});
    shapes_.rod(iron_, 0.012F, arc(0.5F), {0, 2.9F, 0});
    shapes_.sphere(lamp_, {0, 2.8F, 0}, 0.1F);
  }

  void add_gallery() {
    constexpr float kDepth = 2.2F;
    constexpr float kHalfWall = kHalfBay * (kArcadeRadius + kDepth) / kArcadeRadius;
    shapes_.surface(roof_, {8, 1}, {2 * kHalfBay, 2.8F}, [](vec2 uv) {
      const float z = mix(0.3F, -kDepth, uv.y);
      return vec3((2 * uv.x - 1) * kHalfBay * (kArcadeRadius - z) / kArcadeRadius, kEavesHeight + 1.3F * uv.y, z);
    });
    shapes_.quad(glazed_, {-kHalfWall, 0, -kDepth}, {2 * kHalfWall, 0, 0}, {0, 1.1F, 0});
    shapes_.tint = {0.62F, 0.36F, 0.15F};
    shapes_.quad(cloth_, {-kHalfWall, 1.1F, -kDepth}, {2 * kHalfWall, 0, 0}, {0, kEavesHeight + 0.2F, 0});
    shapes_.tint = vec3(1);
    shapes_.box(wood_, {-0.6F, 0, -kDepth}, {0.6F, 2.3F, 0.08F - kDepth});
    shapes_.box(marble_, {-0.75F, 2.3F, -kDepth}, {0.75F, 2.48F, 0.14F - kDepth});
  }

  void add_railing() {
    constexpr int kBars = 15;
    for (const float height : {0.15F, 0.85F, 1.0F})
      shapes_.rod(iron_, 0.026F, {-kHalfBay, height, 0}, {kHalfBay, height, 0});
    for (int bar = 1; bar < kBars; ++bar) {
      const float x = mix(-kHalfBay, kHalfBay, static_cast<float>(bar) / kBars);
      shapes_.rod(iron_, 0.022F, {x, 0.15F, 0}, {x, 1, 0});
    }
  }

  void add_awning() {
    constexpr int kStripes = 14;
    constexpr float kWidth = 2.9F / kStripes;
    const vec3 color = accent();
    for (int stripe = 0; stripe < kStripes; ++stripe) {
      const float left = kWidth * (static_cast<float>(stripe) - kStripes / 2.0F);
      shapes_.tint = stripe % 2 == 0 ? color : vec3(0.85F);
      shapes_.surface(cloth_, {1, 6}, {1, 1}, [&](vec2 uv) {
        return vec3(left + kWidth * uv.x, 2.0F + 0.9F * std::sin(uv.y * kTurn / 4), 1.5F * std::cos(uv.y * kTurn / 4));
      });
    }
    shapes_.tint = vec3(1);
    for (const float x : {-1.45F, 1.45F}) shapes_.rod(iron_, 0.02F, {x, 0, 1.5F}, {x, 2.05F, 1.5F});
    shapes_.box(wood_, {-1.2F, 0, 0.6F}, {1.2F, 0.8F, 1.3F});
    for (int fruit = 0; fruit < 10; ++fruit) {
      shapes_.tint = accent();
      shapes_.sphere(ceramic_, {0.22F * (static_cast<float>(fruit) - 4.5F), 0.89F, random_.between(0.9F, 1.2F)}, 0.09F);
    }
    shapes_.tint = vec3(1);
  }

  void add_bunting(const vec3& from, const vec3& to) {
    constexpr int kFlags = 17;
    const auto wire = [&](float t) { return mix(from, to, t) - vec3(0, 2.6F * t * (1 - t), 0); };
    shapes_.tube(iron_, 0.013F, 24, wire);
    for (int flag = 0; flag < kFlags; ++flag) {
      const float t = (static_cast<float>(flag) + 0.5F) / (kFlags + 1);
      const vec3 tip = wire(t + 0.018F) + vec3(random_.between(-0.12F, 0.12F), -0.4F, 0);
      shapes_.tint = accent();
      shapes_.surface(cloth_, {1, 1}, {1, 1},
                      [&](vec2 uv) { return mix(mix(wire(t), wire(t + 0.036F), uv.x), tip, uv.y); });
    }
    shapes_.tint = vec3(1);
  }

  void add_leaves(const vec3& center, float radius, int sprays, float spray_size) {
    for (int spray = 0; spray < sprays; ++spray) {
      const vec3 outward = random_.direction();
      const vec3 middle = center + outward * (radius * random_.between(0.5F, 1));
      const vec3 facing = glm::normalize(outward + 0.8F * random_.direction());
      const vec3 right = glm::normalize(glm::cross(facing, random_.direction())) * spray_size;
      const vec3 up = glm::cross(facing, right);
      shapes_.tint = vec3(0.75F + 0.25F * outward.y);
      shapes_.surface(leaves_, {1, 1}, {1, 1},
                      [&](vec2 uv) { return middle + right * (uv.x - 0.5F) + up * (uv.y - 0.5F); });
    }
    shapes_.tint = vec3(1);
  }

  void add_tree(const vec3& base) {
    const vec3 crown = base + vec3(0, random_.between(1.9F, 2.5F), 0);
    shapes_.box(glazed_, base + vec3(-0.35F, 0, -0.35F), base + vec3(0.35F, 0.55F, 0.35F));
    shapes_.rod(wood_, 0.05F, base, crown);
    add_leaves(crown, 0.7F, 90, 0.6F);
    shapes_.tint = {0.95F, 0.33F, 0.02F};
    for (int fruit = 0; fruit < 14; ++fruit) shapes_.sphere(ceramic_, crown + random_.direction() * 0.72F, 0.06F);
    shapes_.tint = vec3(1);
  }

  void add_pot(const vec3& base, float height) {
    const float belly = random_.between(0.25F, 0.4F);
    std::vector<vec2> profile;
    for (int i = 0; i <= 10; ++i) {
      const float t = static_cast<float>(i) / 10;
      profile.push_back(height * vec2(belly * (0.72F + 0.3F * std::sin(t * 6 - 0.7F)), t));
    }
    profile.insert(profile.end(), {profile.back() + vec2(0.03F, 0.02F), {0, height * 0.9F}});
    shapes_.tint = accent();
    shapes_.lathe(ceramic_, base, profile);
    shapes_.tint = vec3(1);
    if (random_.below(2) == 0) add_leaves(base + vec3(0, height + 0.2F, 0), 0.22F, 18, 0.35F);
  }

  // Seed 0 is composed; the others range widely, as training data should.
  void set_view(Scene& scene) {
    const auto choose = [&](float composed, float low, float high) {
      return seed_ == 0 ? composed : random_.between(low, high);
    };
    const vec3 eye{0, choose(1.9F, 1, 3.2F), choose(6.4F, 3.6F, 6.5F)};
    Camera camera = orbit(look_at(eye, {0, choose(1.75F, 0.6F, 2.3F), 0}), choose(0.5F, 0, kTurn));
    camera.vertical_fov = choose(0.72F, 0.45F, 1);
    scene.camera = camera;
    const float bearing = choose(1.6F, 0, kTurn);
    scene.lighting.to_sun = {std::sin(bearing), choose(0.95F, 0.5F, 1.8F), std::cos(bearing)};
    scene.lighting.sun = vec3(1, 0.88F, 0.7F) * choose(4, 2.5F, 4.5F);
    scene.lighting.zenith = {0.07F, 0.2F, 0.55F};
    scene.lighting.horizon = {0.36F, 0.5F, 0.66F};
    scene.lighting.ground = {0.3F, 0.22F, 0.15F};
  }

  uint32_t seed_;
  Random random_;
  SceneBuilder shapes_;
  SceneBuilder::MaterialId brick_{}, paving_{}, glazed_{}, roof_{}, marble_{}, wood_{}, leaves_{}, water_{}, cloth_{},
      ceramic_{}, brass_{}, iron_{}, lamp_{};
};

}  // namespace

Scene make_courtyard(uint32_t seed) { return Courtyard(seed).make(); }

}  // namespace render
