// Opens a composite's outputs, and gives the finished picture back what the renderer does not carry.
#include "apps/composite_outputs.h"

#include <algorithm>

#include "kit/files/picture.h"

namespace app {

CompositeOutputs::CompositeOutputs(std::span<const std::string> arguments, const render::Renderer& renderer,
                                   const kit::VideoOptions& video, const InputFiles& inputs, uint64_t frames)
    : renderer_(renderer), inputs_(inputs) {
  const render::FrameImages images = renderer.images();
  std::vector<std::string> names;
  for (const auto& entry : images) names.push_back(entry.first);
  for (const std::string& argument : arguments) {
    NamedPath target = parse_named_path(argument, names);
    inputs.protect_from(target.path);
    if (target.name.empty()) target.name = result_name(renderer);
    kit::VideoOptions own = video;
    if (target.name != "color" && target.name != result_name(renderer)) own.color = {};
    outputs_.emplace_back(target, images.at(target.name), std::nullopt, own);
  }
  for (RenderOutput& output : outputs_) output.protect(inputs, frames);
  refuse_shared_files(outputs_, frames);
}

bool CompositeOutputs::keeps_background(const RenderOutput& output) const {
  const NamedPath& target = output.target();
  const std::string extension = kit::lowercase_extension(target.path);
  return (target.name == "color" || target.name == result_name(renderer_)) &&
         (extension == ".png" || extension == ".exr");
}

void CompositeOutputs::take_background(const Footage& footage) {
  if (std::ranges::none_of(outputs_, [this](const RenderOutput& output) { return keeps_background(output); })) return;
  const kit::Image& photo = footage.backdrop().photo;
  if (!footage.pictures().is_video()) {
    if (!background_ || !footage.pictures().is_still()) background_ = footage.exact_picture();
  } else if (photo.type != kit::SampleType::U8) {
    // Halves hold all of a video's 10 bits.
    constexpr kit::SampleType kDeep = kit::SampleType::U16;
    background_ =
        kit::convert(to_image(kit::to_floats(photo), photo.width, photo.height, kDeep, TP_CONTENT_COLOR), 3, kDeep);
  }
}

kit::Image CompositeOutputs::finished_picture(const kit::Device& device, const std::string& name,
                                              bool as_floats) const {
  const render::FrameImages images = renderer_.images();
  const render::FrameImage& source = images.at(name);
  const kit::Image& background = *background_;
  std::vector<float> rgba = kit::download_rgba(device, *source.image);
  const std::vector<float> photo = to_pixels(background, TP_CONTENT_COLOR);
  const std::vector<float> matte = kit::download_rgba(device, *images.at("matte").image);
  const std::vector<float> shadow = kit::download_rgba(device, *images.at("shadow").image);
  // A pass may change any pixel, and the size.
  const bool has_passes = !renderer_.passes().empty();
  const VkExtent2D extent = source.image->extent();
  for (size_t pixel = 0; pixel < rgba.size() / 4; ++pixel) {
    const size_t x = pixel % extent.width * background.width / extent.width;
    const size_t y = pixel / extent.width * background.height / extent.height;
    const size_t at = 4 * (y * background.width + x);
    const float cover = std::clamp(matte[at], 0.0F, 1.0F), clear = (1 - cover) * (1 - photo[at + 3]);
    float* result = &rgba[4 * pixel];
    result[3] = cover > 0 ? 1 - clear : photo[at + 3];
    for (size_t channel = 0; channel < 3 && !has_passes; ++channel) {
      const float shaded = shadow[at + channel] * photo[at + channel];
      if (cover == 0) {
        result[channel] = shaded;
      } else if (!kit::is_float(background.type) && clear < 1) {
        // The blend took the photo for opaque. That is right for floats, which are premultiplied, and not for integers.
        result[channel] = std::max(result[channel] - clear * shaded, 0.0F) / (1 - clear);
      }
    }
  }
  const kit::SampleType type = as_floats                                 ? kit::SampleType::F32
                               : background.type == kit::SampleType::U16 ? kit::SampleType::U16
                                                                         : kit::SampleType::U8;
  return kit::convert(to_image(rgba, extent.width, extent.height, type, source.content), background.has_alpha() ? 4 : 3,
                      type);
}

void CompositeOutputs::write(const kit::Device& device, int frame, bool is_last) {
  for (RenderOutput& output : outputs_) {
    const NamedPath& target = output.target();
    if (!background_ || !keeps_background(output) || renderer_.images().at(target.name).channels < 3) {
      output.write(device, frame, is_last);
      continue;
    }
    const std::string path = output.file_of_frame(frame);
    if (path == target.path && !is_last) continue;
    inputs_.protect_from(path);
    kit::write_image(path, finished_picture(device, target.name, kit::is_float(kit::image_format(path))));
  }
}

std::vector<std::string> CompositeOutputs::paths() const {
  std::vector<std::string> paths;
  for (const RenderOutput& output : outputs_) paths.push_back(output.target().path);
  return paths;
}

}  // namespace app
