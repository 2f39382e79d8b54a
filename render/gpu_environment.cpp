// Uploads what image-based lighting needs: an environment's maps, and the reflectance of GGX.
#include <glm/geometric.hpp>

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "render/gpu_scene.h"

namespace render {
namespace {

constexpr uint32_t kTableSide = 32;
constexpr uint32_t kBlurredLevels = 4;  // the last ones, as ambient.glsl expects
constexpr uint32_t kLeastLevelWidth = 32;

// The integrals over a lobe of 1 - s and of s, where s is Schlick's weight. Visible normals are sampled on a lattice,
// by Dupuy and Benyoub's spherical caps.
glm::vec2 integrate_lobe(float nv, float alpha) {
  constexpr int kSamples = 987;
  constexpr int kLatticeStep = 610;
  const glm::vec3 v(std::sqrt(1 - nv * nv), 0, nv);
  const glm::vec3 stretched = glm::normalize(glm::vec3(v.x * alpha, 0, v.z));
  const auto root = [&](float cosine) { return std::sqrt(alpha * alpha + (1 - alpha * alpha) * cosine * cosine); };
  glm::vec2 sum(0);
  for (int i = 0; i < kSamples; ++i) {
    const float turn = 2 * std::numbers::pi_v<float> * static_cast<float>(i * kLatticeStep % kSamples) / kSamples;
    const float z = (static_cast<float>(i) + 0.5F) / kSamples * (1 + stretched.z) - stretched.z;
    const float across = std::sqrt(1 - z * z);
    const glm::vec3 cap = stretched + glm::vec3(across * std::cos(turn), across * std::sin(turn), z);
    const glm::vec3 h = glm::normalize(cap * glm::vec3(alpha, alpha, 1));
    const float nl = 2 * glm::dot(v, h) * h.z - nv;
    if (nl <= 0) continue;
    const float unshadowed = nl * (nv + root(nv)) / (nl * root(nv) + nv * root(nl));
    const float grazing = 1 - glm::dot(v, h);
    const float schlick = grazing * grazing * grazing * grazing * grazing;
    sum += unshadowed * glm::vec2(1 - schlick, schlick);
  }
  return sum / float{kSamples};
}

// Across, the root of the view's cosine; down, the roughness. Both run from 0 to 1 between the outer texels' centres.
std::vector<glm::vec2> make_reflectance_table() {
  const auto squared = [](uint32_t index) {
    const float value = std::max(static_cast<float>(index) / (kTableSide - 1), 0.01F);
    return value * value;
  };
  std::vector<glm::vec2> table;
  for (uint32_t y = 0; y < kTableSide; ++y) {
    for (uint32_t x = 0; x < kTableSide; ++x) table.push_back(integrate_lobe(squared(x), squared(y)));
  }
  return table;
}

kit::GpuImage upload_reflectance_table(const kit::Device& device) {
  static const std::vector<glm::vec2> table = make_reflectance_table();
  kit::GpuImage image(device, {{kTableSide, kTableSide}, VK_FORMAT_R32G32_SFLOAT, VK_IMAGE_USAGE_SAMPLED_BIT});
  kit::upload(device, image, std::as_bytes(std::span(table)));
  return image;
}

kit::GpuImage upload_levels(const kit::Device& device, std::span<const Panorama> levels) {
  const auto count = static_cast<uint32_t>(levels.size());
  kit::GpuImage image(
      device, {{levels[0].width, levels[0].height}, VK_FORMAT_R32G32B32A32_SFLOAT, VK_IMAGE_USAGE_SAMPLED_BIT, count});
  for (uint32_t level = 0; level < count; ++level) {
    std::vector<glm::vec4> texels;
    texels.reserve(levels[level].texels.size());
    for (const glm::vec3& texel : levels[level].texels) texels.emplace_back(texel, 1);
    kit::upload(device, image, std::as_bytes(std::span(texels)), level);
  }
  return image;
}

std::vector<Panorama> reflection_levels(const Panorama& sky) {
  constexpr uint32_t kLeastSharpWidth = kLeastLevelWidth << kBlurredLevels;
  const uint32_t detail = std::clamp(std::bit_ceil(sky.width), kLeastLevelWidth, 2048U);
  std::vector<Panorama> levels;
  for (uint32_t width = std::max(detail, kLeastSharpWidth); width >= kLeastSharpWidth; width /= 2) {
    levels.push_back(resample(sky, width, width / 2));
  }
  for (uint32_t step = 1; step <= kBlurredLevels; ++step) {
    const uint32_t width = kLeastSharpWidth >> step;
    const uint32_t filtered = std::min(width, detail);
    const float roughness = 0.1F * std::pow(10.0F, static_cast<float>(step) / kBlurredLevels);
    levels.push_back(resample(prefilter(resample(sky, filtered, filtered / 2), roughness), width, width / 2));
  }
  return levels;
}

}  // namespace

GpuEnvironment::GpuEnvironment(const kit::Device& device, Environment environment)
    : environment_(std::move(environment)),
      reflectance_(upload_reflectance_table(device)),
      sky_(upload_levels(device, {&environment_.sky, 1})),
      reflections_(upload_levels(device, reflection_levels(environment_.sky))),
      sampler_(kit::make_sampler(device, {.magFilter = VK_FILTER_LINEAR,
                                          .minFilter = VK_FILTER_LINEAR,
                                          .mipmapMode = VK_SAMPLER_MIPMAP_MODE_LINEAR,
                                          .addressModeV = VK_SAMPLER_ADDRESS_MODE_CLAMP_TO_EDGE,
                                          .maxLod = VK_LOD_CLAMP_NONE})) {
  if (!environment_.backdrop.texels.empty()) backdrop_ = upload_levels(device, {&environment_.backdrop, 1});
}

kit::Descriptors GpuEnvironment::descriptors() const {
  const kit::GpuImage& backdrop = environment_.backdrop.texels.empty() ? sky_ : backdrop_;
  return {kit::sampled(reflectance_, sampler_.get()), kit::sampled(backdrop, sampler_.get()),
          kit::sampled(sky_, sampler_.get()), kit::sampled(reflections_, sampler_.get())};
}

}  // namespace render
