// The manifest depends on the plan alone, so every shard writes the same one, and a second run can tell whether it
// continues the first.
#include "apps/capture_folder.h"

#include <fmt/ranges.h>
#include <glm/trigonometric.hpp>

#include <algorithm>
#include <set>

#include "apps/json_report.h"
#include "base/cache.h"
#include "base/file.h"
#include "base/path.h"
#include "kit/files/json.h"
#include "kit/files/read_log.h"
#include "render/scene/load.h"

namespace app {
namespace {

constexpr int kCaptureVersion = 1;

// Without its folder, which may differ from machine to machine.
Json identify_file(const std::string& path) {
  if (tensorpass::is_builtin(path)) return {{"name", path}};
  const std::filesystem::path file = tensorpass::native_path(path);
  if (is_directory(file)) return {{"name", tensorpass::utf8_path(canonical(file).filename())}};
  return {{"name", tensorpass::utf8_path(file.filename())},
          {"digest", tensorpass::digest({kit::as_text(kit::read_file(path))})}};
}

// These two formats keep a scene's data in other files.
Json identify_scene(const std::string& path) {
  const std::string kind = kit::lowercase_extension(path);
  if (kind != ".gltf" && kind != ".obj") return identify_file(path);
  std::vector<std::string> files;
  {
    const kit::ReadLog read;
    render::load_scene(path);
    files = read.paths;
  }
  std::set<std::string> digests;
  for (const std::string& file : files) {
    if (tensorpass::file_exists(file)) digests.insert(tensorpass::digest({kit::as_text(kit::read_file(file))}));
  }
  return {{"name", tensorpass::file_name(path)},
          {"digest", tensorpass::digest({fmt::format("{}", fmt::join(digests, ""))})}};
}

Json describe_sampling(const render::Settings& settings) {
  return {{"mode", render::kModeNames[static_cast<size_t>(settings.mode)]},
          {"spp", settings.samples},
          {"ao", render::kAoNames[static_cast<size_t>(settings.ao)]},
          {"ao_rays", settings.ao_rays}};
}

Json describe_look(const SceneOptions& options) {
  const render::Settings& settings = options.settings;
  Json look{{"env", options.environment.empty() ? Json() : identify_file(options.environment)},
            {"env_intensity", settings.environment_intensity},
            {"env_rotation", glm::degrees(settings.environment_rotation)},
            {"bounces", settings.bounces},
            {"lod_error", settings.lod_error},
            {"lod_fade", settings.lod_fade},
            {"ao_radius", settings.ao_radius},
            {"tone_map", render::kToneMapperNames[static_cast<size_t>(settings.tone_mapper)]},
            {"exposure", settings.exposure},
            {"animations", options.animations},
            {"neural", render::kNeuralDecodingNames[static_cast<size_t>(options.neural)]},
            {"variant_distance", settings.variant_distance},
            {"shaders", Json::array()},
            {"passes", Json::array()},
            {"set", options.parameters},
            {"curve", !options.no_curve}};
  for (const render::ShaderDesc& shader : shader_descs(options)) {
    look["shaders"].emplace_back(identify_file(shader.path))["material"] = shader.material;
  }
  for (const std::string& argument : options.passes) {
    const render::UserPassDesc pass = user_pass(argument, options, {});
    Json& entry = look["passes"].emplace_back(identify_file(pass.path));
    if (pass.point) entry["point"] = render::kPointNames[static_cast<size_t>(*pass.point)];
  }
  for (const render::Switch& effect : render::kSwitches) {
    std::string key(effect.name);
    std::ranges::replace(key, '-', '_');
    look[key] = settings.*effect.value;
  }
  return look;
}

Json describe_plan(const CapturePlan& plan) {
  Json manifest{{"version", kCaptureVersion},
                {"scenes", Json::array()},
                {"sequences", plan.sequence_count()},
                {"frames", plan.frames},
                {"warm_up", plan.warm_up},
                {"fps", plan.frames_per_second},
                {"seed", plan.scene.settings.seed},
                {"size", {plan.size.width, plan.size.height}},
                {"scale", plan.scale},
                {"images", plan.images},
                {"targets", plan.targets},
                {"image_sampling", describe_sampling(plan.scene.settings)},
                {"target_sampling", describe_sampling(plan.target)},
                {"look", describe_look(plan.scene)}};
  for (const std::string& scene : plan.scenes) manifest["scenes"].push_back(identify_scene(scene));
  return manifest;
}

// Key order does not count. Keys that a later release adds are absent from `found`, and are passed over.
void check_same_plan(const std::string& path, const nlohmann::json& found, const nlohmann::json& wanted) {
  for (const auto& [key, value] : wanted.items()) {
    if (!found.contains(key) || found[key] == value) continue;
    if (value.is_object() && found[key].is_object()) {
      check_same_plan(path, found[key], value);
      continue;
    }
    kit::refuse(
        "{}: this capture has {} {}, and the command asks for {}\n  repeat its options to go on with it, or "
        "choose another folder",
        path, key, found[key].dump(), value.dump());
  }
}

nlohmann::json read_manifest(const std::string& path) {
  const kit::Bytes bytes = kit::read_file(path, tensorpass::limits::kTextBytes);
  const kit::JsonValue root = kit::parse_json(bytes, path);
  if (const int64_t version = root.require("version").as_integer(1, INT32_MAX); version > kCaptureVersion) {
    root.refuse(fmt::format("this is a version {} capture\n  upgrade tensorpass", version));
  }
  for (const char* key : {"scenes", "sequences", "frames"}) root.require(key);
  return nlohmann::json::parse(kit::tidy_json(bytes));
}

std::string text_at(const nlohmann::json& object, const char* key) {
  return object.contains(key) && object[key].is_string() ? object[key].get<std::string>() : "";
}

// A power cut, or a copy to a full disk, leaves empty files.
bool has_contents(const std::string& path) {
  std::error_code error;
  return file_size(tensorpass::native_path(path), error) > 0 && !error;
}

bool is_unfinished_file(const std::string& name) { return name.starts_with(tensorpass::kTemporaryPrefix); }

}  // namespace

CaptureFolder::CaptureFolder(std::string path, const CapturePlan& plan) : path_(std::move(path)), plan_(plan) {
  if (path_.empty()) kit::refuse("-o needs a folder's name");
  Json manifest = describe_plan(plan);
  const std::string file = path_ + "/capture.json";
  // In this order, since another shard may be starting in the same folder.
  const bool is_empty = std::ranges::all_of(tensorpass::list_folder(path_), is_unfinished_file);
  if (tensorpass::file_exists(file)) {
    const nlohmann::json found = read_manifest(file);
    check_same_plan(file, found, nlohmann::json::parse(dump(manifest)));
    id_ = text_at(found, "id");
  } else if (is_empty) {
    id_ = tensorpass::digest({dump(manifest)});
    manifest["id"] = id_;
    kit::write_text(file, dump(manifest));
  } else {
    kit::refuse("{}: the folder has files, and is not a capture\n  choose a new or an empty one", path_);
  }
}

std::string CaptureFolder::folder(uint32_t sequence) const { return fmt::format("{}/{:05}", path_, sequence); }

std::string CaptureFolder::image_file(uint32_t sequence, const std::string& name, uint32_t frame) const {
  return fmt::format("{}/images/{}/{:05}.exr", folder(sequence), name, frame);
}

std::string CaptureFolder::target_file(uint32_t sequence, const std::string& name, uint32_t frame) const {
  return fmt::format("{}/targets/{}/{:05}.exr", folder(sequence), name, frame);
}

bool CaptureFolder::has_frame(uint32_t sequence, uint32_t frame) const {
  const auto has_image = [&](const auto& name) { return has_contents(image_file(sequence, name, frame)); };
  const auto has_target = [&](const auto& name) { return has_contents(target_file(sequence, name, frame)); };
  return std::ranges::all_of(plan_.images, has_image) && std::ranges::all_of(plan_.targets, has_target);
}

uint32_t CaptureFolder::missing_frames(uint32_t sequence) const {
  uint32_t missing = 0;
  for (uint32_t frame = 0; frame < plan_.frames; ++frame) missing += has_frame(sequence, frame) ? 0 : 1;
  return missing;
}

bool CaptureFolder::has_sequence(uint32_t sequence) const {
  return has_contents(folder(sequence) + "/sequence.json") && missing_frames(sequence) == 0;
}

void CaptureFolder::check_origin(uint32_t sequence) const {
  const std::string file = folder(sequence) + "/sequence.json";
  if (id_.empty() || !has_contents(file)) return;
  const kit::Bytes bytes = kit::read_file(file);
  const auto found = nlohmann::json::parse(kit::tidy_json(bytes), nullptr, false);
  if (!found.is_object()) kit::refuse("{}: it is damaged\n  remove it, and run this again", file);
  if (const std::string origin = text_at(found, "capture"); !origin.empty() && origin != id_) {
    kit::refuse("{}: it was captured with other options than the rest\n  move it out of this capture",
                folder(sequence));
  }
}

void CaptureFolder::tidy(uint32_t sequence) const {
  std::vector<std::string> folders{folder(sequence)};
  for (const std::string& name : plan_.images) folders.push_back(folder(sequence) + "/images/" + name);
  for (const std::string& name : plan_.targets) folders.push_back(folder(sequence) + "/targets/" + name);
  for (const std::string& each : folders) {
    for (const std::string& name : tensorpass::list_folder(each)) {
      std::error_code ignored;
      if (is_unfinished_file(name)) remove(tensorpass::native_path(each) / tensorpass::native_path(name), ignored);
    }
  }
}

void CaptureFolder::finish(uint32_t sequence, std::span<const CapturedFrame> frames) const {
  Json list = Json::array();
  for (const CapturedFrame& frame : frames) {
    Json rows = Json::array();
    const glm::mat4& matrix = frame.camera.world_from_camera;
    for (int row = 0; row < 3; ++row) rows.push_back({matrix[0][row], matrix[1][row], matrix[2][row], matrix[3][row]});
    list.push_back({{"jitter", {frame.jitter.x, frame.jitter.y}},
                    {"world_from_camera", rows},
                    {"fov", glm::degrees(frame.camera.vertical_fov)},
                    {"env_rotation", glm::degrees(frame.environment_rotation)},
                    {"env_intensity", frame.environment_intensity}});
  }
  kit::write_text(folder(sequence) + "/sequence.json",
                  dump({{"capture", id_}, {"scene", sequence / plan_.sequences}, {"frames", list}}));
}

}  // namespace app
