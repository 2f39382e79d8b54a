// A scene of no style, so that a network learns about edges, texture and motion, and not about one place.
// No expression draws two random numbers, except in braces: compilers would order them differently.
#include "render/scene/clutter.h"

#include <glm/ext/matrix_transform.hpp>
#include <glm/gtc/constants.hpp>
#include <glm/gtc/quaternion.hpp>

#include "render/scene/camera.h"
#include "render/scene/procedural.h"

namespace render {
namespace {

using glm::vec2;
using glm::vec3;

constexpr float kCircle = glm::two_pi<float>();
constexpr float kHalfRoom = 5;

enum class Pattern : uint8_t { Clouds, Stripes, Patches, Veins, Lettering, Count };

// From 0 to 1, with `cells` features across.
float pattern_at(Pattern pattern, vec2 uv, glm::ivec2 cells, uint32_t seed) {
  const glm::uvec2 cell(uv * vec2(cells));
  const glm::uvec2 stroke(uv * vec2(cells) * 6.0F);
  const float cloud = noise(uv, cells, seed);
  switch (pattern) {
    case Pattern::Stripes: return glm::smoothstep(-0.3F, 0.3F, std::sin(uv.x * cells.x * kCircle + 3 * cloud));
    case Pattern::Patches: return hash(cell.x, cell.y, seed);
    case Pattern::Veins: return glm::smoothstep(0.0F, 0.06F, std::abs(cloud - 0.5F));
    case Pattern::Lettering: return stroke.x % 6 > 1 && stroke.y % 6 > 0 && hash(stroke.x, stroke.y, seed) > 0.4F;
    default: return glm::smoothstep(0.25F, 0.75F, cloud);
  }
}

class Clutter {
 public:
  explicit Clutter(uint32_t seed) : random_(seed ^ 0x5bd1e995U) {}

  Scene make() && {
    for (int i = 0; i < 7; ++i) materials_.insert(materials_.end(), {add_patterned(i == 0), add_plain()});
    add_surroundings();
    for (uint32_t count = 14 + random_.below(30); count > 0; --count) {
      const vec3 place = somewhere();
      shapes_.placement = glm::translate(glm::mat4(1), place) * glm::mat4_cast(tilt());
      add_thing(random_.log_between(0.25F, 1.6F));
    }
    shapes_.end_node();
    Animation animation{.name = "drift", .duration = kLoopSeconds};
    for (uint32_t count = 3 + random_.below(6); count > 0; --count) add_mover(animation);
    Scene scene = std::move(shapes_).finish();
    scene.animations.push_back(std::move(animation));
    set_view(scene);
    return scene;
  }

 private:
  static constexpr float kLoopSeconds = 12;

  vec3 between(float low, float high) {
    return {random_.between(low, high), random_.between(low, high), random_.between(low, high)};
  }
  SceneBuilder::MaterialId material() { return materials_[random_.below(materials_.size())]; }

  // Mostly muted, as real things are.
  vec3 color() {
    const float level = random_.between(0.05F, 0.95F);
    const float saturation = random_.between(0, 1);
    const vec3 hue = between(0, 1);
    return level * glm::mix(vec3(1), hue * hue / glm::length(hue * hue + 1e-6F), saturation);
  }

  // Mostly near the floor.
  vec3 somewhere() {
    const vec3 unit = between(-1, 1);
    return {unit.x * 3.6F, 0.1F + 3 * std::pow(std::abs(unit.y), 3.0F), unit.z * 3.6F};
  }

  glm::quat tilt() {
    const vec3 axis = random_.chance(0.5F) ? vec3(0, 1, 0) : random_.direction();
    return glm::angleAxis(random_.between(0, kCircle), axis);
  }

  Material finish() {
    return {
        .metallic = random_.chance(0.2F) ? 1.0F : 0.0F, .roughness = random_.between(0.15F, 1), .double_sided = true};
  }

  SceneBuilder::MaterialId add_plain() {
    Material plain = finish();
    plain.base_color = glm::vec4(color(), 1);
    if (random_.chance(0.08F)) plain.emissive = color() * 5.0F;
    return shapes_.add_material(plain);
  }

  SceneBuilder::MaterialId add_patterned(bool has_holes) {
    const auto pattern = static_cast<Pattern>(random_.below(static_cast<size_t>(Pattern::Count)));
    const glm::ivec2 cells{2 + random_.below(12), 2 + random_.below(12)};
    const uint32_t seed = random_.below(1 << 20);
    const vec3 first = color();
    const vec3 second = random_.chance(0.5F) ? color() : first * random_.between(0.3F, 0.8F);
    const float grain = random_.between(0, 0.8F);
    const float relief = random_.chance(0.5F) ? 0 : random_.log_between(0.001F, 0.012F);
    Material base = finish();
    if (has_holes) base.alpha_cutoff = 0.5F;
    const auto paint = [&](vec2 uv) {
      const float value = pattern_at(pattern, uv, cells, seed);
      const float fine = noise(uv, cells * 4, seed + 7);
      return Texel{glm::mix(first, second, value) * (1 - grain * fine), 0.6F + 0.4F * value,
                   relief * (value + grain * fine), has_holes ? value : 1};
    };
    return shapes_.add_painted(random_.log_between(0.5F, 4), paint, base);
  }

  void add_surroundings() {
    const auto whole = [&] { return materials_[1 + random_.below(materials_.size() - 1)]; };
    if (random_.chance(0.25F)) return;
    shapes_.quad(whole(), {-kHalfRoom, 0, kHalfRoom}, {2 * kHalfRoom, 0, 0}, {0, 0, -2 * kHalfRoom});
    for (uint32_t wall = random_.below(4); wall > 0; --wall) {
      shapes_.placement = glm::rotate(glm::mat4(1), kCircle / 4 * (static_cast<float>(wall) - 2), {0, 1, 0});
      shapes_.quad(whole(), {-kHalfRoom, 0, -kHalfRoom}, {2 * kHalfRoom, 0, 0}, {0, 4, 0});
    }
  }

  // About the origin, and roughly `size` in radius.
  void add_thing(float size) {
    const SceneBuilder::MaterialId stuff = material();
    switch (random_.below(8)) {
      case 0: return shapes_.sphere(stuff, vec3(0), size * 0.6F);
      case 1: return add_vase(stuff, size);
      case 2: return add_lump(stuff, size);
      case 3: return add_sheet(stuff, size);
      case 4: return add_ropes(stuff, size);
      case 5: return add_slats(stuff, size);
      default: return add_blocks(stuff, size);
    }
  }

  void add_blocks(SceneBuilder::MaterialId stuff, float size) {
    for (uint32_t count = 1 + random_.below(5); count > 0; --count) {
      const vec3 center = between(-0.5F, 0.5F) * size;
      const vec3 half = between(0.03F, 0.6F) * size;
      shapes_.box(stuff, center - half, center + half);
    }
  }

  void add_vase(SceneBuilder::MaterialId stuff, float size) {
    std::vector<vec2> profile{{0, -size}};
    for (int i = -3; i <= 3; ++i) profile.push_back(size * vec2(random_.between(0.08F, 0.6F), i * 0.3F));
    shapes_.lathe(stuff, vec3(0), profile, 5 + static_cast<int>(random_.below(24)));
  }

  void add_lump(SceneBuilder::MaterialId stuff, float size) {
    const vec3 radii = between(0.35F, 0.9F) * size;
    const vec3 waves = between(2, 7);
    const int steps = random_.chance(0.4F) ? 4 : 16;
    shapes_.surface(stuff, {2 * steps, steps}, vec2(4, 2) * size, [&](vec2 uv) {
      const float ring = std::sin(uv.y * kCircle / 2);
      const vec3 unit(ring * std::sin(uv.x * kCircle), -std::cos(uv.y * kCircle / 2), ring * std::cos(uv.x * kCircle));
      const vec3 ripple = glm::sin(unit * waves + waves);
      return unit * radii * (1 + 0.12F * (ripple.x + ripple.y + ripple.z));
    });
  }

  void add_sheet(SceneBuilder::MaterialId stuff, float size) {
    const vec3 waves = between(1, 9);
    shapes_.surface(stuff, {16, 12}, vec2(2 * size), [&](vec2 uv) {
      return size * vec3(2.0F * uv - 1.0F, 0.18F * std::sin(waves.x * uv.x + waves.z) * std::cos(waves.y * uv.y));
    });
  }

  void add_ropes(SceneBuilder::MaterialId stuff, float size) {
    const vec3 top = vec3(0, 1.5F * size, 0);
    const float radius = random_.log_between(0.003F, 0.03F);
    for (uint32_t count = 4 + random_.below(14); count > 0; --count) {
      const std::array ends{top + between(-0.3F, 0.3F) * size, between(-1.2F, 1.2F) * size};
      const float sag = random_.between(0, 0.8F) * size;
      shapes_.tube(stuff, radius, 8,
                   [&](float t) { return glm::mix(ends[0], ends[1], t) - vec3(0, sag * t * (1 - t), 0); });
    }
  }

  void add_slats(SceneBuilder::MaterialId stuff, float size) {
    const float pitch = size * random_.log_between(0.08F, 0.5F);
    const vec3 slat{pitch * random_.between(0.1F, 0.85F), size, size * random_.log_between(0.02F, 0.6F)};
    const float rise = random_.chance(0.3F) ? 0.5F : 0;
    for (int i = 0; i * pitch < 2 * size; ++i) {
      const vec3 corner(i * pitch - size, rise * i * pitch - size / 2, 0);
      shapes_.box(stuff, corner, corner + slat);
    }
  }

  // It circles and spins, a whole number of times in the loop.
  void add_mover(Animation& animation) {
    constexpr int kKeys = 96;
    shapes_.placement = glm::mat4(1);
    add_thing(random_.log_between(0.3F, 1.1F));
    const vec3 center = somewhere() + vec3(0, 0.4F, 0);
    const uint32_t node = shapes_.end_node(center);
    const std::array axes{between(-1.2F, 1.2F) * vec3(1, 0.3F, 1), between(-1.2F, 1.2F) * vec3(1, 0.3F, 1)};
    const vec3 spindle = random_.direction();
    const vec2 turns{1 + random_.below(3), random_.below(5)};
    Channel moves{.node = node, .property = Property::Translation};
    Channel spins{.node = node, .property = Property::Rotation};
    for (int key = 0; key <= kKeys; ++key) {
      const vec2 angles = turns * (kCircle * key / kKeys);
      const vec3 place = center + axes[0] * std::cos(angles.x) + axes[1] * std::sin(angles.x);
      const glm::quat turn = glm::angleAxis(angles.y, spindle);
      moves.times.push_back(kLoopSeconds * key / kKeys);
      moves.values.insert(moves.values.end(), {place.x, place.y, place.z});
      spins.values.insert(spins.values.end(), {turn.x, turn.y, turn.z, turn.w});
    }
    spins.times = moves.times;
    animation.channels.insert(animation.channels.end(), {moves, spins});
  }

  void set_view(Scene& scene) {
    scene.camera = look_at({0, 3.6F, 7.5F}, {0, 0.8F, 0});
    scene.camera->vertical_fov = 0.8F;
    Lighting& light = scene.lighting;
    light.to_sun = random_.direction();
    light.to_sun.y = 0.3F + std::abs(light.to_sun.y);
    light.sun = vec3(1, 0.92F, 0.8F) * random_.between(0.3F, 4);
    const float sky = random_.log_between(0.6F, 2);
    for (vec3* part : {&light.zenith, &light.horizon, &light.ground}) *part = glm::mix(*part, color(), 0.5F) * sky;
  }

  Random random_;
  SceneBuilder shapes_;
  std::vector<SceneBuilder::MaterialId> materials_;  // the first has holes
};

}  // namespace

Scene make_clutter(uint32_t seed) { return Clutter(seed).make(); }

}  // namespace render
