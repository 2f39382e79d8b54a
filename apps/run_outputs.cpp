// Writes a pass's outputs as images, arrays, folders of them, or video.
#include "apps/run_outputs.h"

#include <fmt/format.h>

#include <cmath>

#include "base/path.h"
#include "kit/files/npy.h"
#include "kit/files/picture.h"

namespace app {
namespace {

template <typename T>
kit::Bytes bytes_of(const std::vector<T>& values) {
  const std::span<const std::byte> bytes = std::as_bytes(std::span(values));
  return {bytes.begin(), bytes.end()};
}

kit::Array to_array(const kit::HostValue& value, tp_element_type type) {
  if (type == TP_ELEMENT_FLOAT32) return {kit::ElementType::F32, value.shape, bytes_of(value.floats)};
  if (type == TP_ELEMENT_INT32) return {kit::ElementType::I32, value.shape, bytes_of(value.ints)};
  return {kit::ElementType::Bool, value.shape, bytes_of(std::vector<uint8_t>(value.ints.begin(), value.ints.end()))};
}

// Looser than a step of a 16-bit file, since carried channels may pass through arithmetic.
bool is_near(float a, float b) { return std::abs(a - b) <= 1e-3F; }

template <typename Predicate>
bool all_pixels(const std::vector<float>& rgba, const Predicate& predicate) {
  for (size_t at = 0; at < rgba.size(); at += 4) {
    if (!predicate(&rgba[at])) return false;
  }
  return true;
}

// Grey and opaque inputs give a grey and opaque file, unless the network has made something else of them.
uint32_t channels_to_keep(const std::vector<float>& rgba, const tp::Port& port, const FileTraits& traits) {
  if (port.channel_count == 1) return 1;
  const auto is_grey = [](const float* pixel) { return is_near(pixel[0], pixel[1]) && is_near(pixel[0], pixel[2]); };
  const auto is_opaque = [](const float* pixel) { return is_near(pixel[3], 1); };
  const bool has_color = traits.has_color || !all_pixels(rgba, is_grey);
  const bool has_alpha = port.channel_count == 4 && (traits.has_alpha || !all_pixels(rgba, is_opaque));
  return (has_color ? 3 : 1) + (has_alpha ? 1 : 0);
}

}  // namespace

bool is_output_folder(const std::string& path) {
  std::error_code ignored;
  return kit::lowercase_extension(path).empty() || path.ends_with('/') ||
         std::filesystem::is_directory(tensorpass::native_path(path), ignored);
}

void refuse_to_replace(const std::string& output, std::span<const std::string> inputs) {
  InputFiles(inputs).protect_from(output);
}

kit::FrameRate frame_rate(double frames_per_second) {
  return {static_cast<uint32_t>(std::lround(frames_per_second * 1000)), 1000};
}

Output::Output(std::string path, const tp::Port& port, const Inputs& inputs, const InputFiles& files,
               const RunOptions& options)
    : path_(std::move(path)),
      port_(port),
      input_files_(&files),
      bits_(options.bits),
      is_folder_(is_output_folder(path_)) {
  if (is_folder_) return;
  files.protect_from(path_);
  const bool is_array = kit::lowercase_extension(path_) == ".npy";
  if (!is_array && port.kind != TP_PORT_IMAGE) {
    kit::refuse(
        "{}: output '{}' is a tensor, and is not bound to an image\n  write it as .npy, or bind it in a pass file",
        path_, port.name);
  }
  if (kit::is_video_path(path_)) {
    kit::VideoOptions video = inputs.video_options();
    if (options.frames_per_second > 0) video.rate = frame_rate(options.frames_per_second);
    if (port.content != TP_CONTENT_COLOR) video.color = {};
    video_ = std::make_unique<kit::VideoWriter>(path_, video);
    return;
  }
  if (!is_array) kit::image_format(path_);
  if (inputs.is_sequence()) {
    kit::refuse(
        "{}: one file cannot hold a sequence of frames\n  give a folder, such as out/, or a video, such as out.mp4",
        path_);
  }
}

std::string Output::file_in_folder(const FileTraits& traits) const {
  std::string name = traits.name.empty() ? fmt::format("{:06}.png", frames_) : traits.name;
  // Added and not swapped, so that a.png and a.jpg stay apart.
  if (port_.kind == TP_PORT_IMAGE ? !kit::is_image_path(name) : kit::lowercase_extension(name) != ".npy") {
    name += port_.kind == TP_PORT_IMAGE ? ".png" : ".npy";
  }
  return tensorpass::utf8_path(tensorpass::native_path(path_) / tensorpass::native_path(name));
}

kit::Image Output::to_file_image(const kit::HostValue& value, const FileTraits& traits, bool as_floats) const {
  const bool is_deep = bits_ == 0 ? traits.has_16_bits : bits_ == 16;
  const kit::SampleType type = as_floats ? kit::SampleType::F32 : is_deep ? kit::SampleType::U16 : kit::SampleType::U8;
  return to_image(value.floats, static_cast<uint32_t>(value.shape[1]), static_cast<uint32_t>(value.shape[0]), type,
                  port_.content);
}

void Output::write(const kit::HostValue& value, const FileTraits& traits) {
  const std::string file = is_folder_ ? file_in_folder(traits) : path_;
  if (is_folder_) input_files_->protect_from(file);
  if (video_) {
    video_->write(to_file_image(value, traits, false));
  } else if (port_.kind == TP_PORT_IMAGE) {
    const kit::Image image = to_file_image(value, traits, kit::is_float(kit::image_format(file)));
    kit::write_image(file, kit::convert(image, channels_to_keep(value.floats, port_, traits), image.type));
  } else {
    kit::write_npy(file, to_array(value, port_.element_type));
  }
  shape_ = value.shape;
  ++frames_;
}

void Output::finish() {
  if (video_) video_->finish();
}

}  // namespace app
