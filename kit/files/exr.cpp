// OpenEXR, through its reference library.
#include <IexBaseExc.h>
#include <ImfChannelList.h>
#include <ImfFrameBuffer.h>
#include <ImfHeader.h>
#include <ImfInputFile.h>
#include <ImfOutputFile.h>
#include <ImfRgbaFile.h>
#include <ImfStdIO.h>

#include <algorithm>
#include <cstring>

#include "kit/files/codecs.h"

namespace kit {
namespace {

using Names = std::vector<std::string>;

// The channels that make the picture: those of the unnamed layer, else of the first layer that has a known set.
Names choose_channels(const Imf::ChannelList& channels) {
  Names all;
  for (auto channel = channels.begin(); channel != channels.end(); ++channel) all.emplace_back(channel.name());
  if (all.size() == 1) return all;

  Names prefixes{""};
  for (const std::string& name : all) prefixes.push_back(name.substr(0, name.rfind('.') + 1));
  for (const std::string& prefix : prefixes) {
    const auto present = [&](char letter) { return channels.findChannel(prefix + letter) != nullptr; };
    for (const std::string_view letters : {"RGBA", "RGB", "rgba", "rgb", "XYZ", "xyz", "YA", "Y"}) {
      if (!std::ranges::all_of(letters, present)) continue;
      Names chosen;
      for (const char letter : letters) chosen.push_back(prefix + letter);
      return chosen;
    }
  }
  // Motion vectors come as two channels; the missing third reads as zero.
  if (channels.findChannel("R") != nullptr && channels.findChannel("G") != nullptr) return {"R", "G", "B"};
  std::string listed;
  for (const std::string& name : all) listed += " " + name;
  refuse("no RGB, XYZ or Y channels in this OpenEXR file\n  it has:{}", listed);
}

Image make_window_image(const Imath::Box2i& window, size_t channels, SampleType type) {
  const auto extent = [](int64_t first, int64_t last) { return static_cast<uint32_t>(last - first + 1); };
  return make_image(extent(window.min.x, window.max.x), extent(window.min.y, window.max.y),
                    static_cast<uint32_t>(channels), type);
}

Imf::PixelType pixel_type(const Image& image) { return image.type == SampleType::F16 ? Imf::HALF : Imf::FLOAT; }

Imf::FrameBuffer frame_buffer(const Image& image, const Names& names, const Imath::Box2i& window) {
  Imf::FrameBuffer buffer;
  const size_t sample_bytes = byte_size(image.type);
  for (size_t i = 0; i < names.size(); ++i) {
    buffer.insert(names[i], Imf::Slice::Make(pixel_type(image), &image.data[i * sample_bytes], window,
                                             sample_bytes * image.channels, image.row_bytes()));
  }
  return buffer;
}

Image read_channels(Imf::InputFile& file) {
  const Imf::ChannelList& channels = file.header().channels();
  const Names names = choose_channels(channels);
  const bool all_half = std::ranges::all_of(names, [&](const std::string& name) {
    const Imf::Channel* channel = channels.findChannel(name);
    return channel == nullptr || channel->type == Imf::HALF;
  });
  const Imath::Box2i window = file.header().dataWindow();
  Image image = make_window_image(window, names.size(), all_half ? SampleType::F16 : SampleType::F32);
  file.setFrameBuffer(frame_buffer(image, names, window));
  file.readPixels(window.min.y, window.max.y);
  return image;
}

Image read_luminance_and_chroma(Imf::IStream& stream) {
  stream.seekg(0);
  Imf::RgbaInputFile file(stream);
  const Imath::Box2i window = file.dataWindow();
  Image image = make_window_image(window, 4, SampleType::F16);
  file.setFrameBuffer(Imf::ComputeBasePointer(reinterpret_cast<Imf::Rgba*>(image.data.data()), window), 1, image.width);
  file.readPixels(window.min.y, window.max.y);
  return convert(image, (file.channels() & Imf::WRITE_A) != 0 ? 4 : 3, SampleType::F16);
}

// The picture is the display window; the stored pixels may cover less of it, or more.
Image fit_to_display(Image stored, const Imath::Box2i& data, const Imath::Box2i& display) {
  if (data == display) return stored;
  Image image = make_window_image(display, stored.channels, stored.type);
  const size_t pixel_bytes = stored.channels * byte_size(stored.type);
  const int64_t left = std::max(data.min.x, display.min.x);
  const int64_t columns = std::min(data.max.x, display.max.x) - left + 1;
  for (int64_t y = std::max(data.min.y, display.min.y); columns > 0 && y <= std::min(data.max.y, display.max.y); ++y) {
    std::memcpy(&image.data[(y - display.min.y) * image.row_bytes() + (left - display.min.x) * pixel_bytes],
                &stored.data[(y - data.min.y) * stored.row_bytes() + (left - data.min.x) * pixel_bytes],
                columns * pixel_bytes);
  }
  return image;
}

}  // namespace

Image decode_exr(std::span<const std::byte> bytes) {
  try {
    Imf::StdISStream stream;
    stream.str(std::string(as_text(bytes)));
    const auto silence = [](exr_const_context_t, exr_result_t, const char*) {};  // the exception says enough
    Imf::InputFile file(stream.fileName(), Imf::ContextInitializer().setInputStream(&stream).setErrorHandler(silence));
    const Imf::Header& header = file.header();
    const bool has_chroma = header.channels().findChannel("RY") != nullptr;
    return fit_to_display(has_chroma ? read_luminance_and_chroma(stream) : read_channels(file), header.dataWindow(),
                          header.displayWindow());
  } catch (const Iex::BaseExc& error) {
    refuse("damaged or truncated OpenEXR file: {}", error.what());
  }
}

Bytes encode_exr(const Image& image) {
  Names names = image.channels < 3 ? Names{"Y"} : Names{"R", "G", "B"};
  if (image.has_alpha()) names.emplace_back("A");
  Imf::Header header(static_cast<int>(image.width), static_cast<int>(image.height));
  for (const std::string& name : names) header.channels().insert(name, Imf::Channel(pixel_type(image)));

  Imf::StdOSStream stream;
  {
    Imf::OutputFile file(stream, header);  // writes its table of offsets when destroyed
    file.setFrameBuffer(frame_buffer(image, names, header.dataWindow()));
    file.writePixels(static_cast<int>(image.height));
  }
  const std::string text = stream.str();
  const std::span<const std::byte> bytes = std::as_bytes(std::span(text));
  return {bytes.begin(), bytes.end()};
}

}  // namespace kit
