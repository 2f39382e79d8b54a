// Reads MTL files.
#include "render/scene/mtl.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/spelling.h"
#include "render/scene/reading.h"

namespace render {
namespace {

// Takes up to three numbers from the front of `text`, and returns how many.
int take_numbers(std::string_view& text, glm::vec3& numbers) {
  for (int i = 0; i < 3; ++i) {
    std::string_view rest = text;
    const std::optional<double> number = parse_number(take_word(rest));
    if (!number) return i;
    numbers[i] = checked_float(*number);
    text = rest;
  }
  return 3;
}

// A lone number stands for grey.
glm::vec3 parse_color(std::string_view text) {
  glm::vec3 color(0);
  const int count = take_numbers(text, color);
  if (count == 0 || count == 2) to_number(take_word(text));
  return glm::max(count == 1 ? glm::vec3(color.x) : color, 0.0F);
}

float largest(const glm::vec3& color) { return std::max({color.r, color.g, color.b}); }

bool is_grey(const kit::Image& image) {
  const kit::Bytes rgb = kit::convert(image, 3, kit::SampleType::U8).data;
  for (size_t i = 0; i < rgb.size(); i += 3) {
    if (rgb[i] != rgb[i + 2]) return false;
  }
  return true;
}

// Phong's numbers, unless the physically based ones are there.
Material from_numbers(const std::map<std::string, glm::vec3>& numbers, bool textured) {
  const auto color = [&](const char* keyword, float fallback) {
    return numbers.contains(keyword) ? numbers.at(keyword) : glm::vec3(fallback);
  };
  const auto fraction = [&](const char* keyword, float fallback) { return std::min(color(keyword, fallback).x, 1.0F); };
  Material material = plain_material();
  glm::vec3 diffuse = color("kd", textured ? 1 : material.base_color.r);
  if (textured && largest(diffuse) == 0) diffuse = glm::vec3(1);  // some exporters mean "see the map"
  const glm::vec3 specular = color("illum", 2).x < 2 ? glm::vec3(0) : color("ks", 0);
  const bool mirror = !numbers.contains("pm") && largest(specular) > 0.5F && largest(diffuse) < 0.05F;
  material.base_color = {glm::min(mirror ? specular : diffuse, 1.0F), fraction("d", 1 - fraction("tr", 0))};
  material.blend = material.base_color.a < 1;
  material.metallic = fraction("pm", mirror ? 1 : 0);
  if (numbers.contains("ns")) material.roughness = std::pow(2 / (color("ns", 0).x + 2), 0.25F);
  material.roughness = fraction("pr", material.roughness);
  material.specular = largest(specular) > 0 || numbers.contains("pr") ? 1 : 0;
  material.emissive = color("ke", 0);
  return material;
}

}  // namespace

void for_each_statement(std::string_view text, const std::function<void(std::string_view, std::string_view)>& read) {
  text = without_byte_order_mark(text);
  std::string joined;
  for (size_t number = 1; !text.empty(); ++number) {
    std::string_view line = trim(take_line(text));
    if (line.starts_with('#')) continue;
    if (line.ends_with('\\') && !text.empty()) {
      joined.append(line.substr(0, line.size() - 1)).push_back(' ');
      continue;
    }
    if (!joined.empty()) line = joined.append(line);
    const std::string_view keyword = take_word(line);
    try {
      read(keyword, trim(line));
    } catch (const kit::InputError& error) {
      kit::refuse("line {}: {}", number, error.what());
    }
    joined.clear();
  }
}

// Either one name, which may have spaces, or several.
void MaterialLibrary::read(const std::string& path, std::string_view names) {
  std::string_view rest = names;
  const std::string whole = locate_beside(path, names);
  if (canonical_file(whole) || !canonical_file(locate_beside(path, take_word(rest)))) return read_file(whole);
  for (std::string_view name = take_word(names); !name.empty(); name = take_word(names))
    read_file(locate_beside(path, name));
}

void MaterialLibrary::read_file(const std::string& path) {
  if (std::ranges::find(files_, path) != files_.end()) return;
  files_.push_back(path);
  check_limit(files_.size(), limits::kMaterialLibraries, "material libraries");
  kit::Bytes file;
  try {
    file = kit::read_file(path);
  } catch (const kit::InputError& error) {
    return warn(scene_, fmt::format("materials are left out: {}", error.what()));
  }
  Definition unnamed;
  Definition* current = &unnamed;
  try {
    for_each_statement(kit::as_text(file), [&](std::string_view word, std::string_view rest) {
      constexpr std::array kNumbers{"kd", "ks", "ke", "ns", "d", "tr", "pr", "pm", "illum"};
      const std::string keyword = tensorpass::ascii_lowercase(word);
      if (keyword == "newmtl") {
        current = &(definitions_[std::string(rest)] = {});
      } else if (keyword.starts_with("map_") || keyword == "bump" || keyword == "norm") {
        current->maps[keyword] = parse_map(path, rest);
      } else if (std::ranges::find(kNumbers, keyword) == kNumbers.end()) {
        return;
      } else if (rest.starts_with("spectral") || rest.starts_with("xyz") || rest.starts_with("-halo")) {
        warn(scene_, fmt::format("'{} {}' is ignored in materials", word, take_word(rest)));
      } else {
        current->numbers[keyword] = parse_color(rest);
      }
    });
  } catch (const kit::InputError& error) {
    kit::refuse("{}: {}", path, error.what());
  }
}

MaterialLibrary::Map MaterialLibrary::parse_map(const std::string& path, std::string_view text) {
  Map map;
  glm::vec3 offset(0), scale(1);
  while (trim(text).starts_with('-')) {
    const std::string_view option = take_word(text);
    glm::vec3 other(1);
    const bool has_numbers = take_numbers(text, option == "-o" ? offset : option == "-s" ? scale : other) > 0;
    const std::string_view setting = has_numbers ? "" : take_word(text);
    if (option == "-bm") map.bump_scale = other.x;
    if (option == "-clamp" && setting == "on") map.texture.sampler.wrap_u = map.texture.sampler.wrap_v = Wrap::Clamp;
  }
  map.path = locate_beside(path, trim(text));
  // The file's v runs upwards, and ours downwards.
  map.texture.uv_transform = {scale.x, 0, 0, scale.y, offset.x, 1 - scale.y - offset.y};
  return map;
}

std::optional<Texture> MaterialLibrary::texture(const Definition& definition, const std::string& keyword) {
  if (!definition.maps.contains(keyword)) return std::nullopt;
  const Map& map = definition.maps.at(keyword);
  const auto [entry, is_new] = images_.try_emplace(map.path);
  if (is_new) entry->second = add_image_or_warn(scene_, map.path);
  if (!entry->second) return std::nullopt;
  Texture texture = map.texture;
  texture.image = *entry->second;
  return texture;
}

// Gives `target` a new image, one of whose channels comes from `source`. glTF packs what MTL keeps apart.
void MaterialLibrary::put_channel(std::optional<Texture>& target, int channel, const Texture& source, bool from_alpha) {
  const kit::Image from = kit::convert(scene_.images[source.image], 4, kit::SampleType::U8);
  kit::Image merged = target ? kit::convert(scene_.images[target->image], 4, kit::SampleType::U8) : from;
  if (!target) std::ranges::fill(merged.data, std::byte{255});
  for (size_t y = 0; y < merged.height; ++y) {
    for (size_t x = 0; x < merged.width; ++x) {
      const size_t texel = y * from.height / merged.height * from.width + x * from.width / merged.width;
      merged.data[4 * (y * merged.width + x) + channel] = from.data[4 * texel + (from_alpha ? 3 : 0)];
    }
  }
  if (!target) target = source;
  target->image = add_image(scene_, std::move(merged));
}

void MaterialLibrary::add_maps(const Definition& definition, Material& material) {
  auto& textures = material.textures;
  textures[kEmissiveMap] = texture(definition, "map_ke");
  if (textures[kEmissiveMap] && largest(material.emissive) == 0) material.emissive = glm::vec3(1);
  if (const std::optional<Texture> alpha = texture(definition, "map_d")) {
    const kit::Image& image = scene_.images[alpha->image];
    const bool same_image = textures[kBaseColorMap] && textures[kBaseColorMap]->image == alpha->image;
    if (!same_image) put_channel(textures[kBaseColorMap], 3, *alpha, image.has_alpha() && !is_grey(image));
    if (!material.blend) material.alpha_cutoff = 0.5F;
  }
  if (const std::optional<Texture> roughness = texture(definition, "map_pr")) {
    put_channel(textures[kMetallicRoughnessMap], 1, *roughness, false);
    material.roughness = material.specular = 1;
  }
  if (const std::optional<Texture> metallic = texture(definition, "map_pm")) {
    put_channel(textures[kMetallicRoughnessMap], 2, *metallic, false);
    material.metallic = 1;
  }
  // Exporters write normal maps under all three names.
  for (const char* keyword : {"bump", "map_bump", "norm"}) {
    const std::optional<Texture> normals = texture(definition, keyword);
    if (!normals) continue;
    if (is_grey(scene_.images[normals->image])) {
      warn(scene_, "height maps are left out");
      continue;
    }
    textures[kNormalMap] = normals;
    material.normal_scale = definition.maps.at(keyword).bump_scale;
  }
}

Material MaterialLibrary::material(const std::string& name) {
  Material material = plain_material();
  if (const auto found = definitions_.find(name); found != definitions_.end()) {
    const std::optional<Texture> color_map = texture(found->second, "map_kd");
    material = from_numbers(found->second.numbers, color_map.has_value());
    material.textures[kBaseColorMap] = color_map;
    add_maps(found->second, material);
  } else if (!name.empty()) {
    warn(scene_, fmt::format("the material {:?} is not defined, and is drawn grey", name));
  }
  material.name = name;
  return material;
}

}  // namespace render
