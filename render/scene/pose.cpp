// Evaluates animations, skins and morph targets, by the formulas of glTF 2.0.
#include "render/scene/pose.h"

#include <glm/gtc/quaternion.hpp>

#include <algorithm>
#include <cmath>

namespace render {
namespace {

using glm::vec3;

vec3 normalize_or(const vec3& vector, const vec3& fallback) {
  const glm::dvec3 wide(vector);
  const double length = glm::length(wide);
  return length > 0 && std::isfinite(length) ? vec3(wide / length) : fallback;
}

glm::quat to_rotation(std::span<const float> xyzw) {
  return glm::normalize(glm::quat(xyzw[3], xyzw[0], xyzw[1], xyzw[2]));
}

// A channel's keys, and the pair of them between which a time falls.
class Keys {
 public:
  Keys(const Channel& channel, float time)
      : channel_(channel),
        groups_(channel.interpolation == Interpolation::CubicSpline ? 3 : 1),
        width_(channel.values.size() / channel.times.size() / groups_) {
    const std::vector<float>& times = channel.times;
    const auto later = static_cast<size_t>(std::ranges::upper_bound(times, time) - times.begin());
    before_ = std::max(later, size_t{1}) - 1;
    after_ = channel.interpolation == Interpolation::Step ? before_ : std::min(later, times.size() - 1);
    gap_ = times[after_] - times[before_];
    fraction_ = gap_ > 0 ? (time - times[before_]) / gap_ : 0;
  }

  std::vector<float> numbers() const {
    std::vector<float> result(width_);
    for (size_t i = 0; i < width_; ++i) {
      result[i] = groups_ == 3 ? hermite(i) : std::lerp(group(before_, 0)[i], group(after_, 0)[i], fraction_);
    }
    return result;
  }

  vec3 vector() const {
    const std::vector<float> xyz = numbers();
    return {xyz[0], xyz[1], xyz[2]};
  }

  glm::quat rotation() const {
    if (groups_ == 3) return to_rotation(numbers());
    return glm::normalize(glm::slerp(to_rotation(group(before_, 0)), to_rotation(group(after_, 0)), fraction_));
  }

 private:
  std::span<const float> group(size_t key, size_t index) const {
    return std::span(channel_.values).subspan((key * groups_ + index) * width_, width_);
  }

  float hermite(size_t i) const {
    const float t = fraction_;
    const float rest = 1 - t;
    return std::lerp(group(before_, 1)[i], group(after_, 1)[i], t * t * (3 - 2 * t)) +
           gap_ * t * rest * (rest * group(before_, 2)[i] - t * group(after_, 0)[i]);
  }

  const Channel& channel_;
  size_t groups_, width_;
  size_t before_ = 0, after_ = 0;
  float gap_ = 0, fraction_ = 0;
};

// The end of a loop shows its last key, and not its first.
float local_time(const Animation& animation, double seconds, bool loop) {
  const double duration = animation.duration;
  if (!loop || duration <= 0 || (seconds >= 0 && seconds <= duration)) return static_cast<float>(seconds);
  return static_cast<float>(seconds - std::floor(seconds / duration) * duration);
}

void apply(const Channel& channel, float time, const Node& node, std::optional<Trs>& trs, std::vector<float>& weights) {
  const Keys keys(channel, time);
  if (channel.property != Property::Weights && !trs) trs = node.trs;
  switch (channel.property) {
    case Property::Translation: trs->translation = keys.vector(); break;
    case Property::Rotation: trs->rotation = keys.rotation(); break;
    case Property::Scale: trs->scale = keys.vector(); break;
    case Property::Weights: weights = keys.numbers(); break;
  }
}

void morph(std::span<Vertex> vertices, std::span<const MorphDelta> deltas, float weight) {
  for (size_t i = 0; i < vertices.size(); ++i) {
    Vertex& vertex = vertices[i];
    vertex.position += weight * deltas[i].position;
    vertex.normal += weight * deltas[i].normal;
    vertex.tangent += glm::vec4(weight * deltas[i].tangent, 0);
  }
}

void skin(Vertex& vertex, std::span<const Influence> influences, std::span<const glm::mat4> joints) {
  glm::mat4 blend(0);
  for (const Influence& influence : influences) blend += joints[influence.joint] * influence.weight;
  const glm::mat3 linear(blend);
  const glm::mat3 cofactors(glm::cross(linear[1], linear[2]), glm::cross(linear[2], linear[0]),
                            glm::cross(linear[0], linear[1]));
  vertex.position = blend * glm::vec4(vertex.position, 1);
  vertex.normal = cofactors * vertex.normal * (glm::determinant(linear) < 0 ? -1.0F : 1.0F);
  vertex.tangent = {linear * vec3(vertex.tangent), vertex.tangent.w};
}

Bounds model_bounds(const Scene& scene, const Primitive& primitive, std::span<const Vertex> vertices, uint32_t first) {
  Bounds bounds;
  for (const uint32_t index : std::span(scene.indices).subspan(primitive.first_index, primitive.index_count)) {
    bounds.add(vertices[index - first].position);
  }
  return bounds;
}

}  // namespace

Trs decompose(const glm::mat4& matrix) {
  const glm::dmat3 axes(matrix);
  glm::dvec3 scale(glm::length(axes[0]), glm::length(axes[1]), glm::length(axes[2]));
  if (glm::determinant(axes) < 0) scale.x = -scale.x;
  Trs trs{.translation = matrix[3], .scale = scale};
  if (scale.x != 0 && scale.y != 0 && scale.z != 0) {
    const glm::dmat3 turn(axes[0] / scale.x, axes[1] / scale.y, axes[2] / scale.z);
    trs.rotation = glm::normalize(glm::quat_cast(glm::mat3(turn)));
  }
  return trs;
}

Pose rest_pose(const Scene& scene) { return pose_at(scene, {}, 0); }

Pose pose_at(const Scene& scene, std::span<const uint32_t> animations, double seconds, bool loop) {
  Pose pose;
  for (const Node& node : scene.nodes) pose.weights.push_back(node.weights);
  std::vector<std::optional<Trs>> moved(scene.nodes.size());
  for (const uint32_t index : animations) {
    const Animation& animation = scene.animations.at(index);
    const float time = local_time(animation, seconds, loop);
    for (const Channel& channel : animation.channels) {
      apply(channel, time, scene.nodes[channel.node], moved[channel.node], pose.weights[channel.node]);
    }
  }
  for (size_t i = 0; i < scene.nodes.size(); ++i) {
    const Node& node = scene.nodes[i];
    const glm::mat4 local = moved[i] ? moved[i]->matrix() : node.parent_from_node;
    pose.world_from_node.push_back(node.parent ? pose.world_from_node[*node.parent] * local : local);
  }
  for (const Skin& skin : scene.skins) {
    std::vector<glm::mat4>& joints = pose.joints.emplace_back();
    for (size_t i = 0; i < skin.joints.size(); ++i) {
      joints.push_back(pose.world_from_node[skin.joints[i]] * skin.joint_from_model[i]);
    }
  }
  return pose;
}

std::vector<uint32_t> default_animations(const Scene& scene) {
  std::vector<uint32_t> chosen;
  std::vector<bool> taken(scene.nodes.size());
  for (uint32_t index = 0; index < scene.animations.size(); ++index) {
    const std::vector<Channel>& channels = scene.animations[index].channels;
    if (std::ranges::any_of(channels, [&](const Channel& channel) -> bool { return taken[channel.node]; })) continue;
    for (const Channel& channel : channels) taken[channel.node] = true;
    chosen.push_back(index);
  }
  return chosen;
}

Instance make_instance(const Scene& scene, uint32_t node, uint32_t primitive) {
  const Primitive& shape = scene.primitives.at(primitive);
  return {.node = node,
          .primitive = primitive,
          .skinned = scene.nodes[node].skin && shape.influences_per_vertex > 0,
          .morphed = shape.target_count > 0};
}

std::vector<Instance> list_instances(const Scene& scene) {
  std::vector<Instance> instances;
  for (uint32_t index = 0; index < scene.nodes.size(); ++index) {
    const Node& node = scene.nodes[index];
    for (const uint32_t primitive : node.primitives) {
      Instance instance = make_instance(scene, index, primitive);
      if (node.instances.empty()) instances.push_back(instance);
      for (const glm::mat4& copy : node.instances) {
        instance.node_from_model = copy;
        instances.push_back(instance);
      }
    }
  }
  return instances;
}

glm::mat4 world_from_model(const Instance& instance, const Pose& pose) {
  return instance.skinned ? glm::mat4(1) : pose.world_from_node[instance.node] * instance.node_from_model;
}

std::vector<Vertex> deform(const Scene& scene, const Instance& instance, const Pose& pose) {
  const Primitive& primitive = scene.primitives[instance.primitive];
  const size_t count = primitive.vertex_count;
  const auto first = scene.vertices.begin() + primitive.first_vertex;
  std::vector<Vertex> vertices(first, first + primitive.vertex_count);
  for (size_t target = 0; target < primitive.target_count; ++target) {
    const float weight = pose.weights[instance.node][target];
    if (weight == 0) continue;
    morph(vertices, std::span(scene.morph_deltas).subspan(primitive.first_delta + target * count, count), weight);
  }
  const size_t each = primitive.influences_per_vertex;
  for (size_t i = 0; i < count; ++i) {
    Vertex& vertex = vertices[i];
    if (instance.skinned) {
      skin(vertex, std::span(scene.influences).subspan(primitive.first_influence + i * each, each),
           pose.joints[*scene.nodes[instance.node].skin]);
    }
    vertex.normal = normalize_or(vertex.normal, vec3(0));
    vertex.tangent = {normalize_or(vertex.tangent, vec3(0)), vertex.tangent.w};
  }
  return vertices;
}

Bounds world_bounds(const Scene& scene, const Pose& pose) {
  std::vector<Bounds> rigid;
  for (const Primitive& primitive : scene.primitives)
    rigid.push_back(model_bounds(scene, primitive, scene.vertices, 0));
  Bounds world;
  for (const Instance& instance : list_instances(scene)) {
    const Primitive& primitive = scene.primitives[instance.primitive];
    const Bounds model = instance.deforms()
                             ? model_bounds(scene, primitive, deform(scene, instance, pose), primitive.first_vertex)
                             : rigid[instance.primitive];
    if (model.empty()) continue;
    const glm::mat4 transform = world_from_model(instance, pose);
    for (const vec3& corner : model.corners()) world.add(transform * glm::vec4(corner, 1));
  }
  return world;
}

Camera place(const NodeCamera& camera, const Pose& pose) {
  const glm::mat4& transform = pose.world_from_node[camera.node];
  const vec3 backward = normalize_or(transform[2], {0, 0, 1});
  const vec3 any_right = normalize_or(glm::cross(vec3(0, 1, 0), backward), {1, 0, 0});
  const vec3 right = normalize_or(glm::cross(vec3(transform[1]), backward), any_right);
  Camera placed = camera.lens;
  placed.world_from_camera = glm::mat4(glm::mat4x3(right, glm::cross(backward, right), backward, vec3(transform[3])));
  return placed;
}

LightPlace place(const Light& light, const Pose& pose) {
  const glm::mat4& transform = pose.world_from_node[light.node];
  return {transform[3], normalize_or(-transform[2], {0, 0, -1})};
}

}  // namespace render
