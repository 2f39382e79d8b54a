// Adds the passes that trace rays to a frame.
#include "render/path/path.h"

#include <algorithm>

#include "embedded/path_comp_spv.h"
#include "embedded/traced_ao_comp_spv.h"
#include "render/path/light_tables.h"
#include "render/path/traced_scene.h"
#include "render/scene/levels.h"

namespace render {
namespace {

// As in sampling.glsl. The samples of one picture share a seed, which makes them one well-spread sequence.
struct Sequence {
  uint32_t seed = 0;
  uint32_t index = 0;
};

// As in path.comp.
struct PathConstants {
  TracedScene::Addresses buffers;
  VkDeviceAddress emitter_choices, emitter_ranges, sky_choices;
  glm::uvec2 sky_size;
  uint32_t instance_count;
  float sky_share, emitter_share;
  uint32_t padding;
  Sequence sequence;
  uint32_t bounces;
};

// As in traced_ao.comp.
struct OcclusionConstants {
  TracedScene::Addresses buffers;
  Sequence sequence;
  uint32_t rays, padding;
};

// path.comp's threads take pixels from their group's tile one after another, so that none idles beside a long path.
// A software device stops a thread's loops after 65535 turns in all, so there each takes about one.
uint32_t tile_side(const kit::Device& device) { return device.is_software() ? 8 : 16; }

}  // namespace

struct RayTracer::State {
  explicit State(const GpuScene& scene)
      : geometry(scene),
        emitters(scene),
        path_shader(scene.device(), embedded::path_comp_spv,
                    scene.surface_constants({geometry.has_alpha(), tile_side(scene.device())})),
        occlusion_shader(scene.device(), embedded::traced_ao_comp_spv,
                         {geometry.has_alpha(), has_levels(scene.scene())}) {}

  PathConstants path_constants(const Frame& frame) {
    if (environment != frame.state.environment) {
      sky = SkyTable(frame.device, frame.state.environment->environment().sky);
      environment = frame.state.environment;
    }
    const bool sky_shines = sky.shines && frame.state.settings.environment_intensity > 0;
    const float share = sky_shines && emitters.shines ? 0.5F : 1;
    return {.buffers = geometry.addresses(),
            .emitter_choices = emitters.choices.address(),
            .emitter_ranges = emitters.ranges.address(),
            .sky_choices = sky.choices.address(),
            .sky_size = sky.size,
            .instance_count = emitters.instance_count,
            .sky_share = sky_shines ? share : 0,
            .emitter_share = emitters.shines ? share : 0,
            .sequence = sequence,
            .bounces = frame.state.settings.bounces};
  }

  TracedScene geometry;
  EmitterTable emitters;
  SkyTable sky;
  std::shared_ptr<const GpuEnvironment> environment;  // of `sky`
  Sequence sequence;
  kit::ComputeShader path_shader, occlusion_shader;
};

RayTracer::RayTracer() = default;
RayTracer::~RayTracer() = default;

Resource RayTracer::add_trees(Frame& frame) {
  if (!state_) state_ = std::make_unique<State>(frame.scene);
  frame.needs_full_detail = true;
  const Resource trees = frame.graph.add_external("trees");
  frame.graph.add_pass("bvh", {{frame.scene_data, Access::ComputeRead}, {trees, Access::ComputeWrite}},
                       [&frame, &state = *state_, stale = true](kit::Recorder& recorder) mutable {
                         if (std::exchange(stale, false) || frame.state.posed)
                           state.geometry.record_update(recorder, frame.state);
                         if (frame.state.sample == 0) state.sequence.seed = frame.state.noise_index;
                         state.sequence.index = frame.state.sample;
                       });
  return trees;
}

void RayTracer::add_paths(Frame& frame, Resource trees, Resource visibility, Resource radiance) {
  frame.graph.add_pass(
      "path",
      {{frame.scene_data, Access::ComputeRead},
       {trees, Access::ComputeRead},
       {visibility, Access::ComputeWrite},
       {radiance, Access::ComputeWrite}},
      [&frame, &state = *state_, visibility, radiance](kit::Recorder& recorder) {
        const kit::Arguments arguments{{frame.describe(storage(visibility)), frame.describe(storage(radiance))},
                                       state.path_constants(frame),
                                       &frame.state.set};
        state.path_shader.run(recorder, arguments, kit::groups_for(frame.extent, tile_side(frame.device)));
      });
}

void RayTracer::add_occlusion(Frame& frame, Resource trees, Resource visibility, Resource ao) {
  const Resource normal = frame["normal"];
  frame.graph.add_pass("traced-ao",
                       {{frame.scene_data, Access::ComputeRead},
                        {trees, Access::ComputeRead},
                        {visibility, Access::ComputeRead},
                        {normal, Access::ComputeRead},
                        {ao, Access::ComputeWrite}},
                       [&frame, &state = *state_, visibility, normal, ao](kit::Recorder& recorder) {
                         const OcclusionConstants constants{state.geometry.addresses(), state.sequence,
                                                            std::max(frame.state.settings.ao_rays, 1U)};
                         const kit::Descriptors images{frame.describe(nearest(visibility)),
                                                       frame.describe(nearest(normal)), frame.describe(storage(ao))};
                         state.occlusion_shader.run(recorder, {images, constants, &frame.state.set},
                                                    kit::groups_for(frame.extent));
                       });
}

}  // namespace render
