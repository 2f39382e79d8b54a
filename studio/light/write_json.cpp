// Writes a light as a light file, with Unity's and Unreal's conventions, and as glTF.
#include <fmt/format.h>
#include <glm/gtc/quaternion.hpp>
#include <nlohmann/json.hpp>

#include <algorithm>

#include "studio/light/conventions.h"
#include "studio/light/export.h"

namespace studio {
namespace {

// Numbers are floats, so that they print with a float's digits.
using Json = nlohmann::basic_json<nlohmann::ordered_map, std::vector, std::string, bool, int64_t, uint64_t, float>;

Json list_of(const glm::vec2& v) { return {v.x, v.y}; }
Json list_of(const glm::vec3& v) { return {v.x, v.y, v.z}; }
Json list_of(const glm::quat& q) { return {q.x, q.y, q.z, q.w}; }

Json list_of(const Harmonics& harmonics) {
  Json list = Json::array();
  for (const glm::vec3& coefficient : harmonics) list.push_back(list_of(coefficient));
  return list;
}

// An object has a line for each key, and a list of numbers has one line in all.
std::string lay_out(const Json& value, size_t depth = 0) {
  if (!value.is_structured() || value.empty()) return value.dump(-1, ' ', false, Json::error_handler_t::replace);
  const bool one_line = value.is_array() && value.front().is_primitive();
  const auto new_line = [&](size_t indent) { return one_line ? "" : "\n" + std::string(2 * indent, ' '); };
  std::string text;
  for (const auto& item : value.items()) {
    if (!text.empty()) text += one_line ? ", " : ",";
    text += new_line(depth + 1) + (value.is_object() ? fmt::format("\"{}\": ", item.key()) : "");
    text += lay_out(item.value(), depth + 1);
  }
  return (value.is_object() ? "{" : "[") + text + new_line(depth) + (value.is_object() ? "}" : "]");
}

float sun_peak(const Light& light) { return std::max({light.sun.r, light.sun.g, light.sun.b}); }
glm::vec3 sun_color(const Light& light) { return sun_peak(light) > 0 ? light.sun / sun_peak(light) : glm::vec3(1); }

Json describe_conventions() {
  Json conventions;
  for (const auto& [key, text] : kConventions) conventions[std::string(key)] = text;
  return conventions;
}

// Unity's glTF importers negate x. Its probes hold irradiance over pi, with the basis's factors multiplied in.
Json for_unity(const Light& light) {
  const glm::mat3 unity_from_gltf(-1, 0, 0, 0, 1, 0, 0, 0, 1);
  const glm::vec3 forward = unity_from_gltf * -light.to_sun;
  Harmonics probe = transformed(light.ambient, unity_from_gltf);
  for (size_t k = 0; k < probe.size(); ++k) probe[k] *= kHarmonicFactors[k] * kCosineLobe[k] / kPi;
  const glm::vec3 euler(std::atan2(-forward.y, std::hypot(forward.x, forward.z)), std::atan2(forward.x, forward.z), 0);
  return {{"axes", "left-handed, +Y up: (-x, y, z)"},
          {"light_forward", list_of(forward)},
          {"light_euler_degrees", list_of(glm::degrees(euler))},
          {"light_color_linear", list_of(sun_color(light))},
          {"light_intensity", sun_peak(light) / kPi},
          {"light_lux", sun_peak(light)},
          {"spherical_harmonics_l2", list_of(probe)}};
}

// Unreal's glTF importer swaps y and z. Its basis has the Condon-Shortley phase, which negates the odd terms.
Json for_unreal(const Light& light) {
  const glm::mat3 unreal_from_gltf(1, 0, 0, 0, 0, 1, 0, 1, 0);
  const glm::vec3 forward = unreal_from_gltf * -light.to_sun;
  Harmonics vector = transformed(light.ambient, unreal_from_gltf);
  for (size_t k = 1; k < vector.size(); k += 2) vector[k] = -vector[k];
  const glm::vec3 rotator(std::atan2(forward.z, std::hypot(forward.x, forward.y)), std::atan2(forward.y, forward.x), 0);
  return {{"axes", "left-handed, +Z up: (x, z, y)"},
          {"light_forward", list_of(forward)},
          {"light_pitch_yaw_roll_degrees", list_of(glm::degrees(rotator))},
          {"light_color_linear", list_of(sun_color(light))},
          {"light_lux", sun_peak(light)},
          {"light_source_angle_degrees", 2 * glm::degrees(light.sun_radius)},
          {"sh_vector_rgb3", list_of(vector)}};
}

Json describe(const Pinhole& camera) {
  const Intrinsics& lens = camera.intrinsics;
  return {
      {"position", list_of(glm::vec3(camera.world_from_camera[3]))},
      {"rotation", list_of(glm::quat_cast(camera.world_from_camera))},
      {"intrinsics",
       {{"size", {lens.size.x, lens.size.y}}, {"focal", list_of(lens.focal)}, {"principal", list_of(lens.principal)}}}};
}

Json gltf_material(const NamedMaterial& material) {
  const glm::vec3 albedo = glm::min(material.factors.albedo, 1.0F);
  return {{"name", material.name},
          {"pbrMetallicRoughness",
           {{"baseColorFactor", {albedo.r, albedo.g, albedo.b, 1}},
            {"roughnessFactor", material.factors.roughness},
            {"metallicFactor", material.factors.metalness}}}};
}

Json gltf_camera(const Pinhole& camera, const std::optional<Ground>& ground) {
  const Intrinsics& lens = camera.intrinsics;
  const glm::vec2 extent = glm::vec2(lens.size) / lens.focal;
  const float distance = ground ? glm::distance(ground->point, glm::vec3(camera.world_from_camera[3])) : 1;
  return {{"type", "perspective"},
          {"perspective",
           {{"yfov", lens.vertical_fov()},
            {"aspectRatio", extent.x / extent.y},
            {"znear", std::max(distance / 100, 1e-6F)}}}};
}

}  // namespace

std::string format_light_file(const LightFile& file) {
  const Light& light = file.light;
  Json root{{"format", kLightFormat},
            {"version", kFormatVersion},
            {"conventions", describe_conventions()},
            {"sun",
             {{"to_sun", list_of(light.to_sun)},
              {"irradiance", list_of(light.sun)},
              {"radius_degrees", glm::degrees(light.sun_radius)}}},
            {"ambient", list_of(light.ambient)},
            {"cameras", Json::array()},
            {"materials", Json::array()},
            {"ambiguities", Json::array()}};
  for (const Pinhole& camera : file.cameras) root["cameras"].push_back(describe(camera));
  for (const auto& [name, factors] : file.materials) {
    root["materials"].push_back({{"name", name},
                                 {"albedo", list_of(factors.albedo)},
                                 {"roughness", factors.roughness},
                                 {"metalness", factors.metalness}});
  }
  for (const auto& [kind, held_fixed, message] : file.ambiguities) {
    root["ambiguities"].push_back({{"kind", kind}, {"held_fixed", held_fixed}, {"message", message}});
  }
  if (file.ground) root["ground"]["point"] = list_of(file.ground->point);
  if (file.metres_per_unit) root["metres_per_unit"] = *file.metres_per_unit;
  root["unity"] = for_unity(light);
  root["unreal"] = for_unreal(light);
  return lay_out(root) + "\n";
}

std::string format_gltf(const LightFile& file) {
  constexpr const char* kLights = "KHR_lights_punctual";
  const Light& light = file.light;
  Json root{{"asset", {{"version", "2.0"}, {"generator", "tensorpass"}}}, {"extensionsUsed", {kLights}}, {"scene", 0}};
  root["extensions"][kLights]["lights"].push_back(
      {{"name", "sun"}, {"type", "directional"}, {"color", list_of(sun_color(light))}, {"intensity", sun_peak(light)}});
  Json sun{{"name", "sun"}, {"rotation", list_of(glm::quat(glm::vec3(0, 0, 1), light.to_sun))}};
  sun["extensions"][kLights]["light"] = 0;
  root["nodes"].push_back(sun);
  Json scene{{"nodes", {0}},
             {"extras", {{"conventions", describe_conventions()}, {"ambient", list_of(light.ambient)}}}};
  for (size_t index = 0; index < file.cameras.size(); ++index) {
    const Json placed = describe(file.cameras[index]);
    root["cameras"].push_back(gltf_camera(file.cameras[index], file.ground));
    root["nodes"].push_back({{"camera", index}, {"translation", placed["position"]}, {"rotation", placed["rotation"]}});
    scene["nodes"].push_back(index + 1);
  }
  root["scenes"].push_back(scene);
  for (const NamedMaterial& material : file.materials) root["materials"].push_back(gltf_material(material));
  return lay_out(root) + "\n";
}

}  // namespace studio
