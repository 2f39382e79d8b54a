// Wavefront material libraries, turned into glTF's materials.
#pragma once

#include <functional>
#include <map>

#include "render/scene/scene.h"

namespace render {

// Calls `read` with the keyword and the rest of each statement of an OBJ or MTL file, and gives errors their line.
void for_each_statement(std::string_view text, const std::function<void(std::string_view, std::string_view)>& read);

// Libraries and textures that cannot be read become the scene's warnings, since OBJ files often travel without them.
class MaterialLibrary {
 public:
  explicit MaterialLibrary(Scene& scene) : scene_(scene) {}

  // What follows "mtllib" in the file at `path`.
  void read(const std::string& path, std::string_view names);

  // Reads its textures. An unknown or empty name gives a plain grey.
  Material material(const std::string& name);

 private:
  struct Map {
    std::string path;
    Texture texture;
    float bump_scale = 1;
  };

  // Keywords are in lower case.
  struct Definition {
    std::map<std::string, glm::vec3> numbers;
    std::map<std::string, Map> maps;
  };

  void read_file(const std::string& path);
  static Map parse_map(const std::string& path, std::string_view text);
  std::optional<Texture> texture(const Definition& definition, const std::string& keyword);
  void put_channel(std::optional<Texture>& target, int channel, const Texture& source, bool from_alpha);
  void add_maps(const Definition& definition, Material& material);

  Scene& scene_;
  std::map<std::string, Definition> definitions_;
  std::map<std::string, std::optional<uint32_t>> images_;  // by path
  std::vector<std::string> files_;
};

}  // namespace render
