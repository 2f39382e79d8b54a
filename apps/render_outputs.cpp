// Writes a frame's images as pictures, arrays, numbered sequences or video.
#include "apps/render_outputs.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "apps/run_outputs.h"
#include "base/path.h"
#include "kit/files/npy.h"
#include "kit/files/picture.h"
#include "render/comparison.h"

namespace app {
namespace {

// The path with the frame's number in place of "%d" or "%04d"; nothing if it has neither.
std::optional<std::string> numbered(std::string path, int frame) {
  for (int width = 0; width <= 9; ++width) {
    const std::string field = width == 0 ? "%d" : fmt::format("%0{}d", width);
    const size_t at = path.rfind(field);
    if (at != std::string::npos)
      return path.replace(at, field.size(), fmt::format("{:0{}}", frame, std::max(width, 1)));
  }
  return std::nullopt;
}

// Depth and motion have no natural range. Motion is centred on grey.
void scale_for_viewing(std::vector<float>& rgba, bool is_signed) {
  float largest = 1e-20F;
  for (size_t at = 0; at < rgba.size(); at += 4)
    largest = std::max({largest, std::abs(rgba[at]), std::abs(rgba[at + 1])});
  for (float& value : rgba) value = is_signed ? value / largest / 2 + 0.5F : value / largest;
}

// Grey or RGB.
kit::Image read_back(const kit::Device& device, const render::FrameImage& source, std::string_view name,
                     bool as_floats) {
  std::vector<float> rgba = kit::download_rgba(device, *source.image);
  if (!as_floats && (name == "depth" || name == "motion")) scale_for_viewing(rgba, name == "motion");
  const VkExtent2D extent = source.image->extent();
  const kit::SampleType type = as_floats ? kit::SampleType::F32 : kit::SampleType::U8;
  return kit::convert(to_image(rgba, extent.width, extent.height, type, source.content), source.channels == 1 ? 1 : 3,
                      type);
}

kit::Array to_array(const kit::Image& image, uint32_t channels) {
  kit::Array array{kit::ElementType::F32, {image.height, image.width, channels}, {}};
  for (size_t at = 0; at < image.data.size(); at += image.channels * sizeof(float)) {
    array.data.insert(array.data.end(), &image.data[at], &image.data[at] + channels * sizeof(float));
  }
  return array;
}

bool is_array_path(const std::string& path) { return kit::lowercase_extension(path) == ".npy"; }

}  // namespace

RenderOutput::RenderOutput(NamedPath target, const render::FrameImage& image,
                           const std::optional<render::FrameImage>& before, const kit::VideoOptions& video)
    : target_(std::move(target)), image_(image), before_(before) {
  std::string& path = target_.path;
  if (path.empty()) kit::refuse("-o needs a file's name");
  if (is_output_folder(path)) path += path.ends_with('/') ? "%06d.png" : "/%06d.png";
  if (kit::is_video_path(path)) {
    video_ = std::make_unique<kit::VideoWriter>(path, video);
  } else if (!is_array_path(path)) {
    kit::image_format(path);
  }
}

std::string RenderOutput::file_of_frame(int frame) const {
  return numbered(target_.path, frame).value_or(target_.path);
}

void RenderOutput::protect(const InputFiles& inputs, uint64_t frames) {
  inputs_ = &inputs;
  if (video_ || !numbered(target_.path, 0)) return inputs.protect_from(target_.path);
  for (uint64_t frame = 0; frame < frames; ++frame)
    inputs.protect_from(*numbered(target_.path, static_cast<int>(frame)));
}

void RenderOutput::write(const kit::Device& device, int frame, bool is_last) {
  const std::optional<std::string> in_sequence = numbered(target_.path, frame);
  if (!video_ && !in_sequence && !is_last) return;

  const std::string path = in_sequence.value_or(target_.path);
  if (inputs_ != nullptr && !video_) inputs_->protect_from(path);
  const bool as_floats = is_array_path(path) || (kit::is_image_path(path) && kit::is_float(kit::image_format(path)));
  kit::Image image = read_back(device, image_, target_.name, as_floats);
  if (before_) image = render::compare_side_by_side(read_back(device, *before_, "color", as_floats), image);
  size_ = {image.width, image.height};
  if (video_) {
    video_->write(image);
    if (is_last) video_->finish();
  } else if (is_array_path(path)) {
    kit::write_npy(path, to_array(image, before_ ? image.channels : std::min(image_.channels, image.channels)));
  } else {
    kit::write_image(path, image);
  }
}

std::string result_name(const render::Renderer& renderer) {
  std::string name = "color";
  for (const render::UserPassInfo& pass : renderer.passes()) {
    if (pass.point == render::Point::AfterToneMap) name = pass.result;
  }
  return name;
}

void refuse_shared_files(std::span<const RenderOutput> outputs, uint64_t frames) {
  if (outputs.size() < 2) return;
  std::map<std::string, const RenderOutput*> writers;
  for (const RenderOutput& output : outputs) {
    const std::filesystem::path real = resolved_file(output.target().path);
    const std::string pattern = real.empty() ? output.target().path : tensorpass::utf8_path(real);
    for (uint64_t frame = 0; frame < std::max<uint64_t>(frames, 1); ++frame) {
      const std::string file = numbered(pattern, static_cast<int>(frame)).value_or(pattern);
      if (writers.emplace(file, &output).first->second != &output)
        kit::refuse("{}: two outputs would be written here\n  give each its own file", output.target().path);
    }
  }
}

void TimeLog::add(std::vector<render::PassTime> frame) {
  constexpr size_t kKept = 100;
  if (frames_.size() == kKept) frames_.erase(frames_.begin());
  frames_.push_back(std::move(frame));
}

std::vector<render::PassTime> TimeLog::medians() const {
  std::vector<render::PassTime> result = frames_.back();
  for (size_t pass = 0; pass < result.size(); ++pass) {
    std::vector<double> times;
    for (const std::vector<render::PassTime>& frame : frames_) times.push_back(frame[pass].milliseconds);
    std::ranges::sort(times);
    result[pass].milliseconds = times[(times.size() - 1) / 2];
  }
  return result;
}

}  // namespace app
