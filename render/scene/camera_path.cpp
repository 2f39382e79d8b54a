// Reads a camera path, and interpolates it.
#include "render/scene/camera_path.h"

#include <glm/ext/matrix_transform.hpp>

#include <algorithm>

#include "base/limits.h"
#include "kit/files/json.h"
#include "render/scene/camera.h"

namespace render {
namespace {

constexpr float kLeastFov = 0.01F, kMostFov = 179;  // degrees

glm::vec3 read_point(const kit::JsonValue& value) {
  constexpr double kFarthest = 1e15;
  const std::vector<double> xyz = value.as_numbers(3);
  if (std::ranges::any_of(xyz, [](double x) { return std::abs(x) > kFarthest; }))
    value.refuse("the point is too far away");
  return {xyz[0], xyz[1], xyz[2]};
}

// What a key leaves out, it keeps from the one before.
CameraKey read_key(const kit::JsonValue& value, const CameraKey* before) {
  value.allow_only({"time", "position", "target", "roll", "fov", "cut"});
  CameraKey key = before != nullptr ? *before : CameraKey{};
  const auto find = [&](std::string_view name) { return before != nullptr ? value.find(name) : &value.require(name); };
  if (const kit::JsonValue* position = find("position")) key.position = read_point(*position);
  if (const kit::JsonValue* target = find("target")) key.target = read_point(*target);
  if (!(glm::distance(key.position, key.target) > 0)) value.refuse("the key has its target at its position");
  if (const kit::JsonValue* time = before != nullptr ? &value.require("time") : value.find("time")) {
    key.time = time->as_number();
    if (before != nullptr && key.time <= before->time)
      time->refuse("the time must be later than that of the key before");
  }
  if (const kit::JsonValue* roll = value.find("roll")) key.roll = glm::radians(static_cast<float>(roll->as_number()));
  if (const kit::JsonValue* fov = value.find("fov")) {
    if (fov->as_number() < kLeastFov || fov->as_number() > kMostFov)
      fov->refuse("the fov must be from 0.01 to 179 degrees");
    key.vertical_fov = glm::radians(static_cast<float>(fov->as_number()));
  }
  const kit::JsonValue* cut = value.find("cut");
  key.cut = cut != nullptr && cut->as_flag();
  return key;
}

// Between keys `from` and `from + 1`: a cubic whose slope at each key is that between its neighbours in the same shot.
template <typename T>
T interpolate(const CameraPath& path, size_t from, double seconds, T CameraKey::* member) {
  const std::vector<CameraKey>& keys = path.keys;
  if (from + 1 == keys.size() || keys[from + 1].cut || seconds <= keys[from].time) return keys[from].*member;
  const double gap = keys[from + 1].time - keys[from].time;
  const T change = keys[from + 1].*member - keys[from].*member;
  const auto bend = [&](size_t key) {
    const CameraKey& before = keys[key == 0 || keys[key].cut ? key : key - 1];
    const CameraKey& after = keys[key + 1 == keys.size() || keys[key + 1].cut ? key : key + 1];
    return (after.*member - before.*member) * static_cast<float>(gap / (after.time - before.time)) - change;
  };
  const auto t = static_cast<float>((seconds - keys[from].time) / gap);
  const T straight = keys[from].*member + change * t;
  return path.smooth ? straight + (bend(from) * (1 - t) - bend(from + 1) * t) * t * (1 - t) : straight;
}

}  // namespace

Camera CameraPath::at(double seconds) const {
  const auto later = static_cast<size_t>(std::ranges::upper_bound(keys, seconds, {}, &CameraKey::time) - keys.begin());
  const size_t from = std::max(later, size_t{1}) - 1;
  const glm::vec3 position = interpolate(*this, from, seconds, &CameraKey::position);
  glm::vec3 ahead = interpolate(*this, from, seconds, &CameraKey::target) - position;
  if (!(glm::length(ahead) > 0)) ahead = keys[from].target - keys[from].position;  // it is passing through its target
  Camera camera = look_at(glm::vec3(0), ahead);
  camera.world_from_camera =
      glm::rotate(camera.world_from_camera, interpolate(*this, from, seconds, &CameraKey::roll), {0, 0, -1});
  camera.world_from_camera[3] = glm::vec4(position, 1);
  camera.vertical_fov = std::clamp(interpolate(*this, from, seconds, &CameraKey::vertical_fov), glm::radians(kLeastFov),
                                   glm::radians(kMostFov));
  camera.near_plane = camera.focus_distance / 1000;
  return camera;
}

bool CameraPath::cuts(double from, double to) const {
  return std::ranges::any_of(keys, [&](const CameraKey& key) { return key.cut && key.time > from && key.time <= to; });
}

CameraPath parse_camera_path(std::span<const std::byte> bytes, std::string_view name) {
  const kit::JsonValue root = kit::parse_json(bytes, name);
  if (const kit::JsonValue* version = root.find("version"); version != nullptr && version->as_number() != 1) {
    version->refuse("the version must be 1\n  a newer tensorpass may read this file");
  }
  root.allow_only({"version", "interpolation", "keys"});
  CameraPath path;
  if (const kit::JsonValue* choice = root.find("interpolation"))
    path.smooth = choice->as_choice({"smooth", "linear"}) == 0;
  for (const kit::JsonValue& key : root.require("keys").as_list()) {
    path.keys.push_back(read_key(key, path.keys.empty() ? nullptr : &path.keys.back()));
  }
  if (path.keys.empty()) root.require("keys").refuse("the path has no keys");
  return path;
}

CameraPath read_camera_path(const std::string& path) {
  return parse_camera_path(kit::read_file(path, tensorpass::limits::kTextBytes), path);
}

}  // namespace render
