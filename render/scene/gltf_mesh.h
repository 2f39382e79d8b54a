// Reads a glTF file's meshes, with their materials and images, into a scene. Only what is asked for is read.
#pragma once

#include "render/scene/gltf_file.h"
#include "render/scene/gltf_origins.h"
#include "render/scene/gltf_textures.h"

namespace render {

class MeshReader {
 public:
  MeshReader(GltfFile& file, Scene& scene, GltfOrigins& origins) : file_(file), scene_(scene), origins_(origins) {}

  struct Mesh {
    std::vector<uint32_t> primitives;
    std::vector<float> weights;  // one for each morph target
    size_t joints_needed = 0;
  };

  const Mesh& mesh(size_t index);

 private:
  // The file's sets of texture coordinates that become uv0 and uv1.
  using UvSets = std::array<size_t, 2>;

  // The part of a primitive that does not depend on its indices and material.
  struct Shape {
    Primitive primitive;
    size_t joints_needed = 0;
  };

  struct MaterialUse {
    uint32_t index = 0;
    UvSets uv_sets{0, 1};
  };

  class Attributes;

  void add_primitive(const Json& json, Mesh& mesh);
  void add_indices(std::span<const double> list, size_t mode, Primitive& primitive);
  Shape shape(const Json& json, Attributes& attributes, const UvSets& uv_sets);
  void add_vertices(Attributes& attributes, const UvSets& uv_sets, Primitive& primitive);
  size_t add_influences(Attributes& attributes, Primitive& primitive);
  void add_targets(const Json& json, Primitive& primitive);

  MaterialUse material(size_t index);
  Material read_material(const Json& json);
  std::optional<Texture> read_texture(const Json& use, bool normals = false);
  UvSets assign_uv_sets(Material& material);
  uint32_t image(size_t index);

  GltfFile& file_;
  Scene& scene_;
  GltfOrigins& origins_;
  StoredTextureReader stored_{file_, scene_, origins_};
  // From the file's indices.
  std::map<size_t, Mesh> meshes_;
  std::map<size_t, MaterialUse> materials_;
  std::map<size_t, uint32_t> images_;
  std::map<std::string, Shape> shapes_;  // primitives often share their accessors
};

}  // namespace render
