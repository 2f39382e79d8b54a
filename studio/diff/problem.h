// The differentiable renderer: draws a mesh into several views, compares them with targets, and runs Adam on the
// result. A whole run of steps stays on the device.
#pragma once

#include <functional>

#include "studio/diff/adam.h"
#include "studio/diff/gpu_mesh.h"
#include "studio/diff/parameters.h"

namespace studio {

constexpr float kSilhouetteReach = 3;  // pixels, over which a silhouette fades outwards
float soft_silhouette(float pixels_outside);

struct Target {
  glm::vec3 color{0};    // linear, and scaled to a mean near 0.5
  float weight = 0;      // of the colour, from 0 to 1
  glm::vec3 clipped{0};  // 1 where the light may have been brighter
  float silhouette = 0;  // from soft_silhouette
  float in_frame = 0;    // the silhouette's weight
};

// A shaded pixel, for solvers that are linear in the light.
struct Sample {
  glm::vec3 albedo, normal;
  std::array<float, 9> transfer;  // from the ambient coefficients to irradiance
  uint32_t vertex;                // the nearest
  float depth;                    // 0 off the mesh
};

// Each term is a mean over the views. shaders/priors.comp explains the last five.
struct Weights {
  float l1 = 0, ssim = 0, mask = 0;
  float smooth = 0, negative = 0, sun = 0, tint = 0, anchor = 0;
};

struct Losses {
  double l1 = 0, ssim = 0, mask = 0, prior = 0;
  double total() const { return l1 + ssim + mask + prior; }
};

struct Evaluation {
  Losses losses;
  std::vector<Losses> views;  // their shares, without the prior
  std::vector<double> gradient;
};

struct Descent {
  uint32_t steps = 0;
  Weights weights;
  std::array<float, kGroupNames.size()> rates{};  // by Group, at first; they fall along a cosine
  std::optional<uint32_t> held_albedo;            // a material

  float& rate(Group group) { return rates[static_cast<size_t>(group)]; }
};

// Images are [view][y][x].
struct Rendering {
  std::vector<glm::vec4> pixels;  // alpha is 1 on the mesh
  std::vector<Sample> samples;
};

// What makes one view's losses into means.
struct LossScales {
  float color, mask;
  glm::vec3 channels;
};

class Problem {
 public:
  // Fails with Unavailable on a device without 64-bit atomics.
  explicit Problem(const kit::Device& device);

  GpuMesh& mesh() { return mesh_; }
  // Square images, one for each view of the estimates that follow.
  void set_targets(uint32_t size, std::span<const Target> targets);

  float exposure = 1;   // multiplies the render
  glm::vec3 bounce{0};  // the albedo of the surfaces that cast shadows

  Rendering render(const Estimate& estimate);
  // Whether the mesh covers each pixel.
  std::vector<bool> coverage(const Estimate& estimate);
  // At `values`, which stand for the parameters of pack(estimate). The anchor is the estimate's own light.
  Evaluation evaluate(const Estimate& estimate, std::span<const float> values, const Weights& weights);
  Evaluation evaluate(const Estimate& estimate, const Weights& weights);
  // Calls `on_step` for each step, a batch at a time. Throws if a loss or a gradient is not finite.
  void descend(Estimate& estimate, const Descent& descent, const std::function<void(const Losses&)>& on_step = {});

  std::vector<float> values_of(const Estimate& estimate) const;

 private:
  void prepare(const Estimate& estimate, std::span<const float> values, const Weights& weights,
               const kit::Buffer& samples);
  void record_forward(VkDeviceAddress sums, bool shaded);
  void record_step(VkDeviceAddress sums, const Weights& weights);
  // Runs `steps` steps, each followed by `record_after`, which gets the address of the step's sums.
  std::vector<Evaluation> run_steps(uint32_t steps, const Weights& weights,
                                    const std::function<void(VkDeviceAddress)>& record_after);

  const kit::Device& device_;
  GpuMesh mesh_;
  kit::ComputeShader visibility_, shadows_, silhouette_, forward_, ssim_, backward_, priors_;
  Adam adam_;
  uint32_t size_ = 0;
  std::vector<LossScales> view_scales_;
  kit::Buffer block_, parameters_, anchor_, views_, sunlit_, targets_, keys_, render_, shown_, ssim_slopes_;
  kit::DescriptorSet set_;
  kit::Recorder recorder_;
};

}  // namespace studio
