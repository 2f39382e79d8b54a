// Builds alias tables (Vose, "A linear algorithm for generating random numbers with a given distribution", 1991).
#include "render/path/light_tables.h"

#include <glm/geometric.hpp>

#include <algorithm>
#include <numeric>

namespace render {
namespace {

double brightness(const glm::vec3& color) { return static_cast<double>(color.r) + color.g + color.b; }

double sum(std::span<const double> values) { return std::accumulate(values.begin(), values.end(), 0.0); }

// Twice the area of each triangle, along its normal.
std::vector<glm::dvec3> area_vectors(const Scene& scene, const Primitive& primitive) {
  std::vector<glm::dvec3> areas;
  for (uint32_t i = primitive.first_index; i < primitive.first_index + primitive.index_count; i += 3) {
    const auto corner = [&](uint32_t offset) { return glm::dvec3(scene.vertices[scene.indices[i + offset]].position); };
    areas.push_back(glm::cross(corner(1) - corner(0), corner(2) - corner(0)));
  }
  return areas;
}

// An emissive primitive's choices, and its area as seen along each axis.
struct Emitter {
  glm::uvec2 range{0};
  glm::dvec3 cross_sections{0};
  double area = 0;
};

Emitter add_emitter(const Scene& scene, const Primitive& primitive, std::vector<Choice>& choices) {
  Emitter emitter{{choices.size(), primitive.index_count / 3}};
  std::vector<double> areas;
  for (const glm::dvec3& vector : area_vectors(scene, primitive)) {
    emitter.cross_sections += glm::abs(vector);
    emitter.area += areas.emplace_back(glm::length(vector));
  }
  std::ranges::copy(make_choices(areas), std::back_inserter(choices));
  return emitter;
}

// Exact for an even scale, and for a flat primitive that faces along an axis.
double world_area(const Emitter& emitter, const glm::dmat3& axes) {
  const glm::dvec3 growth(glm::length(glm::cross(axes[1], axes[2])), glm::length(glm::cross(axes[2], axes[0])),
                          glm::length(glm::cross(axes[0], axes[1])));
  const glm::dvec3& shares = emitter.cross_sections;
  return emitter.area > 0 ? emitter.area * glm::dot(growth, shares) / (shares.x + shares.y + shares.z) : 0;
}

}  // namespace

std::vector<Choice> make_choices(std::span<const double> weights) {
  std::vector<Choice> choices(weights.size());
  const double total = sum(weights);
  if (!(total > 0)) return choices;
  std::vector<double> loads;
  std::vector<uint32_t> light, heavy;
  for (uint32_t i = 0; i < weights.size(); ++i) {
    choices[i] = {1, i, static_cast<float>(weights[i] / total)};
    loads.push_back(weights[i] / total * static_cast<double>(weights.size()));
    (loads[i] < 1 ? light : heavy).push_back(i);
  }
  while (!light.empty() && !heavy.empty()) {
    const uint32_t taker = light.back();
    const uint32_t giver = heavy.back();
    light.pop_back();
    choices[taker].threshold = static_cast<float>(loads[taker]);
    choices[taker].alias = giver;
    loads[giver] -= 1 - loads[taker];
    if (loads[giver] >= 1) continue;
    heavy.pop_back();
    light.push_back(giver);
  }
  return choices;
}

SkyTable::SkyTable(const kit::Device& device, const Panorama& sky) {
  constexpr uint32_t kLargestWidth = 512;
  size = {std::min(sky.width, kLargestWidth), std::min(sky.height, kLargestWidth / 2)};
  const Panorama small = resample(sky, size.x, size.y);
  std::vector<double> weights;
  for (uint32_t y = 0; y < size.y; ++y) {
    const double solid_angle = small.solid_angle(y);
    for (uint32_t x = 0; x < size.x; ++x) weights.push_back(brightness(small.at(x, y)) * solid_angle);
  }
  shines = sum(weights) > 0;
  choices = kit::make_buffer(device, make_choices(weights));
}

EmitterTable::EmitterTable(const GpuScene& gpu_scene)
    : instance_count(static_cast<uint32_t>(gpu_scene.instances().size())) {
  const Scene& scene = gpu_scene.scene();
  const Pose pose = rest_pose(scene);
  std::vector<Choice> all(instance_count);
  std::vector<glm::uvec2> instance_ranges(instance_count, glm::uvec2(0));
  std::vector<double> powers(instance_count);
  std::map<uint32_t, Emitter> emitters;  // by primitive
  for (uint32_t index = 0; index < instance_count; ++index) {
    const Instance& instance = gpu_scene.instances()[index];
    const Primitive& primitive = scene.primitives[instance.primitive];
    const Material& material = scene.materials[primitive.material];
    if (material.unlit || brightness(material.emissive) == 0) continue;
    if (!emitters.contains(instance.primitive)) emitters[instance.primitive] = add_emitter(scene, primitive, all);
    const Emitter& emitter = emitters[instance.primitive];
    const glm::mat4 transform =
        instance.skinned ? pose.joints[*scene.nodes[instance.node].skin].front() : world_from_model(instance, pose);
    instance_ranges[index] = emitter.range;
    powers[index] = brightness(material.emissive) * world_area(emitter, glm::dmat3(transform));
  }
  shines = sum(powers) > 0;
  std::ranges::copy(make_choices(powers), all.begin());
  choices = kit::make_buffer(gpu_scene.device(), all);
  ranges = kit::make_buffer(gpu_scene.device(), instance_ranges);
}

}  // namespace render
