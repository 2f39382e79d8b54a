// A scene in host memory, in glTF's conventions: right-handed, +Y up, cameras look along -Z, colours are linear.
#pragma once

#include <glm/ext/quaternion_float.hpp>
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

// One joint's share in one vertex. A vertex's weights add up to 1.
struct Influence {
  uint32_t joint = 0;  // in Skin::joints
  float weight = 0;
};

// What one morph target adds to one vertex at weight 1.
struct MorphDelta {
  glm::vec3 position{0};
  glm::vec3 normal{0};
  glm::vec3 tangent{0};
};

// Counter-clockwise triangles of one material. Indices count from the start of Scene::vertices.
struct Primitive {
  uint32_t first_index = 0;
  uint32_t index_count = 0;
  uint32_t material = 0;

  // The rest matters only to a primitive that deforms, whose indices all lie in this range. Below, v counts from
  // first_vertex.
  uint32_t first_vertex = 0;
  uint32_t vertex_count = 0;
  uint32_t first_influence = 0;  // Scene::influences[first_influence + v * influences_per_vertex + i]
  uint32_t influences_per_vertex = 0;
  uint32_t first_delta = 0;  // Scene::morph_deltas[first_delta + target * vertex_count + v]
  uint32_t target_count = 0;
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

enum class TexelCoding : uint8_t { Rgba8, Bc1, Bc3, Bc4, Bc5, Bc7 };

// An image and its mipmaps as a GPU holds them. Each level halves the sides of the one before, rounding down.
struct MipChain {
  TexelCoding coding = TexelCoding::Rgba8;
  uint32_t width = 0, height = 0;
  bool srgb = false;               // a note for other tools: here the slot that uses it decides
  std::vector<kit::Bytes> levels;  // at least one
};

struct Texture {
  uint32_t image = 0;
  Sampler sampler;
  uint32_t uv_set = 0;
  glm::mat3x2 uv_transform{1};
  std::optional<uint32_t> chain;  // in Scene::chains; it is drawn in place of `image`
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

// All the maps of a material, as a grid of latents and the network that decodes them. See neural_texture.h.
struct NeuralTexture {
  uint32_t width = 0, height = 0;
  std::array<bool, kSlotCount> maps{};
  bool alpha = false;  // of the base colour
  uint32_t latents_per_cell = 0;
  kit::Bytes latents;
  std::vector<float> weights;
};

struct Material {
  glm::vec4 base_color{1};
  float metallic = 1;
  float roughness = 1;
  float specular = 1;  // scales a dielectric's reflection at every angle: 0 leaves a Lambertian surface
  glm::vec3 emissive{0};
  float normal_scale = 1;
  float occlusion_strength = 1;
  float alpha_cutoff = 0;  // a surface whose alpha is lower is not there
  bool blend = false;      // alpha is coverage; without this or a cutoff, alpha is ignored
  bool double_sided = false;
  bool unlit = false;  // shows its base colour, whatever the light
  std::array<std::optional<Texture>, kSlotCount> textures;
  std::string name;
  // If not 0, the textures are an impostor's grid of this many views across, as docs/lod.md lays them out. All four
  // channels are data, and only plain means of them are right.
  uint32_t impostor_views = 0;
  // In Scene::neural_textures. It is drawn in place of the images of the maps that it holds.
  std::optional<uint32_t> neural;
};

struct Trs {
  glm::vec3 translation{0};
  glm::quat rotation{1, 0, 0, 0};
  glm::vec3 scale{1};

  glm::mat4 matrix() const;
};

// A cheaper stand-in for all of a node's primitives, in the same space, with the same skin and morph weights.
struct Level {
  std::vector<uint32_t> primitives;  // with none, the node is too small to draw
  float error = 0;                   // how far it strays, in the model's units
};

struct Node {
  std::optional<uint32_t> parent;  // comes earlier in Scene::nodes
  glm::mat4 parent_from_node{1};   // at rest
  std::vector<uint32_t> primitives;
  Trs trs;  // the parts of parent_from_node, which an animation replaces one by one
  // With a skin, the joints alone place the primitives that have influences, and every influence names one of them.
  std::optional<uint32_t> skin;
  std::vector<float> weights;        // at rest; at least as many as any of its primitives has targets
  std::vector<glm::mat4> instances;  // node_from_model of each copy; with none, the primitives are drawn once
  std::string name;
  std::vector<Level> levels;  // by rising error
  // A later node that has levels and no primitives. From afar they stand in for this node and others.
  std::optional<uint32_t> proxy;
};

struct Skin {
  std::vector<uint32_t> joints;             // nodes
  std::vector<glm::mat4> joint_from_model;  // the inverse bind matrix of each
  std::string name;
};

enum class Interpolation : uint8_t { Step, Linear, CubicSpline };
enum class Property : uint8_t { Translation, Rotation, Scale, Weights };

struct Channel {
  uint32_t node = 0;
  Property property = Property::Translation;
  Interpolation interpolation = Interpolation::Linear;
  std::vector<float> times;  // seconds; at least one, and never falling
  // For each time 3 numbers, 4 for a rotation (xyzw), or one for each of the node's weights. A cubic spline has three
  // such groups: the tangent in, the value and the tangent out.
  std::vector<float> values;
};

struct Animation {
  std::string name;
  std::vector<Channel> channels;
  float duration = 0;  // the latest time of any channel
};

// The image's shape sets the horizontal field of view.
struct Camera {
  glm::mat4 world_from_camera{1};  // without scale
  float vertical_fov = 0.6F;       // radians
  std::optional<float> orthographic_half_height;
  float near_plane = 0.1F;
  std::optional<float> far_plane;  // at infinity if there is none; an orthographic camera has one
  float focus_distance = 0;        // of the point ahead that it orbits
  glm::vec2 shift{0};              // where its axis meets the image, from the centre: 1 is the right or the bottom edge

  bool operator==(const Camera&) const = default;
};

// A camera that a node carries. pose.h places it.
struct NodeCamera {
  uint32_t node = 0;
  Camera lens;
  std::string name;
};

enum class LightType : uint8_t { Directional, Point, Spot };

// A punctual light at its node's origin, which shines along the node's -Z.
struct Light {
  uint32_t node = 0;
  LightType type = LightType::Point;
  glm::vec3 color{1};
  float intensity = 1;  // irradiance (lux) if directional, else radiant intensity (candela), in the units of emission
  std::optional<float> range;
  float inner_cone = 0;  // radians from the axis
  float outer_cone = 0.7853982F;
  std::string name;
};

// A sun, which casts shadows, and a sky. Radiances, but for the sun's irradiance.
struct Lighting {
  glm::vec3 to_sun{-0.35F, 0.75F, 0.6F};
  glm::vec3 sun{3.0F, 2.8F, 2.5F};
  glm::vec3 zenith{0.16F, 0.3F, 0.62F};
  glm::vec3 horizon{0.6F, 0.66F, 0.74F};
  glm::vec3 ground{0.24F, 0.23F, 0.22F};
};

// Every index in a scene that a reader returns is in range, and every number is finite.
struct Scene {
  std::vector<Vertex> vertices;
  std::vector<uint32_t> indices;
  std::vector<Influence> influences;
  std::vector<MorphDelta> morph_deltas;
  std::vector<Primitive> primitives;
  std::vector<Material> materials;
  std::vector<kit::Image> images;
  std::vector<MipChain> chains;
  std::vector<NeuralTexture> neural_textures;
  std::vector<Node> nodes;
  std::vector<Skin> skins;
  std::vector<Animation> animations;
  std::vector<Light> lights;
  std::vector<NodeCamera> cameras;
  std::optional<Camera> camera;       // the view that it opens with: the first of `cameras` at rest, if there is one
  Lighting lighting;                  // without a sun if the file brings lights
  std::string copyright;              // as the file states it
  std::vector<std::string> warnings;  // what the file has that is not drawn as its author meant
};

// At rest, for each node.
std::vector<glm::mat4> world_transforms(const Scene& scene);
// At rest, with skins and morph weights applied.
Bounds world_bounds(const Scene& scene);

}  // namespace render
