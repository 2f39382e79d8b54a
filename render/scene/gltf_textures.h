// Reads what a glTF file holds in place of plain images: MSFT_texture_dds and TP_neural_texture.
#pragma once

#include "render/scene/gltf_file.h"
#include "render/scene/gltf_origins.h"

namespace render {

class StoredTextureReader {
 public:
  StoredTextureReader(GltfFile& file, Scene& scene, GltfOrigins& origins)
      : file_(file), scene_(scene), origins_(origins) {}

  // These take an item of the file's "textures" and "materials", and give an index in the scene. What is of a kind or
  // a version that cannot be read gives a warning and nothing, so that the plain images are drawn.
  std::optional<uint32_t> chain(const Json& texture);
  std::optional<uint32_t> neural(const Json& material);

  // For a texture that has no plain image: adds the chain's first level to the scene's images.
  uint32_t decoded_image(uint32_t chain, bool normals);

 private:
  NeuralTexture read_neural(const Json& json);
  void count_texels(size_t texels);

  GltfFile& file_;
  Scene& scene_;
  GltfOrigins& origins_;
  size_t texels_ = 0;
  std::map<size_t, std::optional<uint32_t>> chains_;  // by the file's image
  std::map<size_t, uint32_t> neural_textures_;
  std::map<std::pair<uint32_t, bool>, uint32_t> decoded_;
};

}  // namespace render
