// Renders frames and reads them back, with validation on.
#pragma once

#include <gtest/gtest.h>

#include "render/renderer.h"
#include "render/scene/camera.h"

namespace render {

struct Pixels {
  VkExtent2D extent{};
  std::vector<float> rgba;

  glm::vec3 at(size_t x, size_t y) const {
    const float* pixel = &rgba.at((y * extent.width + x) * 4);
    return {pixel[0], pixel[1], pixel[2]};
  }
};

class Frames : public testing::Test {
 protected:
  static const kit::Device& device() { return *device_; }
  static void SetUpTestSuite() { device_.emplace(kit::DeviceOptions{.validation = true}); }
  static void TearDownTestSuite() { device_.reset(); }

  static Pixels read(const FrameImage& image) {
    return {image.image->extent(), kit::download_rgba(device(), *image.image)};
  }

  static std::map<std::string, Pixels> draw(Renderer& renderer, const Camera& camera) {
    kit::Recorder recorder(device());
    recorder.begin();
    renderer.record(recorder, camera);
    recorder.submit();
    recorder.wait();
    std::map<std::string, Pixels> all;
    for (const auto& [name, image] : renderer.images()) all[name] = read(image);
    return all;
  }

  static std::map<std::string, Pixels> draw(const Scene& scene, VkExtent2D extent) {
    Renderer renderer(device(), scene, extent);
    return draw(renderer, choose_camera(scene, aspect_of(extent)));
  }

 private:
  static inline std::optional<kit::Device> device_;
};

}  // namespace render
