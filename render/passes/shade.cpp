// The compute passes that turn the G-buffer into the picture.
#include "render/passes/shade.h"

#include <glm/ext/matrix_transform.hpp>

#include "embedded/shade_comp_spv.h"
#include "embedded/tone_map_comp_spv.h"
#include "render/scene/camera.h"

namespace render {
namespace {

// As in shade.comp.
struct View {
  glm::mat4 relative_from_clip, previous_clip_from_relative, shadow_from_relative;
  glm::vec3 forward;
  VkBool32 moved;
  glm::vec3 to_sun;
  float shadow_texel;
  glm::vec4 sun, zenith, horizon, ground;
};

constexpr VkSamplerCreateInfo kShadowTest{.magFilter = VK_FILTER_LINEAR,
                                          .minFilter = VK_FILTER_LINEAR,
                                          .addressModeU = VK_SAMPLER_ADDRESS_MODE_CLAMP_TO_EDGE,
                                          .addressModeV = VK_SAMPLER_ADDRESS_MODE_CLAMP_TO_EDGE,
                                          .compareEnable = VK_TRUE,
                                          .compareOp = VK_COMPARE_OP_GREATER_OR_EQUAL};

// Projects for `other` the positions that are relative to `camera`.
glm::mat4 reproject(const Camera& camera, const Camera& other, float other_aspect) {
  return glm::translate(clip_from_relative(other, other_aspect), position(camera) - position(other));
}

}  // namespace

ShadedImages::ShadedImages(const kit::Device& device, VkExtent2D extent)
    : radiance(device, {extent}),
      color(device, {extent}),
      depth(device, {extent, VK_FORMAT_R32_SFLOAT}),
      motion(device, {extent, VK_FORMAT_R32G32_SFLOAT}) {}

ShadePass::ShadePass(const kit::Device& device, const GBuffer& gbuffer, const ShadowMap& shadows,
                     const ShadedImages& target)
    : device_(device),
      shadows_(shadows),
      aspect_(aspect_of(target.color.extent())),
      view_(device, sizeof(View), VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT),
      nearest_(make_sampler(device)),
      shadow_test_(make_sampler(device, kShadowTest)),
      shade_(device, embedded::shade_comp_spv,
             {uniform(view_), sampled(gbuffer.albedo, nearest_.get()), sampled(gbuffer.normal, nearest_.get()),
              sampled(gbuffer.emission, nearest_.get()), sampled(gbuffer.finish, nearest_.get()),
              sampled(gbuffer.depth, nearest_.get()), sampled(shadows.depth, shadow_test_.get()),
              storage(target.radiance), storage(target.depth), storage(target.motion)},
             target.color.extent()),
      tone_map_(device, embedded::tone_map_comp_spv, {storage(target.radiance), storage(target.color)},
                target.color.extent()) {}

void ShadePass::record(const kit::Recorder& recorder, const Lighting& lighting, const Camera& camera,
                       const Camera& previous) const {
  const glm::mat4 projection = clip_from_relative(camera, aspect_);
  const glm::mat4 previous_projection = reproject(camera, previous, aspect_);
  const View view{.relative_from_clip = glm::mat4(glm::inverse(glm::dmat4(projection))),
                  .previous_clip_from_relative = previous_projection,
                  .shadow_from_relative = reproject(camera, shadows_.camera, 1),
                  .forward = -camera.world_from_camera[2],
                  .moved = previous_projection != projection ? VK_TRUE : VK_FALSE,
                  .to_sun = glm::normalize(lighting.to_sun),
                  .shadow_texel = 2 * shadows_.camera.orthographic_half_height.value() /
                                  static_cast<float>(shadows_.depth.extent().width),
                  .sun = {lighting.sun, 0},
                  .zenith = {lighting.zenith, 0},
                  .horizon = {lighting.horizon, 0},
                  .ground = {lighting.ground, 0}};
  device_.vk().vkCmdUpdateBuffer(recorder.commands(), view_.handle(), 0, sizeof(view), &view);
  recorder.barrier();
  shade_.record(recorder);
  tone_map_.record(recorder);
}

}  // namespace render
