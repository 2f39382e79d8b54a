// Reads the photos and masks of a fit, and chooses each one's starting camera.
#include "apps/fit_inputs.h"

#include <algorithm>

#include "base/spelling.h"
#include "kit/files/exif.h"
#include "render/scene/camera.h"

namespace app {
namespace {

constexpr float kGuessedFov = 0.8F;  // radians, as of a phone or a depth camera

// Its alpha if that varies, and otherwise its brightest colour. A label image of 0 and 1 counts as one of 0 and 255.
std::vector<float> coverage_of(const kit::Image& image, bool alpha_only) {
  const std::vector<float> rgba = kit::to_floats(kit::convert(image, 4, image.type));
  std::vector<float> alpha, color;
  for (size_t at = 0; at < rgba.size(); at += 4) {
    alpha.push_back(std::clamp(rgba[at + 3], 0.0F, 1.0F));
    if (!alpha_only) color.push_back(std::clamp(std::max({rgba[at], rgba[at + 1], rgba[at + 2]}), 0.0F, 1.0F));
  }
  if (std::ranges::min(alpha) < 0.5F) return alpha;
  const float peak = color.empty() ? 0 : std::ranges::max(color);
  for (float& value : color) value = peak > 0 ? value / peak : value;
  return color;
}

void add_mask(studio::Photo& photo, const kit::Image& image, const std::string& path) {
  photo.mask_name = path.empty() ? photo.name : path;
  if (path.empty()) {
    if (image.has_alpha()) photo.mask = coverage_of(image, true);
    return;
  }
  const kit::Image mask = kit::read_image(path);
  if (mask.width != image.width || mask.height != image.height) {
    kit::refuse("{}: the mask is {}x{}, and {} is {}x{}\n  make them the same size", path, mask.width, mask.height,
                photo.name, image.width, image.height);
  }
  photo.mask = coverage_of(mask, false);
}

void check_count(const char* what, size_t count, size_t photos) {
  if (count != 0 && count != photos)
    kit::refuse("there are {} photos and {} {}\n  give one for each, in order", photos, count, what);
}

// The lens, and where it came from.
std::pair<studio::Intrinsics, const char*> choose_lens(const LensOptions& flags, const studio::Pinhole* start,
                                                       const kit::Shooting& exif, glm::uvec2 size, float guessed_fov) {
  if (const std::optional<studio::Intrinsics> given = flags.for_size(size)) return {*given, "flags"};
  if (start != nullptr) return {start->intrinsics.resized(size), "start"};
  if (exif.focal_length > 0.05 && exif.focal_length < 1000) {
    return {studio::Intrinsics::from_focal(size, static_cast<float>(exif.focal_length) * glm::length(glm::vec2(size))),
            "exif"};
  }
  return {studio::Intrinsics::from_vertical_fov(size, guessed_fov), ""};
}

}  // namespace

studio::Unknowns parse_unknowns(const std::string& text) {
  using studio::Unknowns;
  constexpr std::array<std::string_view, 6> kNames{"pose", "focal", "light", "albedo", "roughness", "metalness"};
  constexpr std::array kMembers{&Unknowns::pose,   &Unknowns::focal,     &Unknowns::light,
                                &Unknowns::albedo, &Unknowns::roughness, &Unknowns::metalness};
  Unknowns unknowns;
  std::string list = tensorpass::ascii_lowercase(text);
  std::erase(list, ' ');
  for (size_t at = 0; at <= list.size();) {
    const std::string name = list.substr(at, list.find(',', at) - at);
    const auto* found = std::find(kNames.data(), kNames.data() + kNames.size(), name);
    if (found == kNames.data() + kNames.size()) {
      kit::refuse(
          "--solve: '{}' is not something to solve for\n  choose among pose, focal, light, albedo, roughness and "
          "metalness",
          name);
    }
    unknowns.*kMembers[found - kNames.data()] = true;
    at += name.size() + 1;
  }
  return unknowns;
}

FitInputs read_fit_inputs(const FitArguments& arguments, const render::Scene* scene, const studio::LightFile* start) {
  const size_t count = arguments.photos.size();
  check_count("masks", arguments.masks.size(), count);
  check_count("cameras", arguments.cameras.size(), count);
  // Cameras on the command line replace those of the start, lenses and all.
  const bool from_start = start != nullptr && !start->cameras.empty() && arguments.cameras.empty();
  if (from_start) check_count("cameras in the --start file", start->cameras.size(), count);
  FitInputs inputs;
  double first_exposure = 0;
  for (size_t index = 0; index < count; ++index) {
    const std::string& path = arguments.photos[index];
    const kit::Bytes bytes = kit::read_file(path);
    const kit::Image image = kit::decode_image(bytes, path);
    studio::Observation& observation = inputs.observations.emplace_back(studio::Observation{to_photo(image, path)});
    studio::Photo& photo = observation.photo;
    add_mask(photo, image, arguments.masks.empty() ? "" : arguments.masks[index]);
    studio::check_photo(photo);

    const kit::Shooting exif = kit::read_shooting(bytes);
    if (index == 0) first_exposure = exif.exposure;
    if (first_exposure > 0 && exif.exposure > 0) photo.gain = static_cast<float>(first_exposure / exif.exposure);

    const float aspect = static_cast<float>(image.width) / static_cast<float>(image.height);
    const render::Camera guess =
        scene ? render::choose_camera(*scene, aspect) : render::Camera{.vertical_fov = kGuessedFov};
    const studio::Pinhole* started = from_start ? &start->cameras[index] : nullptr;
    const auto [lens, source] = choose_lens(arguments.lens, started, exif, photo.size, guess.vertical_fov);
    if (index == 0) inputs.lens_source = source;
    observation.is_guess = !from_start && arguments.cameras.empty();
    observation.camera = {lens, observation.is_guess ? guess.world_from_camera
                                : from_start         ? started->world_from_camera
                                                     : arguments.cameras[index]};
  }
  return inputs;
}

}  // namespace app
