// Reads PLY meshes, as text or in either byte order.
#include <algorithm>
#include <bit>
#include <cmath>
#include <map>

#include "render/scene/formats.h"
#include "render/scene/reading.h"

namespace render {
namespace {

using kit::refuse;

enum class Encoding : uint8_t { Text, LittleEndian, BigEndian };
enum class Kind : uint8_t { Signed, Unsigned, Float };

struct NumberType {
  std::string_view name, sized_name;
  size_t bytes;
  Kind kind;
};

constexpr std::array<NumberType, 8> kTypes{{{"char", "int8", 1, Kind::Signed},
                                            {"uchar", "uint8", 1, Kind::Unsigned},
                                            {"short", "int16", 2, Kind::Signed},
                                            {"ushort", "uint16", 2, Kind::Unsigned},
                                            {"int", "int32", 4, Kind::Signed},
                                            {"uint", "uint32", 4, Kind::Unsigned},
                                            {"float", "float32", 4, Kind::Float},
                                            {"double", "float64", 8, Kind::Float}}};

// The properties that mean something here. The last two are lists.
enum Role : uint8_t {
  kX,
  kY,
  kZ,
  kNx,
  kNy,
  kNz,
  kU,
  kV,
  kRed,
  kGreen,
  kBlue,
  kAlpha,
  kTexture,
  kIgnored,
  kCorners,
  kUvs
};

Role role_of(std::string_view name, bool is_list) {
  if (is_list)
    return name == "vertex_indices" || name == "vertex_index" ? kCorners : name == "texcoord" ? kUvs : kIgnored;
  for (const std::string_view prefix : {"diffuse_", "texture_"}) {
    if (name.starts_with(prefix)) name.remove_prefix(prefix.size());
  }
  constexpr std::array<std::string_view, kIgnored> kNames{"x", "y",   "z",     "nx",   "ny",    "nz",       "u",
                                                          "v", "red", "green", "blue", "alpha", "texnumber"};
  if (name == "s" || name == "t") return name == "s" ? kU : kV;
  return static_cast<Role>(std::ranges::find(kNames, name) - kNames.begin());
}

struct PlyProperty {
  Role role = kIgnored;
  const NumberType* type = nullptr;
  const NumberType* length_type = nullptr;  // of a list
};

struct Element {
  std::string name;
  size_t count = 0;
  std::vector<PlyProperty> properties;

  bool has(Role role) const { return std::ranges::find(properties, role, &PlyProperty::role) != properties.end(); }
};

struct Header {
  std::optional<Encoding> encoding;
  std::vector<Element> elements;
  std::vector<std::string> textures;
};

// One element's values. Colours run from 0 to 1.
struct Record {
  std::array<double, kIgnored + 1> scalars{0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 0};
  std::vector<double> corners, uvs;

  glm::vec3 vector(Role first) const { return {scalars[first], scalars[first + 1], scalars[first + 2]}; }
  glm::vec4 color() const { return linear_from_srgb({vector(kRed), scalars[kAlpha]}); }
};

const NumberType* number_type(std::string_view name) {
  for (const NumberType& type : kTypes) {
    if (name == type.name || name == type.sized_name) return &type;
  }
  refuse("{:?} is not a PLY type", name.substr(0, 40));
}

size_t to_count(double number) {
  if (!(number >= 0) || number != std::floor(number)) refuse("{} is not a valid count or index", number);
  if (number > 4.0 * limits::kSceneElements)
    refuse("the count or index {} is past the limit of {}", number, 4 * limits::kSceneElements);
  return static_cast<size_t>(number);
}

Encoding encoding_of(std::string_view name) {
  if (name == "ascii") return Encoding::Text;
  if (name == "binary_little_endian") return Encoding::LittleEndian;
  if (name == "binary_big_endian") return Encoding::BigEndian;
  refuse("{:?} is not a PLY format", name.substr(0, 40));
}

PlyProperty parse_property(std::string_view line) {
  PlyProperty property;
  std::string_view type = take_word(line);
  if (type == "list") {
    property.length_type = number_type(take_word(line));
    type = take_word(line);
  }
  property.type = number_type(type);
  property.role = role_of(take_word(line), property.length_type != nullptr);
  return property;
}

// Leaves `text` at the first byte of the data.
Header take_header(std::string_view& text) {
  text = without_byte_order_mark(text);
  const bool ends_lines_with_return = text.starts_with("ply\r") && !text.starts_with("ply\r\n");
  if (trim(take_line(text)) != "ply") refuse("not a PLY file");
  Header header;
  while (true) {
    if (text.empty()) refuse("the PLY header has no end");
    const std::string_view before = text;
    std::string_view line = take_line(text);
    const size_t length = line.size();
    const std::string_view keyword = take_word(line);
    if (keyword == "end_header") {
      // Binary data may begin with the byte of a line feed.
      if (ends_lines_with_return && length < before.size()) text = before.substr(length + 1);
      break;
    }
    // Some exporters sign the header without "comment". Among the elements, a stray line may be a damaged one.
    constexpr std::array<std::string_view, 5> kKeywords{"", "comment", "obj_info", "element", "property"};
    if (!header.elements.empty() && std::ranges::find(kKeywords, keyword) == kKeywords.end()) {
      refuse("{:?} means nothing in a PLY header", keyword.substr(0, 40));
    }
    if (keyword == "format") header.encoding = encoding_of(take_word(line));
    if (keyword == "comment" && take_word(line) == "TextureFile") header.textures.emplace_back(trim(line));
    if (keyword == "element") {
      const std::string name(take_word(line));
      header.elements.push_back({name, to_count(to_number(take_word(line)))});
    }
    if (keyword == "property") {
      if (header.elements.empty()) refuse("the PLY header has a property before any element");
      header.elements.back().properties.push_back(parse_property(line));
    }
  }
  if (!header.encoding) refuse("the PLY header has no format");
  return header;
}

class Body {
 public:
  Body(std::string_view data, Encoding encoding) : data_(data), encoding_(encoding) {}

  void read(const Element& element, Record& record) {
    for (const PlyProperty& property : element.properties) {
      const NumberType& type = *property.type;
      if (property.length_type == nullptr) {
        const bool is_scaled = property.role >= kRed && property.role <= kAlpha && type.kind != Kind::Float;
        record.scalars[property.role] = number(type) / (!is_scaled ? 1 : type.bytes == 2 ? UINT16_MAX : UINT8_MAX);
        continue;
      }
      std::vector<double>& list = property.role == kCorners ? record.corners
                                  : property.role == kUvs   ? record.uvs
                                                            : skipped_;
      list.clear();
      for (size_t left = to_count(number(*property.length_type)); left > 0; --left) list.push_back(number(type));
    }
  }

 private:
  double number(const NumberType& type) {
    if (encoding_ == Encoding::Text) {
      const std::string_view word = take_word(data_);
      if (word.empty()) refuse("the file is truncated");
      return to_number(word);
    }
    if (data_.size() < type.bytes) refuse("the file is truncated");
    uint64_t bits = 0;
    for (size_t i = 0; i < type.bytes; ++i) {
      bits = bits << 8 | static_cast<uint8_t>(data_[encoding_ == Encoding::BigEndian ? i : type.bytes - 1 - i]);
    }
    data_.remove_prefix(type.bytes);
    if (type.kind == Kind::Unsigned) return static_cast<double>(bits);
    const size_t spare_bits = 64 - 8 * type.bytes;
    if (type.kind == Kind::Signed) return static_cast<double>(static_cast<int64_t>(bits << spare_bits) >> spare_bits);
    return type.bytes == 4 ? std::bit_cast<float>(static_cast<uint32_t>(bits)) : std::bit_cast<double>(bits);
  }

  std::string_view data_;
  Encoding encoding_;
  std::vector<double> skipped_;
};

class PlyReader {
 public:
  PlyReader(const std::string& path, std::string_view file)
      : path_(path), header_(take_header(file)), body_(file, *header_.encoding) {}

  Scene read() && {
    // Faces may come before the vertices that they name, so they are read afterwards.
    std::vector<std::pair<const Element*, Body>> postponed;
    bool has_vertices = false;
    for (const Element& element : header_.elements) {
      if (element.name == "vertex" && !has_vertices) {
        read_vertices(element);
        has_vertices = true;
      } else if (element.has(kCorners) && has_vertices) {
        read_faces(element, body_);
      } else {
        if (element.has(kCorners)) postponed.emplace_back(&element, body_);
        for_each(element, body_, [](const Record&) {});
      }
    }
    for (auto& [element, body] : postponed) read_faces(*element, body);
    if (triangles_.empty() && file_vertices_ > 0)
      refuse("has points but no faces\n  make a mesh of the point cloud first");
    scene_.nodes.emplace_back();
    for (const auto& [texture, triangles] : triangles_) {
      add_triangles(scene_, triangles, static_cast<uint32_t>(scene_.materials.size()));
      scene_.materials.push_back(material(texture));
    }
    return std::move(scene_);
  }

 private:
  template <typename Use>
  static void for_each(const Element& element, Body& body, Use use) {
    Record record;
    for (size_t i = 0; i < element.count && !element.properties.empty(); ++i) {
      try {
        body.read(element, record);
        use(record);
      } catch (const kit::InputError& error) {
        refuse("{} {} of {}: {}", element.name.substr(0, 40), i, element.count, error.what());
      }
    }
  }

  void add_vertex(const Vertex& vertex) {
    check_limit(scene_.vertices.size() + 1, limits::kSceneElements, "vertices");
    scene_.vertices.push_back(vertex);
  }

  void read_vertices(const Element& element) {
    if (!element.has(kX) || !element.has(kY) || !element.has(kZ)) refuse("its vertices lack x, y or z");
    has_colors_ = element.has(kRed);
    for_each(element, body_, [&](const Record& record) {
      if (!in_range(record.vector(kX))) refuse("a position is NaN or out of range");
      add_vertex({.position = record.vector(kX),
                  .normal = record.vector(kNx),
                  .uv0 = {record.scalars[kU], 1 - record.scalars[kV]},
                  .color = has_colors_ ? record.color() : glm::vec4(1)});
    });
    file_vertices_ = scene_.vertices.size();
  }

  uint32_t vertex_index(double number) const {
    const size_t index = to_count(number);
    if (index >= file_vertices_) refuse("the index {} is not one of the {} vertices", index, file_vertices_);
    return static_cast<uint32_t>(index);
  }

  void read_faces(const Element& element, Body& body) {
    if (element.name == "tristrips")
      return for_each(element, body, [&](const Record& each) { add_strips(each.corners); });
    if (element.name != "face") return for_each(element, body, [](const Record&) {});
    // Where both have colours, the vertices' are the finer.
    const bool colored = element.has(kRed) && !has_colors_;
    has_colors_ = has_colors_ || colored;
    for_each(element, body, [&](const Record& record) { add_face(record, colored); });
  }

  // A face with a colour or texture coordinates of its own gets vertices of its own.
  void add_face(const Record& record, bool colored) {
    if (record.corners.size() < 3) return warn(scene_, "faces of fewer than three corners are left out");
    const bool mapped = record.uvs.size() == 2 * record.corners.size();
    polygon_.clear();
    for (size_t i = 0; i < record.corners.size(); ++i) {
      polygon_.push_back(vertex_index(record.corners[i]));
      if (!mapped && !colored) continue;
      Vertex vertex = scene_.vertices[polygon_.back()];
      if (mapped) vertex.uv0 = {record.uvs[2 * i], 1 - record.uvs[2 * i + 1]};
      if (colored) vertex.color = record.color();
      polygon_.back() = static_cast<uint32_t>(scene_.vertices.size());
      add_vertex(vertex);
    }
    const double texture = record.scalars[kTexture];
    const bool has_texture = texture >= 0 && texture < static_cast<double>(header_.textures.size());
    triangulate(scene_, polygon_, triangles_[has_texture ? static_cast<size_t>(texture) : SIZE_MAX]);
  }

  // -1 starts another strip.
  void add_strips(const std::vector<double>& corners) {
    size_t length = 0;
    for (size_t i = 0; i < corners.size(); ++i) {
      length = corners[i] == -1 ? 0 : length + 1;
      if (length < 3) continue;
      const size_t flip = 1 - length % 2;
      const std::array triangle{vertex_index(corners[i - 2 + flip]), vertex_index(corners[i - 1 - flip]),
                                vertex_index(corners[i])};
      triangulate(scene_, triangle, triangles_[0]);
    }
  }

  Material material(size_t texture) {
    Material material = plain_material();
    if (has_colors_) material.base_color = glm::vec4(1);
    if (texture >= header_.textures.size()) return material;
    if (const std::optional<uint32_t> image =
            add_image_or_warn(scene_, locate_beside(path_, header_.textures[texture]))) {
      material.base_color = glm::vec4(1);
      material.textures[kBaseColorMap] = Texture{*image};
    }
    return material;
  }

  const std::string& path_;
  Header header_;
  Body body_;
  Scene scene_;
  size_t file_vertices_ = 0;
  bool has_colors_ = false;
  std::vector<uint32_t> polygon_;
  std::map<size_t, std::vector<uint32_t>> triangles_;  // by texture
};

}  // namespace

Scene read_ply(const std::string& path, std::string_view file) { return PlyReader(path, file).read(); }

}  // namespace render
