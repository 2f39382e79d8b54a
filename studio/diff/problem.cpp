// Records the differentiable renderer's steps.
#include "studio/diff/problem.h"

#include <algorithm>
#include <cstring>

#include "base/error.h"
#include "embedded/backward_comp_spv.h"
#include "embedded/forward_comp_spv.h"
#include "embedded/priors_comp_spv.h"
#include "embedded/shadows_comp_spv.h"
#include "embedded/silhouette_comp_spv.h"
#include "embedded/ssim_comp_spv.h"
#include "embedded/visibility_comp_spv.h"

namespace studio {
namespace {

using tensorpass::ErrorCode;
using tensorpass::fail;

constexpr uint32_t kStepsPerSubmission = 50;
constexpr double kSumUnit = 0x1p40;
constexpr size_t kSharedSums = 2, kViewSums = 3, kSunlitBytes = 5 * sizeof(float);
constexpr float kMostSoftness = 0.9F;

// The structs below are those of shaders/problem.glsl.
struct ProblemBlock {
  GpuMesh::Block mesh;
  VkDeviceAddress parameters, anchor, sunlit, views, targets, keys, render, shown, ssim_slopes, samples;
  glm::vec3 bounce;
  float exposure;
  Weights weights;
  float reach;
  uint32_t size, view_count, parameter_count;
};

struct GpuView {
  View view;
  LossScales loss_scales;
};

AdamSlot slot_for(const Parameter& parameter, const Descent& descent, float least_softness) {
  constexpr float kFar = 1e6F, kTiny = 1e-6F;
  const float rate = descent.rates[static_cast<size_t>(parameter.group)];
  switch (parameter.group) {
    case Group::Sun: return {rate, 0, kFar, kTiny};
    case Group::Softness: return {rate, least_softness, kMostSoftness, kTiny};
    // Adam would turn a sphere at full speed, on nothing but noise.
    case Group::Turn:
    case Group::Zoom: return {rate, -1, 1, 1e-3F};
    case Group::Albedo: return {parameter.owner == descent.held_albedo ? 0 : rate, 0, 1, kTiny};
    case Group::Roughness: return {rate, 0.05F, 1, kTiny};
    case Group::Metalness: return {rate, 0, 1, kTiny};
    default: return {rate, -kFar, kFar, kTiny};
  }
}

// A channel that the object hardly reflects counts for more, or its light would be left to the priors.
LossScales scales_for(std::span<const Target> targets, float views) {
  glm::vec2 counts(0);
  glm::vec3 color(1e-9F);
  for (const Target& target : targets) {
    counts += glm::vec2(3 * target.weight, target.silhouette * target.in_frame);
    color += target.weight * target.color;
  }
  counts = glm::max(counts, 1.0F) * views;
  return {1 / counts.x, 1 / counts.y, glm::min((color.r + color.g + color.b) / 3 / color, 4.0F)};
}

Evaluation read_sums(std::span<const int64_t> sums, size_t parameter_count) {
  if (sums[parameter_count] != 0) {
    fail(ErrorCode::InvalidInput,
         "the loss or its gradient is NaN or has overflowed\n"
         "  look for extreme values in the photo, in the starting light and in the mesh's colours");
  }
  const auto value = [&](size_t slot) { return static_cast<double>(sums[slot]) / kSumUnit; };
  Evaluation evaluation{.losses = {.prior = value(parameter_count + 1)}};
  for (size_t slot = 0; slot < parameter_count; ++slot) evaluation.gradient.push_back(value(slot));
  for (size_t slot = parameter_count + kSharedSums; slot < sums.size(); slot += kViewSums) {
    const Losses& view = evaluation.views.emplace_back(Losses{value(slot), value(slot + 1), value(slot + 2)});
    evaluation.losses.l1 += view.l1;
    evaluation.losses.ssim += view.ssim;
    evaluation.losses.mask += view.mask;
  }
  return evaluation;
}

}  // namespace

float soft_silhouette(float pixels_outside) { return 1 - glm::smoothstep(0.0F, kSilhouetteReach, pixels_outside); }

Problem::Problem(const kit::Device& device)
    : device_(device),
      mesh_(device),
      visibility_(device, embedded::visibility_comp_spv),
      shadows_(device, embedded::shadows_comp_spv),
      silhouette_(device, embedded::silhouette_comp_spv),
      forward_(device, embedded::forward_comp_spv),
      ssim_(device, embedded::ssim_comp_spv),
      backward_(device, embedded::backward_comp_spv),
      priors_(device, embedded::priors_comp_spv),
      adam_(device),
      block_(device, sizeof(ProblemBlock), VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT),
      set_(device, {kit::uniform(block_)}),
      recorder_(device) {
  check_descent_support(device);
}

void Problem::set_targets(uint32_t size, std::span<const Target> targets) {
  size_ = size;
  const size_t pixels = size_t{size} * size, views = targets.size() / pixels;
  view_scales_.clear();
  for (size_t view = 0; view < views; ++view) {
    view_scales_.push_back(scales_for(targets.subspan(view * pixels, pixels), static_cast<float>(views)));
  }
  if (targets_.bytes() != targets.size_bytes()) {
    targets_ = {device_, targets.size_bytes()};
    keys_ = {device_, targets.size() * sizeof(uint64_t)};
    render_ = {device_, targets.size() * sizeof(glm::vec4)};
    shown_ = {device_, targets.size() * sizeof(glm::vec3)};
    ssim_slopes_ = {device_, targets.size() * sizeof(glm::mat3)};
  }
  kit::upload(device_, targets_, std::as_bytes(targets));
}

std::vector<float> Problem::values_of(const Estimate& estimate) const {
  std::vector<float> values;
  for (const Parameter& parameter : pack(estimate, mesh_.least_softness())) values.push_back(parameter.value);
  return values;
}

void Problem::prepare(const Estimate& estimate, std::span<const float> values, const Weights& weights,
                      const kit::Buffer& samples) {
  if (estimate.views.size() != view_scales_.size()) fail(ErrorCode::InvalidArgument, "each view needs one target");
  std::vector<GpuView> views;
  for (const View& view : estimate.views) views.push_back({view, view_scales_[views.size()]});
  const GpuMesh::Block mesh = mesh_.block();
  const auto reserve = [&](kit::Buffer& buffer, size_t bytes) {
    if (buffer.bytes() != bytes) buffer = {device_, bytes};
    return buffer.address();
  };
  const ProblemBlock block{mesh,
                           reserve(parameters_, values.size_bytes()),
                           reserve(anchor_, values.size_bytes()),
                           reserve(sunlit_, 2 * kSunlitBytes * mesh.vertex_count),
                           reserve(views_, views.size() * sizeof(GpuView)),
                           targets_.address(),
                           keys_.address(),
                           render_.address(),
                           shown_.address(),
                           ssim_slopes_.address(),
                           samples.address(),
                           bounce,
                           exposure,
                           weights,
                           kSilhouetteReach,
                           size_,
                           static_cast<uint32_t>(views.size()),
                           static_cast<uint32_t>(values.size())};
  const std::vector<float> anchor = values_of(estimate);
  recorder_.begin();
  kit::record_update(device_, recorder_.commands(), parameters_, std::as_bytes(values));
  kit::record_update(device_, recorder_.commands(), anchor_, std::as_bytes(std::span(anchor)));
  kit::record_update(device_, recorder_.commands(), views_, std::as_bytes(std::span(views)));
  kit::record_update(device_, recorder_.commands(), block_, std::as_bytes(std::span(&block, 1)));
  record_fill(device_, recorder_, keys_, UINT32_MAX);
  recorder_.submit();
}

// The keys must be clear.
void Problem::record_forward(VkDeviceAddress sums, bool shaded) {
  const kit::Arguments arguments{.push = sums, .shared = &set_};
  const GpuMesh::Block mesh = mesh_.block();
  const auto views = static_cast<uint32_t>(view_scales_.size());
  visibility_.run(recorder_, arguments, {linear_groups(mesh.triangle_count + mesh.edge_count), views});
  if (shaded) shadows_.run(recorder_, arguments, {linear_groups(mesh.vertex_count)});
  recorder_.barrier();
  if (shaded) forward_.run(recorder_, arguments, {(size_ + 7) / 8, (size_ + 7) / 8, views});
}

// Leaves the keys clear, and needs a barrier after it.
void Problem::record_step(VkDeviceAddress sums, const Weights& weights) {
  const kit::Arguments arguments{.push = sums, .shared = &set_};
  const kit::Groups pixels{(size_ + 7) / 8, (size_ + 7) / 8, static_cast<uint32_t>(view_scales_.size())};
  const bool shaded = weights.l1 + weights.ssim > 0;
  record_forward(sums, shaded);
  if (weights.mask > 0) silhouette_.run(recorder_, arguments, pixels);
  if (weights.smooth + weights.negative + weights.sun + weights.tint + weights.anchor > 0)
    priors_.run(recorder_, arguments, {});
  recorder_.barrier();
  if (shaded) {
    ssim_.run(recorder_, arguments, pixels);
    recorder_.barrier();
    backward_.run(recorder_, arguments, pixels);
    recorder_.barrier();
  }
  record_fill(device_, recorder_, keys_, UINT32_MAX);
}

std::vector<Evaluation> Problem::run_steps(uint32_t steps, const Weights& weights,
                                           const std::function<void(VkDeviceAddress)>& record_after) {
  const size_t parameter_count = parameters_.bytes() / sizeof(float);
  const size_t slots = parameter_count + kSharedSums + kViewSums * view_scales_.size();
  const kit::Buffer sums(device_, steps * slots * sizeof(int64_t));
  recorder_.begin();
  record_fill(device_, recorder_, sums, 0);
  for (uint32_t step = 0; step < steps; ++step) {
    const VkDeviceAddress address = sums.address() + step * slots * sizeof(int64_t);
    recorder_.barrier();
    record_step(address, weights);
    if (record_after) record_after(address);
  }
  recorder_.submit();
  const std::vector<int64_t> results = download_items<int64_t>(device_, sums);
  std::vector<Evaluation> evaluations;
  for (uint32_t step = 0; step < steps; ++step) {
    evaluations.push_back(read_sums(std::span(results).subspan(step * slots, slots), parameter_count));
  }
  return evaluations;
}

Rendering Problem::render(const Estimate& estimate) {
  const kit::Buffer samples(device_, view_scales_.size() * size_ * size_ * sizeof(Sample));
  prepare(estimate, values_of(estimate), {}, samples);
  recorder_.begin();
  record_fill(device_, recorder_, samples, 0);
  record_forward(0, true);
  recorder_.submit();
  return {download_items<glm::vec4>(device_, render_), download_items<Sample>(device_, samples)};
}

std::vector<bool> Problem::coverage(const Estimate& estimate) {
  prepare(estimate, values_of(estimate), {}, {});
  recorder_.begin();
  record_forward(0, false);
  recorder_.submit();
  std::vector<bool> covered;
  for (const uint64_t key : download_items<uint64_t>(device_, keys_)) covered.push_back(key != UINT64_MAX);
  return covered;
}

Evaluation Problem::evaluate(const Estimate& estimate, std::span<const float> values, const Weights& weights) {
  prepare(estimate, values, weights, {});
  return run_steps(1, weights, {}).front();
}

Evaluation Problem::evaluate(const Estimate& estimate, const Weights& weights) {
  return evaluate(estimate, values_of(estimate), weights);
}

void Problem::descend(Estimate& estimate, const Descent& descent, const std::function<void(const Losses&)>& on_step) {
  const float least_softness = mesh_.least_softness();
  std::vector<AdamSlot> slots;
  for (const Parameter& parameter : pack(estimate, least_softness)) {
    slots.push_back(slot_for(parameter, descent, least_softness));
  }
  prepare(estimate, values_of(estimate), descent.weights, {});
  adam_.start(slots, descent.steps);
  const auto record_adam = [&](VkDeviceAddress sums) { adam_.record_step(recorder_, parameters_.address(), sums); };
  while (adam_.steps_left() > 0) {
    const uint32_t batch = std::min(adam_.steps_left(), kStepsPerSubmission);
    for (const Evaluation& evaluation : run_steps(batch, descent.weights, record_adam)) {
      if (on_step) on_step(evaluation.losses);
    }
  }
  unpack(download_items<float>(device_, parameters_), least_softness, estimate);
}

}  // namespace studio
