// Renders small frames with validation on, and builds scenes whose right values are known.
#pragma once

#include <glm/ext/matrix_transform.hpp>

#include <cstdlib>

#include "files/scratch.h"
#include "render/renderer.h"
#include "render/scene/camera.h"

namespace render {

using glm::vec3;

struct Pixels {
  VkExtent2D extent{};
  std::vector<float> rgba;

  vec3 at(size_t x, size_t y) const {
    const float* pixel = &rgba.at((y * extent.width + x) * 4);
    return {pixel[0], pixel[1], pixel[2]};
  }
  size_t size() const { return rgba.size() / 4; }
  vec3 operator[](size_t index) const { return at(index, 0); }
};

inline testing::AssertionResult near(const vec3& value, const vec3& expected, float tolerance = 0.005F) {
  if (glm::all(glm::lessThanEqual(glm::abs(value - expected), vec3(tolerance)))) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "is " << value.x << ", " << value.y << ", " << value.z << " and not "
                                     << expected.x << ", " << expected.y << ", " << expected.z;
}

inline glm::mat4 moved(const vec3& offset) { return glm::translate(glm::mat4(1), offset); }
inline glm::mat4 scaled(const vec3& factors) { return glm::scale(glm::mat4(1), factors); }

inline Camera parallel_camera(const vec3& eye, const vec3& target, float half_height) {
  Camera camera = look_at(eye, target);
  camera.orthographic_half_height = half_height;
  camera.near_plane = camera.focus_distance / 100;
  camera.far_plane = camera.focus_distance * 4;
  return camera;
}

// One device for the whole program.
class SharedDevice : public testing::Environment {
 public:
  static const kit::Device& get() {
    if (!device_) device_.emplace(kit::DeviceOptions{.validation = true});
    return *device_;
  }
  void TearDown() override { device_.reset(); }

 private:
  static inline std::optional<kit::Device> device_;
};
inline const testing::Environment* const kSharedDevice = testing::AddGlobalTestEnvironment(new SharedDevice);

class Frames : public testing::Test {
 protected:
  static const kit::Device& device() { return SharedDevice::get(); }

  // Adds a unit square in the plane z = 0, whose texture is upright, and gives its four vertices.
  std::span<Vertex> add_square(const Material& material, const glm::mat4& transform = glm::mat4(1)) {
    const auto first = static_cast<uint32_t>(scene.vertices.size());
    for (const glm::vec2 uv : {glm::vec2(0, 1), glm::vec2(1, 1), glm::vec2(1, 0), glm::vec2(0, 0)}) {
      scene.vertices.push_back({.position = {uv.x - 0.5F, 0.5F - uv.y, 0}, .normal = {0, 0, 1}, .uv0 = uv});
    }
    const auto primitive = static_cast<uint32_t>(scene.primitives.size());
    scene.primitives.push_back({6 * primitive, 6, primitive, first, 4});
    for (const uint32_t corner : {0, 1, 2, 0, 2, 3}) scene.indices.push_back(first + corner);
    scene.materials.push_back(material);
    scene.nodes.push_back({{}, transform, {primitive}});
    return std::span(scene.vertices).last(4);
  }

  Material textured(TextureSlot slot, uint32_t width, const std::vector<float>& rgba, Material material = {}) {
    material.textures[slot] = Texture{static_cast<uint32_t>(scene.images.size()), {.magnify = Filter::Nearest}};
    scene.images.push_back(kit::from_floats(width, static_cast<uint32_t>(rgba.size()) / 4 / width, 4, rgba));
    return material;
  }

  void light_evenly(float radiance) { environment = make_environment(Panorama{1, 1, {vec3(radiance)}}); }

  void start(VkExtent2D extent) {
    RendererDesc desc{.extent = extent, .settings = settings, .passes = passes};
    if (environment) desc.environment = std::make_shared<GpuEnvironment>(device(), *environment);
    renderer.emplace(std::make_shared<GpuScene>(device(), scene), desc);
  }

  void draw(VkExtent2D extent, const Camera& camera) {
    start(extent);
    renderer->render({camera});
  }

  Pixels read(const std::string& name) const {
    const kit::GpuImage& image = *renderer->images().at(name).image;
    return {image.extent(), kit::download_rgba(device(), image)};
  }

  Scene scene;
  Settings settings{.shadow_map_side = 256};
  std::optional<Environment> environment;
  std::vector<UserPassDesc> passes;
  std::optional<Renderer> renderer;
};

inline const Material kMatte{.metallic = 0, .specular = 0};

inline Material glowing(const vec3& radiance) {
  return {.base_color = {0, 0, 0, 1}, .metallic = 0, .specular = 0, .emissive = radiance};
}

}  // namespace render
