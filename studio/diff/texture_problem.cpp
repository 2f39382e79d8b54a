// Captures views, and records the steps that fit textures to them.
#include "studio/diff/texture_problem.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "embedded/texture_backward_comp_spv.h"
#include "embedded/texture_capture_comp_spv.h"
#include "embedded/texture_forward_comp_spv.h"
#include "embedded/texture_loss_comp_spv.h"
#include "embedded/texture_prior_comp_spv.h"
#include "render/scene/procedural.h"
#include "studio/diff/gpu_mesh.h"

namespace studio {
namespace {

constexpr uint32_t kRaysAcross = 3, kSamplesKept = 3;  // for each pixel
constexpr size_t kCapturedPixelBytes = 16, kCapturedSampleBytes = 32;
constexpr uint32_t kViewsPerStep = 8;
constexpr uint32_t kTexelParameters = sizeof(FittedTexel) / sizeof(float);

// These are the push constants of shaders/texture_capture.comp and shaders/texture_problem.glsl.
struct CaptureArguments {
  VkDeviceAddress pixels, samples, count;
  uint32_t rays_across, most_samples;
};

struct TextureArguments {
  VkDeviceAddress views, start, parameters, gradients, shown, slopes;
  glm::uvec2 size;
  uint32_t side, first_view, batch, view_count, calibrates, unused;
};

std::vector<AdamSlot> texel_slots(size_t texels) {
  constexpr AdamSlot kColor{0.008F, 0, 1, 1.6F}, kNormal{0.06F, -0.7F, 0.7F, 0.2F}, kFinish{0.04F, -1, 1, 0.2F};
  std::vector<AdamSlot> slots;
  for (size_t texel = 0; texel < texels; ++texel)
    slots.insert(slots.end(), {kColor, kColor, kColor, kNormal, kNormal, kFinish, kFinish});
  return slots;
}

}  // namespace

uint32_t shadow_side_for(uint32_t side) { return std::clamp(std::bit_ceil(3 * side), 256U, 2048U); }

TextureProblem::TextureProblem(const kit::Device& device, const Desc& desc)
    : device_(device),
      size_(desc.start.size),
      side_(desc.side),
      start_(kit::make_buffer(device, desc.start.texels)),
      parameters_(kit::make_buffer(device, desc.start.texels)),
      gradients_(device, desc.start.texels.size() * kTexelParameters * sizeof(int64_t)),
      shown_(device, size_t{kViewsPerStep} * side_ * side_ * sizeof(glm::mat3)),
      slopes_(device, size_t{kViewsPerStep} * side_ * side_ * sizeof(glm::mat2x3)),
      captured_(device, size_t{kSamplesKept} * side_ * side_ * kCapturedSampleBytes),
      captured_count_(device, sizeof(uint32_t), 0, kit::Memory::Download),
      forward_(device, embedded::texture_forward_comp_spv),
      loss_(device, embedded::texture_loss_comp_spv),
      backward_(device, embedded::texture_backward_comp_spv),
      prior_(device, embedded::texture_prior_comp_spv),
      adam_(device),
      original_(desc.original, renderer_desc(desc, false)),
      stand_in_(desc.stand_in, renderer_desc(desc, true)),
      recorder_(device) {
  check_descent_support(device);
}

render::RendererDesc TextureProblem::renderer_desc(const Desc& desc, bool is_stand_in) {
  const auto add_capture = [this, is_stand_in](render::Frame& frame) {
    std::vector<render::ImageBinding> images = frame.shadow_maps;
    images.push_back(nearest(frame.visibility));
    for (const char* name : {"color", "normal", "material"}) images.push_back(nearest(frame[name]));
    frame.add_pass({"capture", embedded::texture_capture_comp_spv, {side_, side_}, images, [this, is_stand_in] {
                      return CaptureArguments{views_.back().pixels.address(), captured_.address(),
                                              captured_count_.address(), kRaysAcross, is_stand_in ? kSamplesKept : 0};
                    }});
  };
  const uint32_t rays = desc.side * kRaysAcross;
  return {.extent = {rays, rays},
          .settings = {.shadow_map_side = shadow_side_for(desc.side)},
          .environment = desc.environment,
          .extensions = {{render::Point::BeforeToneMap, add_capture}}};
}

void TextureProblem::add_view(const render::Camera& camera, const render::ProbeLight& light) {
  View& view = views_.emplace_back(View{{device_, size_t{side_} * side_ * kCapturedPixelBytes}, {}});
  uint32_t count = 0;
  std::memcpy(captured_count_.mapped().data(), &count, sizeof(count));
  for (render::Renderer* renderer : {&original_, &stand_in_}) renderer->render({.camera = camera, .light = light});
  std::memcpy(&count, captured_count_.mapped().data(), sizeof(count));

  view.samples = {device_, std::max(count, 1U) * kCapturedSampleBytes};
  kit::run_commands(device_, [&](VkCommandBuffer commands) {
    const VkBufferCopy all{.size = view.samples.bytes()};
    device_.vk().vkCmdCopyBuffer(commands, captured_.handle(), view.samples.handle(), 1, &all);
  });
  bytes_ += view.pixels.bytes() + view.samples.bytes();
  blocks_.push_back({view.pixels.address(), view.samples.address(), light.harmonics, light.sun.irradiance,
                     light.sun.direction, camera.world_from_camera[2]});
}

void TextureProblem::record_step(const kit::Buffer& views, uint32_t first_view, uint32_t batch, bool calibrates) {
  const auto count = static_cast<uint32_t>(views_.size());
  const kit::Arguments arguments{.push =
                                     TextureArguments{views.address(), start_.address(), parameters_.address(),
                                                      gradients_.address(), shown_.address(), slopes_.address(), size_,
                                                      side_, first_view, batch, count, calibrates ? 1U : 0U}};
  const kit::Groups pixels{(side_ + 7) / 8, (side_ + 7) / 8, batch};
  forward_.run(recorder_, arguments, pixels);
  if (calibrates) return;
  prior_.run(recorder_, arguments, {linear_groups(size_t{size_.x} * size_.y / 16 * kTexelParameters)});
  recorder_.barrier();
  loss_.run(recorder_, arguments, pixels);
  recorder_.barrier();
  backward_.run(recorder_, arguments, pixels);
  recorder_.barrier();
  adam_.record_step(recorder_, parameters_.address(), gradients_.address());
  recorder_.barrier();
}

FittedTexture TextureProblem::descend(uint32_t rounds) {
  const auto count = static_cast<uint32_t>(views_.size());
  const uint32_t batch = std::min(count, kViewsPerStep), steps_of_round = (count + batch - 1) / batch;
  const kit::Buffer views = kit::make_buffer(device_, blocks_);
  recorder_.begin();
  record_step(views, 0, count, true);
  recorder_.submit();

  adam_.start(texel_slots(size_t{size_.x} * size_.y), rounds * steps_of_round);
  render::Random random(0);
  for (uint32_t round = 0; round < rounds; ++round) {
    const uint32_t first = random.below(count);
    recorder_.begin();
    for (uint32_t step = 0; step < steps_of_round; ++step) record_step(views, first + step * batch, batch, false);
    recorder_.submit();
  }
  return {size_, download_items<FittedTexel>(device_, parameters_)};
}

}  // namespace studio
