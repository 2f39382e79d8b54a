// Tools that make a scene from formulas: random numbers, painted materials and shapes.
#pragma once

#include <cmath>
#include <functional>

#include "render/scene/scene.h"

namespace render {

// From 0 to 1, and the same on every platform.
float hash(uint32_t a, uint32_t b, uint32_t c = 0);

// Fractal noise from 0 to 1 that repeats with period 1. Its coarsest layer has `cells` cells in each direction.
float noise(glm::vec2 uv, glm::ivec2 cells, uint32_t seed = 0);

class Random {
 public:
  explicit Random(uint32_t seed) : seed_(seed) {}
  float between(float low, float high) { return low + (high - low) * hash(seed_, count_++); }
  // Even in the logarithm.
  float log_between(float low, float high) { return low * std::pow(high / low, between(0, 1)); }
  bool chance(float share) { return between(0, 1) < share; }
  uint32_t below(size_t limit) { return static_cast<uint32_t>(between(0, static_cast<float>(limit))); }
  glm::vec3 direction();

 private:
  uint32_t seed_;
  uint32_t count_ = 0;
};

struct Texel {
  glm::vec3 color{1};
  float roughness = 1;
  float height = 0;  // in widths of the texture
  float alpha = 1;
};

// Collects shapes into nodes, each with one primitive for each of its materials.
class SceneBuilder {
 public:
  using MaterialId = uint32_t;

  MaterialId add_material(const Material& material);
  // A dielectric whose textures repeat every `size` metres. `paint` gets coordinates from 0 to 1.
  MaterialId add_painted(float size, const std::function<Texel(glm::vec2)>& paint, Material material = {});

  // Applied to the shapes that follow. The placement keeps lengths.
  glm::mat4 placement{1};
  glm::vec3 tint{1};

  // `point` gets coordinates from 0 to 1. The front is the side from which u runs right and v up; `metres` is the
  // extent that the texture sees.
  void surface(MaterialId material, glm::ivec2 steps, glm::vec2 metres,
               const std::function<glm::vec3(glm::vec2)>& point);
  void quad(MaterialId material, const glm::vec3& corner, const glm::vec3& right, const glm::vec3& up);
  // In the plane z = 0 and facing +z, between a lower edge that is a function of x and a level top.
  void wall(MaterialId material, int steps, float left, float right, float top,
            const std::function<float(float)>& bottom);
  void box(MaterialId material, const glm::vec3& low, const glm::vec3& high);
  // Turns a profile of (radius, height) about the vertical through `base`. A rising profile faces outwards.
  void lathe(MaterialId material, const glm::vec3& base, const std::vector<glm::vec2>& profile, int sides = 20);
  void sphere(MaterialId material, const glm::vec3& center, float radius);
  // Round a curve that takes 0 to 1, and lies in one plane.
  void tube(MaterialId material, float radius, int steps, const std::function<glm::vec3(float)>& curve);
  void rod(MaterialId material, float radius, const glm::vec3& from, const glm::vec3& to);

  // Puts the shapes since the last node into a new one, and gives its index.
  uint32_t end_node(const glm::vec3& translation = glm::vec3(0));
  // Shapes that are in no node yet get one.
  Scene finish() &&;

 private:
  struct Batch {
    float texture_size = 1;
    std::vector<uint32_t> indices;
  };

  Scene scene_;
  std::vector<Batch> batches_;
};

}  // namespace render
