// A Mesh on the device, with what it hides from each of its vertices.
#pragma once

#include "kit/compute.h"
#include "studio/diff/mesh.h"

namespace studio {

// Enough groups of 64 for a kernel that loops with FOR_EACH.
uint32_t linear_groups(size_t items);
// Records no barrier.
void record_fill(const kit::Device& device, const kit::Recorder& recorder, const kit::Buffer& buffer, uint32_t value);

template <typename T>
std::vector<T> download_items(const kit::Device& device, const kit::Buffer& buffer) {
  const std::vector<std::byte> bytes = kit::download(device, buffer);
  const std::span items(reinterpret_cast<const T*>(bytes.data()), bytes.size() / sizeof(T));
  return {items.begin(), items.end()};
}

// Which directions each vertex cannot see.
struct Occlusion {
  std::vector<glm::vec3> directions;
  std::vector<uint32_t> bits;
  size_t vertex_count = 0;

  bool operator()(size_t vertex, size_t direction) const {
    return (bits[direction / 32 * vertex_count + vertex] >> (direction % 32) & 1) != 0;
  }
};

class GpuMesh {
 public:
  // Mesh in shaders/mesh.glsl.
  struct Block {
    VkDeviceAddress vertices, triangles, edges, materials, texels, directions, occluded, blocked;
    uint32_t vertex_count, triangle_count, edge_count, direction_count;
  };

  explicit GpuMesh(const kit::Device& device);

  // Blocks. Shadows are made fine enough for an image `detail` wide.
  void load(const Mesh& mesh, uint32_t detail);
  // Replaces the textures alone.
  void load_materials(std::span<const MeshMaterial> materials);

  Block block() const;
  // The narrowest shadow kernel that spans several of the directions.
  float least_softness() const;
  Occlusion occlusion() const;

 private:
  void find_occlusion(uint32_t map_size);

  const kit::Device& device_;
  kit::ComputeShader draw_, test_, project_;
  kit::Buffer vertices_, triangles_, edges_, materials_, texels_, directions_, occluded_, blocked_;
};

}  // namespace studio
