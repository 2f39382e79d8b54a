// Parses and applies the options for lenses and depth sensors.
#include "apps/photo_options.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <glm/gtc/quaternion.hpp>

#include <algorithm>
#include <charconv>

#include "kit/files/layer.h"
#include "kit/files/npy.h"
#include "kit/files/picture.h"

namespace app {
namespace {

std::vector<float> split_numbers(std::string_view text) {
  std::vector<float> numbers;
  constexpr std::string_view kSeparators = ", ";
  for (size_t at = text.find_first_not_of(' '); at < text.size(); at = text.find_first_not_of(kSeparators, at)) {
    const std::string_view word = text.substr(at, text.find_first_of(kSeparators, at) - at);
    float number = 0;
    const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), number);
    if (error != std::errc() || end != word.data() + word.size() || !(std::abs(number) < 1e12F)) return {};
    numbers.push_back(number);
    at += word.size();
  }
  return numbers;
}

// Nothing for floats.
std::optional<float> largest_integer(kit::ElementType type) {
  using enum kit::ElementType;
  if (type == F16 || type == F32 || type == F64) return std::nullopt;
  const bool is_signed = type == I8 || type == I16 || type == I32 || type == I64;
  return std::ldexp(1.0F, static_cast<int>(8 * kit::byte_size(type)) - (is_signed ? 1 : 0)) - 1;
}

void add_intrinsics(Command& command, const char* name, LensOptions& options, const std::string& help) {
  const auto take = [&options, name](const std::vector<float>& numbers) {
    if (numbers[0] < 1 || numbers[numbers.size() / 4] < 1)
      kit::refuse("{}: a focal length in pixels is at least 1", name);
    options.intrinsics = numbers;
  };
  add_numbers(command, name, {1, 4}, take, help).value_name("F|FX,FY,CX,CY");
}

}  // namespace

Option add_numbers(Command& command, const char* name, const std::vector<size_t>& counts,
                   const std::function<void(const std::vector<float>&)>& take, const std::string& help) {
  const auto parse = [name, take, counts](const std::string& text) {
    const std::vector<float> numbers = split_numbers(text);
    if (std::ranges::count(counts, numbers.size()) == 0) {
      kit::refuse("{}: '{}' is not {} finite numbers with commas between them", name, text, fmt::join(counts, " or "));
    }
    take(numbers);
  };
  return command.parsed_option(name, parse, help);
}

std::optional<studio::Intrinsics> LensOptions::for_size(glm::uvec2 size) const {
  if (!intrinsics.empty() && vertical_fov_degrees > 0)
    kit::refuse("--intrinsics and --fov both give the focal length\n  give one");
  if (intrinsics.size() == 4)
    return studio::Intrinsics{size, {intrinsics[0], intrinsics[1]}, {intrinsics[2], intrinsics[3]}};
  if (intrinsics.size() == 1) return studio::Intrinsics::from_focal(size, intrinsics[0]);
  if (vertical_fov_degrees == 0) return std::nullopt;
  return studio::Intrinsics::from_vertical_fov(size, glm::radians(static_cast<float>(vertical_fov_degrees)));
}

studio::DepthMap DepthOptions::convert(const kit::Image& image, std::string_view name) const {
  return studio::to_depth_map(
      image, units_per_metre > 0 ? std::optional(static_cast<float>(units_per_metre)) : std::nullopt, name);
}

studio::DepthMap DepthOptions::read(const std::string& file) const {
  if (!kit::is_npy_file(file)) return convert(kit::read_layer(kit::split_layer(file), kit::ImageUse::Depth), file);
  kit::Array array = kit::read_npy(file);
  std::erase(array.shape, 1);
  if (array.shape.size() != 2 || array.data.empty())
    kit::refuse("{}: depth needs two dimensions, of rows and columns", file);
  const auto width = static_cast<uint32_t>(array.shape[1]), height = static_cast<uint32_t>(array.shape[0]);
  if (array.type == kit::ElementType::U16) return convert({width, height, 1, kit::SampleType::U16, array.data}, file);
  if (array.type == kit::ElementType::U8) return convert({width, height, 1, kit::SampleType::U8, array.data}, file);
  const std::optional<float> largest = largest_integer(array.type);
  if (!largest) return convert(kit::from_floats(width, height, 1, kit::to_floats(array)), file);
  if (units_per_metre == 0) {
    kit::refuse(
        "{}: depth in integers other than uint16 has no usual unit\n  give --depth-scale, such as 1000 for millimetres",
        file);
  }
  studio::DepthMap depth{{width, height}, kit::to_floats(array)};
  for (float& value : depth.metres)
    value = value > 0 && value < *largest ? value / static_cast<float>(units_per_metre) : 0;
  return depth;
}

studio::DepthSensor DepthOptions::sensor(glm::uvec2 depth_size, glm::uvec2 photo_size) const {
  const std::optional<studio::Intrinsics> intrinsics = lens.for_size(depth_size);
  if (!intrinsics && !have_one_shape(depth_size, photo_size)) {
    kit::refuse(
        "{}: the depth is {}x{} and the picture is {}x{}, so they cannot share a lens\n  give --depth-intrinsics", path,
        depth_size.x, depth_size.y, photo_size.x, photo_size.y);
  }
  return {intrinsics, camera_from_sensor};
}

void add_lens_options(Command& command, LensOptions& options) {
  add_intrinsics(command, "--intrinsics", options, "The camera's focal length and principal point, in pixels");
  command.option("--fov", options.vertical_fov_degrees, "Its vertical field of view, in place of --intrinsics")
      .range(0.1, 170)
      .value_name("DEGREES");
}

void add_depth_options(Command& command, DepthOptions& options, const char* help) {
  command.option("--depth", options.path, help).value_name("FILE");
  command
      .option("--depth-scale", options.units_per_metre,
              "The depth's units in a metre (default: 1000 for uint16, 1 for floats)")
      .range(1e-6, 1e9)
      .value_name("UNITS");
  add_intrinsics(command, "--depth-intrinsics", options.lens, "The depth sensor's (default: the camera's, rescaled)");
  const auto take = [&options](const std::vector<float>& n) {
    const glm::quat rotation = n.size() == 7 ? glm::quat(n[6], n[3], n[4], n[5]) : glm::quat(1, 0, 0, 0);
    if (glm::length(rotation) < 1e-6F) kit::refuse("--depth-to-camera: the quaternion is zero");
    options.camera_from_sensor = glm::mat4_cast(glm::normalize(rotation));
    options.camera_from_sensor[3] = {n[0], n[1], n[2], 1};
  };
  add_numbers(command, "--depth-to-camera", {3, 7}, take,
              "The sensor's place in metres and its rotation, on the camera's axes: x right, y up, z back")
      .value_name("X,Y,Z[,QX,QY,QZ,QW]");
}

studio::Photo to_photo(const kit::Image& image, std::string name) {
  return {std::move(name), {image.width, image.height}, to_pixels(image, TP_CONTENT_COLOR), !kit::is_float(image.type)};
}

bool have_one_shape(glm::uvec2 a, glm::uvec2 b) {
  const glm::vec2 ratios = glm::vec2(a) / glm::vec2(b);
  return std::abs(ratios.x / ratios.y - 1) <= 0.01F + 1 / static_cast<float>(std::min({a.x, a.y, b.x, b.y}));
}

}  // namespace app
