// Uploads a mesh, and finds its occlusion once: the mesh and the light's axes never move, only the cameras do.
#include "studio/diff/gpu_mesh.h"

#include <algorithm>

#include "base/half.h"
#include "embedded/occlusion_draw_comp_spv.h"
#include "embedded/occlusion_project_comp_spv.h"
#include "embedded/occlusion_test_comp_spv.h"

namespace studio {
namespace {

constexpr uint32_t kWordBits = 32;

struct GpuMaterial {
  uint32_t first_texel, width, height, levels;
  uint32_t wrap_u, wrap_v;
  float specular;
};

struct OcclusionArguments {
  GpuMesh::Block mesh;
  VkDeviceAddress maps;
  uint32_t size, word;
};

// One height map serves a direction and its opposite.
std::vector<glm::vec3> opposed_directions(uint32_t count) {
  std::vector<glm::vec3> directions = sphere_directions(count);
  for (uint32_t index = 0; index < count / 2; ++index) directions[count - 1 - index] = -directions[index];
  return directions;
}

// Gives the number of levels.
uint32_t append_levels(const Texture& texture, std::vector<uint16_t>& halves) {
  if (texture.texels.empty()) return 0;
  for (const glm::vec4& texel : texture.texels) {
    for (int channel = 0; channel < 4; ++channel) halves.push_back(tensorpass::to_half(texel[channel]));
  }
  return texture.mipmapped && texture.texels.size() > 1 ? 1 + append_levels(texture.halved(), halves) : 1;
}

template <typename T>
uint32_t count_of(const kit::Buffer& buffer) {
  return static_cast<uint32_t>(buffer.bytes() / sizeof(T));
}

}  // namespace

uint32_t linear_groups(size_t items) { return static_cast<uint32_t>(std::clamp<size_t>((items + 63) / 64, 1, 16384)); }

void record_fill(const kit::Device& device, const kit::Recorder& recorder, const kit::Buffer& buffer, uint32_t value) {
  device.vk().vkCmdFillBuffer(recorder.commands(), buffer.handle(), 0, VK_WHOLE_SIZE, value);
}

GpuMesh::GpuMesh(const kit::Device& device)
    : device_(device),
      draw_(device, embedded::occlusion_draw_comp_spv),
      test_(device, embedded::occlusion_test_comp_spv),
      project_(device, embedded::occlusion_project_comp_spv) {}

void GpuMesh::load(const Mesh& mesh, uint32_t detail) {
  const uint32_t direction_count = std::clamp(detail / 8, 4U, 32U) * 2 * kWordBits;
  vertices_ = kit::make_buffer(device_, mesh.vertices);
  triangles_ = kit::make_buffer(device_, mesh.triangles);
  edges_ = kit::make_buffer(device_, list_edges(mesh));
  directions_ = kit::make_buffer(device_, opposed_directions(direction_count));
  occluded_ = {device_, mesh.vertices.size() * direction_count / 8};
  blocked_ = {device_, mesh.vertices.size() * 2 * 9 * sizeof(float)};
  load_materials(mesh.materials);
  find_occlusion(std::clamp(detail, 64U, 512U));
}

void GpuMesh::load_materials(std::span<const MeshMaterial> materials) {
  std::vector<GpuMaterial> table;
  std::vector<uint16_t> halves;
  for (const MeshMaterial& material : materials) {
    const Texture& color = material.color;
    table.push_back({static_cast<uint32_t>(halves.size() / 4), color.size.x, color.size.y, append_levels(color, halves),
                     static_cast<uint32_t>(color.wrap_u), static_cast<uint32_t>(color.wrap_v), material.specular});
  }
  materials_ = kit::make_buffer(device_, table);
  texels_ = kit::make_buffer(device_, halves);
}

void GpuMesh::find_occlusion(uint32_t map_size) {
  const kit::Buffer maps(device_, VkDeviceSize{kWordBits} * map_size * map_size * 2 * sizeof(uint32_t));
  OcclusionArguments arguments{block(), maps.address(), map_size, 0};
  const kit::Groups for_vertices{linear_groups(arguments.mesh.vertex_count)};
  kit::Recorder recorder(device_);
  recorder.begin();
  for (; arguments.word < arguments.mesh.direction_count / 2 / kWordBits; ++arguments.word) {
    record_fill(device_, recorder, maps, UINT32_MAX);
    recorder.barrier();
    draw_.run(recorder, {.push = arguments}, {linear_groups(arguments.mesh.triangle_count), kWordBits});
    recorder.barrier();
    test_.run(recorder, {.push = arguments}, for_vertices);
    recorder.barrier();
  }
  project_.run(recorder, {.push = arguments}, for_vertices);
  recorder.submit();
  recorder.wait();
}

GpuMesh::Block GpuMesh::block() const {
  return {vertices_.address(),
          triangles_.address(),
          edges_.address(),
          materials_.address(),
          texels_.address(),
          directions_.address(),
          occluded_.address(),
          blocked_.address(),
          count_of<MeshVertex>(vertices_),
          count_of<glm::uvec4>(triangles_),
          count_of<glm::uvec4>(edges_),
          count_of<glm::vec3>(directions_)};
}

float GpuMesh::least_softness() const {
  return 1.3F * std::sqrt(4 * kPi / static_cast<float>(count_of<glm::vec3>(directions_)));
}

Occlusion GpuMesh::occlusion() const {
  return {download_items<glm::vec3>(device_, directions_), download_items<uint32_t>(device_, occluded_),
          count_of<MeshVertex>(vertices_)};
}

}  // namespace studio
