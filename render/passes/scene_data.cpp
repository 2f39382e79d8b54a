// Writes the buffers behind set 1 for each sample, but those of the pose only when it has changed.
#include "render/passes/scene_data.h"

#include <glm/ext/matrix_transform.hpp>

#include <algorithm>
#include <cmath>

#include "embedded/deform_comp_spv.h"
#include "render/scene/camera.h"

namespace render {
namespace {

// These three are as in scene.glsl.
struct GpuInstance {
  glm::mat4x3 world_from_model, previous_world_from_model;
  VkDeviceAddress vertices, previous_vertices;
  uint32_t first_vertex, first_index, material;
  float handedness;
  float level_error = 0;
  uint32_t impostor_views = 0;
};

struct GpuShadowView {
  glm::mat4 clip_from_relative;
  glm::vec2 corner;
  float side, width, depth;
};

struct FrameBlock {
  VkDeviceAddress indices, materials, instances, lights, shadow_views;
  glm::mat4 clip_from_relative, previous_clip_from_relative;
  glm::mat3 ray_origin, ray_direction;
  glm::vec3 eye, forward;
  float near_plane, far_plane;
  glm::uvec2 size;
  glm::vec2 jitter, environment_turn;
  float environment_intensity, ao_radius;
  uint32_t light_count, noise_index;
  VkBool32 averaged, camera_moved, background, probe_lit;
  std::array<glm::vec3, 9> harmonics;
};

// As in deform.comp.
struct DeformJob {
  VkDeviceAddress source, target, influences, deltas, joints, weights;
  uint32_t vertex_count, influences_per_vertex, target_count;
};

template <typename T>
void write_buffer(const Frame& frame, const kit::Recorder& recorder, const kit::Buffer& buffer, const T& items) {
  kit::record_update(frame.device, recorder.commands(), buffer, std::as_bytes(std::span(items)));
}

void enclose(Bounds& whole, const Bounds& part) {
  whole = {glm::min(whole.low, part.low), glm::max(whole.high, part.high)};
}

size_t joint_count(const Scene& scene, const Instance& instance) {
  return instance.skinned ? scene.skins[*scene.nodes[instance.node].skin].joints.size() : 0;
}

// A skin is mirrored if the joint that holds its first vertex is.
bool is_mirrored(const Scene& scene, const Instance& instance, const Pose& pose) {
  glm::mat4 transform = world_from_model(instance, pose);
  if (instance.skinned) {
    const Primitive& primitive = scene.primitives[instance.primitive];
    const auto first = std::span(scene.influences).subspan(primitive.first_influence, primitive.influences_per_vertex);
    transform = pose.joints[*scene.nodes[instance.node].skin][std::ranges::max(first, {}, &Influence::weight).joint];
  }
  return glm::determinant(glm::dmat3(transform)) < 0;
}

void describe_rays(const Camera& camera, VkExtent2D extent, FrameBlock& block) {
  const glm::mat3 axes(camera.world_from_camera);
  const float half_height = camera.orthographic_half_height.value_or(std::tan(camera.vertical_fov / 2));
  const float step = 2 * half_height / static_cast<float>(extent.height);
  const glm::vec2 center = (camera.shift + 1.0F) / 2.0F * glm::vec2(extent.width, extent.height);
  const glm::mat3 offset(axes[0] * step, -axes[1] * step, (axes[1] * center.y - axes[0] * center.x) * step);
  block.forward = -axes[2];
  block.ray_origin = camera.orthographic_half_height ? offset : glm::mat3(0);
  block.ray_direction = camera.orthographic_half_height ? glm::mat3(0) : offset;
  block.ray_direction[2] += block.forward;
}

GpuShadowView describe_shadow(const Camera& camera, const VkRect2D& tile, const Camera& viewer) {
  return {clip_from_viewer(camera, 1, viewer),
          {tile.offset.x, tile.offset.y},
          static_cast<float>(tile.extent.width),
          2 * camera.orthographic_half_height.value_or(std::tan(camera.vertical_fov / 2)),
          camera.far_plane ? *camera.far_plane - camera.near_plane : camera.near_plane};
}

}  // namespace

glm::mat4 clip_from_viewer(const Camera& view, float aspect, const Camera& viewer) {
  return glm::translate(clip_from_relative(view, aspect), position(viewer) - position(view));
}

SceneData::SceneData(Frame& frame)
    : frame_(frame),
      state_(frame.state),
      atlas_(frame.scene, state_.settings),
      table_(list_levels(frame.scene.scene())),
      block_(frame.device, sizeof(FrameBlock), VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT),
      instances_(frame.device, instances().size() * sizeof(GpuInstance)),
      lights_(frame.device, (frame.scene.scene().lights.size() + 1) * sizeof(GpuLight)),
      shadow_buffer_(frame.device, atlas_.tiles().size() * sizeof(GpuShadowView)) {
  allocate_deformed();
  frame.graph.add_pass("pose", {{frame.scene_data, Access::CopyWrite}},
                       [this](kit::Recorder& recorder) { update(recorder); });
  // Also when nothing deforms: the barrier after this pass is then the only one that readers need.
  frame.graph.add_pass("pose", {{frame.scene_data, Access::ComputeWrite}, {frame.scene_data, Access::CopyWrite}},
                       [this](kit::Recorder& recorder) {
                         for (auto& [key, deformed] : deformed_) {
                           if (!deformed.wanted || std::exchange(deformed.current, true)) continue;
                           deform(recorder, deformed, now_);
                           if (moving_) deform(recorder, deformed, before_);
                         }
                       });
}

void SceneData::allocate_deformed() {
  const Scene& scene = frame_.scene.scene();
  VkDeviceSize vertex_bytes = 0;
  VkDeviceSize parameter_bytes = 0;
  for (const Instance& instance : instances()) {
    if (!instance.deforms() || deformed_.contains({instance.node, instance.primitive})) continue;
    deformed_[{instance.node, instance.primitive}] = {&instance, vertex_bytes, parameter_bytes};
    const Primitive& primitive = scene.primitives[instance.primitive];
    vertex_bytes += primitive.vertex_count * sizeof(Vertex);
    parameter_bytes += joint_count(scene, instance) * sizeof(glm::mat4) + primitive.target_count * sizeof(float);
  }
  for (Posed* posed : {&now_, &before_}) *posed = {{frame_.device, vertex_bytes}, {frame_.device, parameter_bytes}};
}

kit::DescriptorSet SceneData::make_set(const GpuEnvironment& environment) const {
  kit::Descriptors descriptors = environment.descriptors();
  descriptors.insert(descriptors.begin(), {kit::uniform(block_), frame_.scene.textures()});
  return {frame_.device, descriptors};
}

void SceneData::update(kit::Recorder& recorder) {
  const bool was_moving = std::exchange(moving_, state_.shot.pose != state_.previous_shot.pose);
  if (state_.posed || moving_ != was_moving) {
    for (auto& [key, deformed] : deformed_) deformed.current = false;
    update_instances(recorder);
    update_parameters(recorder, state_.shot.pose, now_);
    if (moving_) update_parameters(recorder, state_.previous_shot.pose, before_);
  }
  update_shares();
  update_camera_and_lights(recorder);
}

uint32_t SceneData::impostor_views(uint32_t instance) const {
  const Scene& scene = frame_.scene.scene();
  if (instance < frame_.scene.instances().size()) return 0;
  return scene.materials[scene.primitives[instances()[instance].primitive].material].impostor_views;
}

void SceneData::update_instances(kit::Recorder& recorder) {
  const Scene& scene = frame_.scene.scene();
  const Pose& pose = state_.shot.pose;
  std::vector<GpuInstance> table;
  placements_.clear();
  bounds_ = {};
  for (const Instance& instance : instances()) {
    const Primitive& primitive = scene.primitives[instance.primitive];
    placements_.push_back({frame_.scene.bounds(instance, pose), is_mirrored(scene, instance, pose)});
    const auto& [bounds, mirrored] = placements_.back();
    if (table.size() < frame_.scene.instances().size()) enclose(bounds_, bounds);
    const auto vertices = [&](const Posed& posed) {
      if (!instance.deforms()) return frame_.scene.buffers().vertices.address();
      return posed.vertices.address() + deformed_.at({instance.node, instance.primitive}).vertex_offset;
    };
    table.push_back({world_from_model(instance, pose), world_from_model(instance, state_.previous_shot.pose),
                     vertices(now_), vertices(moving_ ? before_ : now_),
                     instance.deforms() ? primitive.first_vertex : 0, primitive.first_index, primitive.material,
                     mirrored ? -1.0F : 1.0F, 0, impostor_views(static_cast<uint32_t>(table.size()))});
  }
  for (const Chain& chain : table_.chains) {
    const float scale = stretch(scene, chain, pose);
    for (const Chain::Step& step : chain.steps) {
      for (const uint32_t instance : step.instances) table[instance].level_error = step.error * scale;
    }
  }
  write_buffer(frame_, recorder, instances_, table);
  bound_chains();
}

// A chain is as large as its finest level, and so is its impostor, whose card does not stay where it is.
void SceneData::bound_chains() {
  chain_bounds_.clear();
  for (const Chain& chain : table_.chains) {
    Bounds& bounds = chain_bounds_.emplace_back();
    for (const Chain::Step& step : chain.steps) {
      const bool finest = bounds.empty();
      for (const uint32_t instance : step.instances) {
        if (finest) enclose(bounds, placements_[instance].bounds);
        if (step.impostor) placements_[instance].bounds = bounds;
      }
    }
  }
}

// Traced paths meet the meshes at full detail. A mesh is deformed only while something uses it.
void SceneData::update_shares() {
  const Settings& settings = state_.settings;
  const LevelView view{state_.shot.camera, frame_.extent.height, settings.mode == Mode::Raster ? settings.lod_error : 0,
                       settings.lod_fade};
  std::vector<Share> shares = choose_levels(frame_.scene.scene(), table_, state_.shot.pose, chain_bounds_, view);
  shares_changed_ = shares != shares_;
  if (!shares_changed_) return;
  shares_ = std::move(shares);
  for (auto& [key, deformed] : deformed_) deformed.wanted = false;
  for (size_t index = 0; index < shares_.size(); ++index) {
    const Instance& instance = instances()[index];
    const bool wanted = shares_[index].drawn() || (frame_.needs_full_detail && index < frame_.scene.instances().size());
    if (instance.deforms() && wanted) deformed_.at({instance.node, instance.primitive}).wanted = true;
  }
}

void SceneData::update_parameters(kit::Recorder& recorder, const Pose& pose, const Posed& target) const {
  const Scene& scene = frame_.scene.scene();
  std::vector<std::byte> bytes(target.parameters.bytes());
  for (const auto& [key, deformed] : deformed_) {
    const Instance& instance = *deformed.instance;
    std::byte* at = bytes.data() + deformed.parameter_offset;
    if (instance.skinned) {
      at = std::ranges::copy(std::as_bytes(std::span(pose.joints[*scene.nodes[instance.node].skin])), at).out;
    }
    const uint32_t targets = scene.primitives[instance.primitive].target_count;
    std::ranges::copy(std::as_bytes(std::span(pose.weights[instance.node]).first(targets)), at);
  }
  write_buffer(frame_, recorder, target.parameters, bytes);
}

void SceneData::deform(kit::Recorder& recorder, const Deformed& deformed, const Posed& target) const {
  constexpr uint32_t kGroupSize = 64;
  constexpr uint32_t kMostGroups = 65535;
  const GpuScene::Buffers& source = frame_.scene.buffers();
  const Instance& instance = *deformed.instance;
  const Primitive& primitive = frame_.scene.scene().primitives[instance.primitive];
  const VkDeviceAddress joints = target.parameters.address() + deformed.parameter_offset;
  const DeformJob job{source.vertices.address() + primitive.first_vertex * sizeof(Vertex),
                      target.vertices.address() + deformed.vertex_offset,
                      source.influences.address() + primitive.first_influence * sizeof(Influence),
                      source.morph_deltas.address() + primitive.first_delta * sizeof(MorphDelta),
                      joints,
                      joints + joint_count(frame_.scene.scene(), instance) * sizeof(glm::mat4),
                      primitive.vertex_count,
                      instance.skinned ? primitive.influences_per_vertex : 0,
                      primitive.target_count};
  frame_.shaders.get(embedded::deform_comp_spv)
      .run(recorder, {.push = job, .shared = &state_.set},
           {std::min((primitive.vertex_count + kGroupSize - 1) / kGroupSize, kMostGroups)});
}

void SceneData::update_camera_and_lights(kit::Recorder& recorder) {
  const Settings& settings = state_.settings;
  const Camera& camera = state_.shot.camera;
  FrameLights placed = atlas_.place_lights(state_, bounds_);
  shadow_views_ = std::move(placed.shadow_views);
  std::vector<GpuShadowView> views;
  for (const ShadowView& view : shadow_views_) {
    views.push_back(describe_shadow(view.camera, atlas_.tiles()[view.tile], camera));
  }
  const Bounds& at_rest = frame_.scene.bounds();
  const float aspect = aspect_of(frame_.extent);
  FrameBlock block{
      .indices = frame_.scene.buffers().indices.address(),
      .materials = frame_.scene.buffers().materials.address(),
      .instances = instances_.address(),
      .lights = lights_.address(),
      .shadow_views = shadow_buffer_.address(),
      .clip_from_relative = clip_from_relative(camera, aspect),
      .previous_clip_from_relative = clip_from_viewer(state_.previous_shot.camera, aspect, camera),
      .eye = position(camera),
      .near_plane = camera.near_plane,
      .far_plane = camera.far_plane.value_or(1e30F),
      .size = {frame_.extent.width, frame_.extent.height},
      .jitter = state_.jitter,
      .environment_turn = {std::cos(settings.environment_rotation), std::sin(settings.environment_rotation)},
      .environment_intensity = settings.environment_intensity,
      .ao_radius = settings.ao_radius > 0 || at_rest.empty() ? settings.ao_radius : at_rest.radius() / 10,
      .light_count = static_cast<uint32_t>(placed.lights.size()),
      .noise_index = state_.noise_index,
      .averaged = state_.averaged,
      .camera_moved = camera != state_.previous_shot.camera,
      .background = settings.background,
      .probe_lit = state_.shot.light.has_value(),
      .harmonics = state_.shot.light.value_or(ProbeLight{}).harmonics};
  describe_rays(camera, frame_.extent, block);
  write_buffer(frame_, recorder, block_, std::span(&block, 1));
  write_buffer(frame_, recorder, lights_, placed.lights);
  write_buffer(frame_, recorder, shadow_buffer_, views);
}

}  // namespace render
