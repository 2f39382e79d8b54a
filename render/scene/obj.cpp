// Reads Wavefront OBJ files: polygons, with a node for each object and group.
#include <glm/geometric.hpp>

#include <algorithm>
#include <charconv>
#include <unordered_map>

#include "render/scene/formats.h"
#include "render/scene/mtl.h"
#include "render/scene/reading.h"

namespace render {
namespace {

using kit::refuse;

constexpr uint32_t kNone = UINT32_MAX;

// A corner without a normal is smoothed within its group, or flat if that is kNone too.
struct Corner {
  uint32_t position = kNone, uv = kNone, normal = kNone, smoothing_group = kNone;

  bool operator==(const Corner&) const = default;
};

struct CornerHash {
  size_t operator()(const Corner& corner) const {
    return std::hash<std::string_view>()({reinterpret_cast<const char*>(&corner), sizeof(corner)});
  }
};

// An index counts from 1, or backwards from the latest element.
uint32_t resolve(std::string_view word, size_t count, const char* things) {
  if (word.starts_with('+')) word.remove_prefix(1);
  int64_t index = 0;
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), index);
  if (error != std::errc() || end != word.data() + word.size()) refuse("{:?} is not an index", word.substr(0, 40));
  const int64_t place = index < 0 ? index + static_cast<int64_t>(count) : index - 1;
  if (place < 0 || place >= static_cast<int64_t>(count)) {
    refuse("the index {} is not one of the {} {} so far", index, count, things);
  }
  return static_cast<uint32_t>(place);
}

std::string_view take_field(std::string_view& corner) {
  const std::string_view field = corner.substr(0, corner.find('/'));
  corner.remove_prefix(std::min(field.size() + 1, corner.size()));
  return field;
}

glm::vec3 take_vector(std::string_view& text) {
  glm::vec3 vector;
  for (int i = 0; i < 3; ++i) vector[i] = static_cast<float>(to_number(take_word(text)));
  return vector;
}

class ObjReader {
 public:
  explicit ObjReader(const std::string& path) : path_(path), library_(scene_) { scene_.nodes.emplace_back(); }

  Scene read(std::string_view text) && {
    for_each_statement(text, [&](std::string_view keyword, std::string_view rest) { read_statement(keyword, rest); });
    end_node();
    smooth_normals();
    scale_colors();
    // Last, because a file may name its library after it has used it.
    for (const auto& [name, index] : materials_) scene_.materials[index] = library_.material(name);
    if (has_colors_ && materials_.contains("")) scene_.materials[materials_.at("")].base_color = glm::vec4(1);
    return std::move(scene_);
  }

 private:
  void read_statement(std::string_view keyword, std::string_view rest) {
    const std::string_view numbers = rest.substr(0, rest.find('#'));
    if (keyword == "v") return add_position(numbers);
    if (keyword == "vt") return add_uv(numbers);
    if (keyword == "vn") return add_normal(numbers);
    if (keyword == "f") return add_face(numbers);
    if (keyword == "s") return choose_smoothing(trim(numbers));
    if (keyword == "o" || keyword == "g") return begin_node(rest);
    if (keyword == "mtllib") return library_.read(path_, rest);
    if (keyword == "usemtl") {
      material_name_ = rest;
      material_.reset();
    }
    if (keyword == "p" || keyword == "l") warn(scene_, "points and lines are not drawn");
    if (keyword == "curv" || keyword == "surf") warn(scene_, "free-form curves and surfaces are not drawn");
  }

  // Three more numbers are a colour; one is a weight, which only free-form surfaces use.
  void add_position(std::string_view text) {
    check_limit(positions_.size() + 1, limits::kSceneElements, "vertices");
    const glm::vec3 position = take_vector(text);
    if (!in_range(position)) refuse("a position is NaN or out of range");
    std::string_view after_one = text;
    take_word(after_one);
    const bool colored = !trim(after_one).empty();
    has_colors_ = has_colors_ || colored;
    positions_.push_back(position);
    colors_.push_back(colored ? take_vector(text) : glm::vec3(1));
  }

  void add_uv(std::string_view text) {
    check_limit(uvs_.size() + 1, limits::kSceneElements, "texture coordinates");
    const double u = to_number(take_word(text));
    uvs_.emplace_back(u, 1 - (trim(text).empty() ? 0 : to_number(take_word(text))));
  }

  void add_normal(std::string_view text) {
    check_limit(normals_.size() + 1, limits::kSceneElements, "normals");
    normals_.push_back(take_vector(text));
  }

  void choose_smoothing(std::string_view name) {
    const auto next = static_cast<uint32_t>(smoothing_groups_.size());
    const bool off = name == "off" || name == "0" || name.empty();
    smoothing_group_ = off ? kNone : smoothing_groups_.try_emplace(std::string(name), next).first->second;
  }

  void add_face(std::string_view text) {
    polygon_.clear();
    for (std::string_view word = take_word(text); !word.empty(); word = take_word(text)) {
      Corner corner{resolve(take_field(word), positions_.size(), "vertices")};
      const std::string_view uv = take_field(word);
      if (!uv.empty()) corner.uv = resolve(uv, uvs_.size(), "texture coordinates");
      if (!word.empty()) corner.normal = resolve(word, normals_.size(), "normals");
      if (word.empty()) corner.smoothing_group = smoothing_group_;
      polygon_.push_back(vertex(corner));
    }
    if (polygon_.size() < 3) return warn(scene_, "faces of fewer than three corners are left out");
    if (!material_) {
      material_ = materials_.try_emplace(material_name_, static_cast<uint32_t>(materials_.size())).first->second;
      scene_.materials.resize(materials_.size());
    }
    triangulate(scene_, polygon_, triangles_[*material_]);
  }

  uint32_t vertex(const Corner& corner) {
    const auto [entry, is_new] = vertices_.try_emplace(corner, static_cast<uint32_t>(corners_.size()));
    if (is_new) {
      check_limit(corners_.size() + 1, limits::kSceneElements, "vertices");
      corners_.push_back(corner);
      scene_.vertices.push_back({.position = positions_[corner.position],
                                 .normal = corner.normal == kNone ? glm::vec3(0) : normals_[corner.normal],
                                 .uv0 = corner.uv == kNone ? glm::vec2(0) : uvs_[corner.uv],
                                 .color = glm::vec4(colors_[corner.position], 1)});
    }
    return entry->second;
  }

  void begin_node(std::string_view name) {
    if (!triangles_.empty()) {
      end_node();
      check_limit(scene_.nodes.size() + 1, limits::kSceneInstances, "nodes");
      scene_.nodes.emplace_back();
    }
    scene_.nodes.back().name = name;
  }

  void end_node() {
    for (const auto& [material, triangles] : triangles_) add_triangles(scene_, triangles, material);
    triangles_.clear();
  }

  // Weighted by area, and across seams in the texture.
  void smooth_normals() {
    std::unordered_map<Corner, glm::dvec3, CornerHash> sums;
    const auto sum_at = [&](size_t vertex) -> glm::dvec3* {
      const Corner& corner = corners_[vertex];
      if (corner.smoothing_group == kNone) return nullptr;
      return &sums.try_emplace({.position = corner.position, .smoothing_group = corner.smoothing_group}, 0)
                  .first->second;
    };
    for (size_t first = 0; first < scene_.indices.size(); first += 3) {
      const auto point = [&](size_t i) { return glm::dvec3(scene_.vertices[scene_.indices[first + i]].position); };
      for (size_t i = 0; i < 3; ++i) {
        if (glm::dvec3* sum = sum_at(scene_.indices[first + i]))
          *sum += glm::cross(point(1) - point(0), point(2) - point(0));
      }
    }
    for (size_t i = 0; i < corners_.size(); ++i) {
      const glm::dvec3* sum = sum_at(i);
      if (sum != nullptr && glm::length(*sum) > 0) scene_.vertices[i].normal = glm::normalize(*sum);
    }
  }

  // Colours are sRGB from 0 to 1, but some scanners count to 255.
  void scale_colors() {
    if (!has_colors_) return;
    const bool bytes = std::ranges::any_of(colors_, [](const glm::vec3& c) { return std::max({c.r, c.g, c.b}) >= 2; });
    for (Vertex& each : scene_.vertices)
      each.color = linear_from_srgb({glm::vec3(each.color) / (bytes ? 255.0F : 1), 1});
  }

  const std::string& path_;
  Scene scene_;
  MaterialLibrary library_;
  std::vector<glm::vec3> positions_, colors_, normals_;
  std::vector<glm::vec2> uvs_;
  bool has_colors_ = false;
  std::unordered_map<Corner, uint32_t, CornerHash> vertices_;
  std::vector<Corner> corners_;  // of each of the scene's vertices
  std::map<std::string, uint32_t> materials_, smoothing_groups_;
  std::string material_name_;
  std::optional<uint32_t> material_;  // once a face has used the name
  uint32_t smoothing_group_ = kNone;
  std::vector<uint32_t> polygon_;
  std::map<uint32_t, std::vector<uint32_t>> triangles_;  // of the last node, by material
};

}  // namespace

Scene read_obj(const std::string& path, std::string_view file) { return ObjReader(path).read(file); }

}  // namespace render
