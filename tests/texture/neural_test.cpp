// The two ways to decode a neural texture give the same pictures. One is ONNX and a sampler; the other is a shader.
#include <random>

#include "render/frames.h"
#include "render/scene/neural_texture.h"

namespace render {
namespace {

// Every texel differs from its neighbours, in every level.
NeuralTexture random_neural_texture() {
  std::mt19937 random(2);
  NeuralTexture texture{
      .width = 21, .height = 14, .maps = {true, true, true, true, true}, .alpha = true, .latents_per_cell = 3};
  texture.latents.resize((latent_count(texture) + 1) / 2);
  for (std::byte& pair : texture.latents) pair = static_cast<std::byte>(random());
  for (size_t row = 0; row < weight_row_count(texture); ++row) {
    for (size_t i = 1; i < weight_row(texture, row).count; ++i) {
      texture.weights.push_back((static_cast<float>(random() % 256) - 128) / (row < kNeuralHidden ? 256 : 2048));
    }
    texture.weights.push_back(row < kNeuralHidden ? 0 : 0.625F);
  }
  return texture;
}

class Neural : public Frames {
 protected:
  using Pictures = std::map<std::string, Pixels>;

  Neural() {
    scene.neural_textures = {random_neural_texture()};
    scene.images = {kit::make_image(1, 1, 4, kit::SampleType::U8)};
    settings.shadows = false;
  }

  // A square that is 16 pixels across, to the right of the last.
  Material& add_tile(const Sampler& sampler, float scale) {
    Material material{.emissive = vec3(1), .neural = 0};
    material.textures.fill(Texture{0, sampler, 0, {scale, 0, 0, scale * 1.5F, -0.31F, -0.43F}});
    add_square(material, moved({static_cast<float>(scene.materials.size()), 0, 0}));
    return scene.materials.back();
  }

  Pictures pictures(NeuralDecoding decoding) {
    const auto tiles = static_cast<uint32_t>(scene.materials.size());
    const vec3 center(static_cast<float>(tiles - 1) / 2, 0, 0);
    renderer.emplace(std::make_shared<GpuScene>(device(), scene, decoding),
                     RendererDesc{.extent = {16 * tiles, 16}, .settings = settings});
    renderer->render({parallel_camera(center + vec3(0, 0, 1), center, 0.5F)});
    Pictures all;
    for (const char* name : {"albedo", "normal", "emission", "material", "radiance"}) all[name] = read(name);
    return all;
  }

  // In each tile, the mean difference is under that share of the mean difference between neighbouring pixels.
  void expect_agreement(std::initializer_list<const char*> names, double share) {
    const Pictures loaded = pictures(NeuralDecoding::OnLoad), sampled = pictures(NeuralDecoding::PerSample);
    for (const char* name : names) {
      std::vector<double> difference(scene.materials.size()), contrast(difference.size());
      const Pixels& wanted = loaded.at(name);
      for (size_t i = wanted.extent.width; i < wanted.size(); ++i) {
        const size_t tile = i % wanted.extent.width / 16;
        difference[tile] += glm::length(wanted[i] - sampled.at(name)[i]);
        contrast[tile] += glm::length(wanted[i] - wanted[i - wanted.extent.width]);
      }
      for (size_t tile = 0; tile < difference.size(); ++tile) {
        EXPECT_LT(difference[tile] / contrast[tile], share) << name << " of tile " << tile;
      }
    }
  }
};

TEST_F(Neural, EverySamplerAndScaleAgrees) {
  for (const float scale : {0.4F, 1.2F, 2.3F, 4.9F}) add_tile({}, scale);
  add_tile({.wrap_u = Wrap::Mirror, .wrap_v = Wrap::Clamp}, 1.7F);
  add_tile({.wrap_u = Wrap::Clamp, .wrap_v = Wrap::Mirror}, 1.7F);
  add_tile({.magnify = Filter::Nearest}, 0.53F);
  add_tile({.minify = Filter::Nearest, .mipmap = Filter::Nearest}, 1.73F);
  add_tile({.mipmap = std::nullopt}, 2.3F);
  Material& mixed = add_tile({}, 0.6F);
  mixed.textures[kNormalMap]->uv_transform[2].x = 0.2F;
  mixed.textures[kEmissiveMap]->sampler.magnify = Filter::Nearest;
  mixed.textures[kOcclusionMap].reset();
  add_tile({}, 0.6F).alpha_cutoff = 0.6F;
  add_tile({}, 0.6F).blend = true;
  expect_agreement({"radiance"}, 0.06);
  scene.materials.back().blend = false;
  expect_agreement({"albedo", "normal", "emission", "material"}, 0.06);
}

TEST_F(Neural, DrawnTexelsAverageToTheFilter) {
  add_tile({}, 0.5F);
  add_tile({}, 2.7F);
  for (Material& material : scene.materials) material.unlit = true;
  settings.samples = 200;
  expect_agreement({"radiance"}, 0.15);
}

TEST_F(Neural, PathsSeeTheSameSurface) {
  add_tile({}, 0.6F).alpha_cutoff = 0.6F;
  settings.mode = Mode::Path;
  settings.bounces = 0;
  expect_agreement({"radiance"}, 0.06);
}

TEST_F(Neural, PerSampleKeepsOnlyLatentsWeightsAndAlpha) {
  NeuralTexture& texture = scene.neural_textures[0];
  texture.width = texture.height = 256;
  texture.latents.resize((latent_count(texture) + 1) / 2);
  add_tile({}, 1);
  constexpr size_t kTexels = 87381, kWeightBytes = 2 * (32 * 16 + 60 * 48);
  EXPECT_EQ(GpuScene(device(), scene).texture_bytes(), kTexels * 4 * kSlotCount);
  EXPECT_NEAR(GpuScene(device(), scene, NeuralDecoding::PerSample).texture_bytes(),
              texture.latents.size() + kWeightBytes + kTexels, 68);
}

}  // namespace
}  // namespace render
