// Reads light files and camera tracks.
#include "studio/light/light_file.h"

#include <fmt/format.h>
#include <glm/geometric.hpp>
#include <glm/gtc/quaternion.hpp>

#include "base/limits.h"
#include "kit/files/json.h"
#include "studio/light/conventions.h"

namespace studio {
namespace {

using kit::JsonValue;

constexpr double kLargestValue = 1e12;  // whose square is still a float

float bounded(const JsonValue& place, double value, double least, double most) {
  if (value < least || value > most)
    place.refuse(fmt::format("'{}' has {}, which is outside {} to {}", place.key, value, least, most));
  return static_cast<float>(value);
}

template <int Count>
glm::vec<Count, float> read_vector(const JsonValue& value, double least = -kLargestValue, double most = kLargestValue) {
  const std::vector<double> numbers = value.as_numbers(Count);
  glm::vec<Count, float> vector;
  for (int i = 0; i < Count; ++i) vector[i] = bounded(value, numbers[i], least, most);
  return vector;
}

float read_number(const JsonValue& value, double least, double most) {
  return bounded(value, value.as_number(), least, most);
}

template <int Count>
glm::vec<Count, float> read_unit(const JsonValue& value) {
  const glm::vec<Count, float> vector = read_vector<Count>(value);
  if (!(glm::length(vector) > 1e-6F)) value.refuse(fmt::format("'{}' has no length", value.key));
  return glm::normalize(vector);
}

void check_version(const JsonValue& root) {
  const JsonValue& version = root.require("version");
  if (version.as_integer(1, INT32_MAX) > kFormatVersion) {
    version.refuse(fmt::format("the file is of version {}, and this program reads version {}\n  use a newer tensorpass",
                               version.number, kFormatVersion));
  }
}

void check_conventions(const JsonValue& conventions) {
  conventions.allow_only({"axes", "color_space", "harmonics"});
  for (const auto& [key, text] : kConventions) {
    if (const JsonValue* stated = conventions.find(key)) stated->as_choice({text});
  }
}

Light read_light(const JsonValue& root) {
  Light light;
  const JsonValue& ambient = root.require("ambient");
  if (ambient.as_list().size() != light.ambient.size())
    ambient.refuse("'ambient' needs 9 lists of red, green and blue");
  for (size_t k = 0; k < light.ambient.size(); ++k) light.ambient[k] = read_vector<3>(ambient.as_list()[k]);
  if (const JsonValue* sun = root.find("sun")) {
    sun->allow_only({"to_sun", "irradiance", "radius_degrees"});
    light.to_sun = read_unit<3>(sun->require("to_sun"));
    light.sun = read_vector<3>(sun->require("irradiance"), 0);
    if (const JsonValue* radius = sun->find("radius_degrees"))
      light.sun_radius = glm::radians(read_number(*radius, 0, 60));
  }
  return light;
}

Intrinsics read_intrinsics(const JsonValue& value) {
  value.allow_only({"size", "focal", "principal"});
  const glm::vec2 size = read_vector<2>(value.require("size"), 1, tensorpass::limits::kImageSide);
  const JsonValue* principal = value.find("principal");
  return {size, read_vector<2>(value.require("focal"), 1e-3), principal ? read_vector<2>(*principal) : size / 2.0F};
}

std::vector<Pinhole> read_cameras(const JsonValue& list, const Intrinsics& shared) {
  std::vector<Pinhole> cameras;
  for (const JsonValue& value : list.as_list()) {
    value.allow_only({"position", "rotation", "intrinsics"});
    const glm::vec4 q = read_unit<4>(value.require("rotation"));
    const JsonValue* own = value.find("intrinsics");
    Pinhole camera{own ? read_intrinsics(*own) : shared, glm::mat4_cast(glm::quat(q.w, q.x, q.y, q.z))};
    camera.world_from_camera[3] = glm::vec4(read_vector<3>(value.require("position")), 1);
    cameras.push_back(camera);
  }
  return cameras;
}

NamedMaterial read_material(const JsonValue& value) {
  value.allow_only({"name", "albedo", "roughness", "metalness"});
  const JsonValue* name = value.find("name");
  return {name ? name->as_text() : "",
          {read_vector<3>(value.require("albedo"), 0), read_number(value.require("roughness"), 0, 1),
           read_number(value.require("metalness"), 0, 1)}};
}

Ambiguity read_ambiguity(const JsonValue& value) {
  value.allow_only({"kind", "held_fixed", "message"});
  return {value.require("kind").as_text(), value.require("held_fixed").as_text(), value.require("message").as_text()};
}

LightFile light_file_from(const JsonValue& root) {
  root.require("format").as_choice({kLightFormat});
  check_version(root);
  root.allow_only({"format", "version", "conventions", "sun", "ambient", "cameras", "ground", "metres_per_unit",
                   "materials", "ambiguities", "unity", "unreal"});
  if (const JsonValue* conventions = root.find("conventions")) check_conventions(*conventions);
  LightFile file{.light = read_light(root)};
  if (const JsonValue* cameras = root.find("cameras")) {
    file.cameras = read_cameras(*cameras, {});
    for (const JsonValue& camera : cameras->as_list()) camera.require("intrinsics");
  }
  if (const JsonValue* ground = root.find("ground")) {
    ground->allow_only({"point"});
    file.ground = Ground{read_vector<3>(ground->require("point"))};
  }
  if (const JsonValue* scale = root.find("metres_per_unit")) file.metres_per_unit = read_number(*scale, 1e-9, 1e9);
  if (const JsonValue* materials = root.find("materials")) {
    for (const JsonValue& material : materials->as_list()) file.materials.push_back(read_material(material));
  }
  if (const JsonValue* ambiguities = root.find("ambiguities")) {
    for (const JsonValue& ambiguity : ambiguities->as_list()) file.ambiguities.push_back(read_ambiguity(ambiguity));
  }
  return file;
}

}  // namespace

LightFile decode_light_file(std::span<const std::byte> bytes, std::string_view name) {
  return light_file_from(kit::parse_json(bytes, name));
}

LightFile read_light_file(const std::string& path) {
  return decode_light_file(kit::read_file(path, tensorpass::limits::kTextBytes), path);
}

std::vector<Pinhole> decode_camera_track(std::span<const std::byte> bytes, std::string_view name) {
  const JsonValue root = kit::parse_json(bytes, name);
  std::vector<Pinhole> cameras;
  if (root.require("format").as_choice({kTrackFormat, kLightFormat}) == 1) {
    cameras = light_file_from(root).cameras;
  } else {
    check_version(root);
    root.allow_only({"format", "version", "intrinsics", "cameras"});
    const JsonValue* shared = root.find("intrinsics");
    cameras = read_cameras(root.require("cameras"), shared ? read_intrinsics(*shared) : Intrinsics{});
  }
  if (cameras.empty()) kit::refuse("{}: it has no cameras", name);
  return cameras;
}

std::vector<Pinhole> read_camera_track(const std::string& path) {
  return decode_camera_track(kit::read_file(path, tensorpass::limits::kTextBytes), path);
}

}  // namespace studio
