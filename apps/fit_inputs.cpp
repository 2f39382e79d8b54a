// Reads the photos and masks of a fit, and chooses each one's starting camera.
#include "apps/fit_inputs.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/spelling.h"
#include "kit/files/exif.h"
#include "kit/files/layer.h"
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

void warn_of_inverted_mask(const studio::Photo& photo) {
  if (photo.mask.empty()) return;
  const size_t width = photo.size.x, height = photo.size.y;
  const auto is_on = [&](size_t x, size_t y) { return photo.mask[y * width + x] > 0.5F ? 1U : 0U; };
  size_t covered = 0;
  for (size_t x = 0; x < width; ++x) covered += is_on(x, 0) + is_on(x, height - 1);
  for (size_t y = 0; y < height; ++y) covered += is_on(0, y) + is_on(width - 1, y);
  const size_t border = 2 * (width + height);
  if (2 * covered <= border) return;
  fmt::print(stderr,
             "warning: {}: the mask covers {}% of the picture's border, so it may be inverted\n"
             "  it should be white, or opaque, where the object is\n",
             photo.mask_name, 100 * covered / border);
}

void check_count(const char* what, size_t count, size_t photos) {
  if (count != 0 && count != photos)
    kit::refuse("there are {} photos and {} {}\n  give one for each, in order", photos, count, what);
}

// --intrinsics is in pixels of the first photo.
std::optional<studio::Intrinsics> lens_from_flags(const LensOptions& flags, const studio::Photo& photo,
                                                  const studio::Photo& first) {
  const std::optional<studio::Intrinsics> lens = flags.for_size(first.size);
  if (!lens) return std::nullopt;
  if (have_one_shape(photo.size, first.size))
    return flags.intrinsics.empty() ? flags.for_size(photo.size) : lens->resized(photo.size);
  const std::string shapes = fmt::format("{}: it is {}x{} and {} is {}x{}", photo.name, photo.size.x, photo.size.y,
                                         first.name, first.size.x, first.size.y);
  if (!flags.intrinsics.empty()) {
    kit::refuse("{}, so they cannot share --intrinsics\n  leave it out, so that EXIF or the fit gives each its own",
                shapes);
  }
  fmt::print(stderr, "warning: {}, but --fov gives both the same vertical field of view\n", shapes);
  return flags.for_size(photo.size);
}

// Of photo `index` among `count`. A start with another number of cameras serves only if they share one lens.
std::optional<studio::Intrinsics> lens_from_start(const studio::LightFile* start, const studio::Photo& photo,
                                                  size_t index, size_t count) {
  if (start == nullptr || start->cameras.empty()) return std::nullopt;
  const bool is_paired = start->cameras.size() == count;
  const studio::Intrinsics& lens = start->cameras[is_paired ? index : 0].intrinsics;
  const auto shares_it = [&](const studio::Pinhole& camera) {
    return have_one_shape(camera.intrinsics.size, lens.size) &&
           std::abs(camera.intrinsics.vertical_fov() / lens.vertical_fov() - 1) < 1e-3F;
  };
  if (!is_paired && !std::ranges::all_of(start->cameras, shares_it)) {
    fmt::print(stderr, "warning: {}: the --start file's {} cameras differ in their lenses, so none is used\n",
               photo.name, start->cameras.size());
    return std::nullopt;
  }
  if (have_one_shape(lens.size, photo.size)) return lens.resized(photo.size);
  fmt::print(stderr, "warning: {}: it is {}x{} and the --start file's lens is for {}x{}, so that lens is not used\n",
             photo.name, photo.size.x, photo.size.y, lens.size.x, lens.size.y);
  return std::nullopt;
}

// The lens of the latest of the photos, and where it came from.
std::pair<studio::Intrinsics, const char*> choose_lens(const FitArguments& arguments, const studio::LightFile* start,
                                                       std::span<const studio::Observation> so_far,
                                                       const kit::Shooting& exif, float guessed_fov) {
  const studio::Photo& photo = so_far.back().photo;
  const glm::uvec2 size = photo.size;
  if (const auto given = lens_from_flags(arguments.lens, photo, so_far.front().photo)) return {*given, "flags"};
  if (const auto kept = lens_from_start(start, photo, so_far.size() - 1, arguments.photos.size()))
    return {*kept, "start"};
  if (exif.focal_length > 0.05 && exif.focal_length < 1000) {
    return {studio::Intrinsics::from_focal(size, static_cast<float>(exif.focal_length) * glm::length(glm::vec2(size))),
            "exif"};
  }
  return {studio::Intrinsics::from_vertical_fov(size, guessed_fov), "assumed"};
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
  // Cameras on the command line replace the start's poses, and leave its lenses.
  const bool from_start = start != nullptr && !start->cameras.empty() && arguments.cameras.empty();
  if (from_start) check_count("cameras in the --start file", start->cameras.size(), count);
  FitInputs inputs;
  double first_exposure = 0;
  for (size_t index = 0; index < count; ++index) {
    const std::string& path = arguments.photos[index];
    const kit::LayerPath file = kit::split_layer(path);
    const kit::Bytes bytes = kit::read_file(file.path);
    const kit::Image image = kit::decode_layer(bytes, file);
    studio::Observation& observation = inputs.observations.emplace_back(studio::Observation{to_photo(image, path)});
    studio::Photo& photo = observation.photo;
    add_mask(photo, image, arguments.masks.empty() ? "" : arguments.masks[index]);
    studio::check_photo(photo);
    // With depth alone a mask only chooses what to trust, and may well reach the border.
    if (scene != nullptr) warn_of_inverted_mask(photo);

    const kit::Shooting exif = kit::read_shooting(bytes);
    if (index == 0) first_exposure = exif.exposure;
    if (first_exposure > 0 && exif.exposure > 0) photo.gain = static_cast<float>(first_exposure / exif.exposure);

    const float aspect = static_cast<float>(image.width) / static_cast<float>(image.height);
    const render::Camera guess =
        scene ? render::choose_camera(*scene, aspect) : render::Camera{.vertical_fov = kGuessedFov};
    const studio::Pinhole* started = from_start ? &start->cameras[index] : nullptr;
    const auto [lens, source] = choose_lens(arguments, start, inputs.observations, exif, guess.vertical_fov);
    inputs.lens_sources.emplace_back(source);
    observation.is_guess = !from_start && arguments.cameras.empty();
    observation.camera = {lens, observation.is_guess ? guess.world_from_camera
                                : from_start         ? started->world_from_camera
                                                     : arguments.cameras[index]};
  }
  return inputs;
}

}  // namespace app
