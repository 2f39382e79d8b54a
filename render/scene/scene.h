// A scene in host memory, in glTF's conventions: right-handed, +Y up, cameras look along -Z, colours are linear.
#pragma once

#include <glm/mat3x2.hpp>
#include <glm/mat4x4.hpp>

#include <array>
#include <limits>
#include <optional>

#include "kit/files/image.h"

namespace render {

struct Bounds {
  glm::vec3 low{std::numeric_limits<float>::max()};
  glm::vec3 high{std::numeric_limits<float>::lowest()};

  void add(const glm::vec3& point);
  bool empty() const { return low.x > high.x; }
  glm::vec3 center() const { return (low + high) / 2.0F; }
  float radius() const;
  std::array<glm::vec3, 8> corners() const;
};

struct Vertex {
  glm::vec3 position{0};
  glm::vec3 normal{0};   // zero shades each triangle flat
  glm::vec4 tangent{0};  // w is the handedness; zero derives it from the texture coordinates
  glm::vec2 uv0{0};
  glm::vec2 uv1{0};
  glm::vec4 color{1};
};

// Counter-clockwise triangles of one material.
struct Primitive {
  uint32_t first_index = 0;
  uint32_t index_count = 0;
  uint32_t material = 0;
};

enum class Wrap : uint8_t { Repeat, Mirror, Clamp };
enum class Filter : uint8_t { Nearest, Linear };

struct Sampler {
  Filter magnify = Filter::Linear;
  Filter minify = Filter::Linear;
  std::optional<Filter> mipmap = Filter::Linear;  // without one, only the full-size image is used
  Wrap wrap_u = Wrap::Repeat;
  Wrap wrap_v = Wrap::Repeat;

  auto operator<=>(const Sampler&) const = default;
};

struct Texture {
  uint32_t image = 0;
  Sampler sampler;
  uint32_t uv_set = 0;
  glm::mat3x2 uv_transform{1};
};

// The first two hold sRGB. The shaders list them in the same order.
enum TextureSlot : uint8_t {
  kBaseColorMap,
  kEmissiveMap,
  kMetallicRoughnessMap,
  kNormalMap,
  kOcclusionMap,
  kSlotCount
};

struct Material {
  glm::vec4 base_color{1};
  float metallic = 1;
  float roughness = 1;
  glm::vec3 emissive{0};
  float normal_scale = 1;
  float occlusion_strength = 1;
  float alpha_cutoff = 0;  // a surface whose alpha is lower is not there
  bool double_sided = false;
  std::array<std::optional<Texture>, kSlotCount> textures;
};

struct Node {
  std::optional<uint32_t> parent;  // comes earlier in Scene::nodes
  glm::mat4 parent_from_node{1};
  std::vector<uint32_t> primitives;
};

// The image's shape sets the horizontal field of view.
struct Camera {
  glm::mat4 world_from_camera{1};  // without scale
  float vertical_fov = 0.6F;       // radians
  std::optional<float> orthographic_half_height;
  float near_plane = 0.1F;
  std::optional<float> far_plane;  // at infinity if there is none; an orthographic camera has one
  float focus_distance = 0;        // of the point ahead that it orbits
};

// A sun, which casts shadows, and a sky. Radiances, but for the sun's irradiance.
struct Lighting {
  glm::vec3 to_sun{-0.35F, 0.75F, 0.6F};
  glm::vec3 sun{3.0F, 2.8F, 2.5F};
  glm::vec3 zenith{0.16F, 0.3F, 0.62F};
  glm::vec3 horizon{0.6F, 0.66F, 0.74F};
  glm::vec3 ground{0.24F, 0.23F, 0.22F};
};

struct Scene {
  std::vector<Vertex> vertices;
  std::vector<uint32_t> indices;
  std::vector<Primitive> primitives;
  std::vector<Material> materials;
  std::vector<kit::Image> images;
  std::vector<Node> nodes;
  std::optional<Camera> camera;
  Lighting lighting;
  std::vector<std::string> warnings;  // what the file has that is not drawn as its author meant
};

// For each node.
std::vector<glm::mat4> world_transforms(const Scene& scene);
Bounds world_bounds(const Scene& scene);

}  // namespace render
