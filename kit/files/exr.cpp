// OpenEXR, through its reference library.
#include <IexBaseExc.h>
#include <ImfChannelList.h>
#include <ImfFrameBuffer.h>
#include <ImfHeader.h>
#include <ImfInputPart.h>
#include <ImfMultiPartInputFile.h>
#include <ImfOutputFile.h>
#include <ImfRgbaFile.h>
#include <ImfStdIO.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cstring>
#include <map>

#include "base/spelling.h"
#include "kit/files/codecs.h"

namespace kit {
namespace {

using Names = std::vector<std::string>;

struct StoredChannel {
  int part = 0;
  std::string name;
};

// By the name that users give, which in a file of several parts starts with the part's.
using StoredChannels = std::map<std::string, StoredChannel>;

StoredChannels list_channels(const Imf::MultiPartInputFile& file) {
  StoredChannels all;
  for (int part = 0; part < file.parts(); ++part) {
    const Imf::Header& header = file.header(part);
    const std::string prefix = file.parts() > 1 && header.hasName() ? header.name() + "." : "";
    for (auto channel = header.channels().begin(); channel != header.channels().end(); ++channel) {
      const std::string name = channel.name();
      all[name.starts_with(prefix) ? name : prefix + name] = {part, name};
    }
  }
  return all;
}

std::string layer_of(const std::string& channel) {
  const size_t dot = channel.rfind('.');
  return channel.substr(0, dot == channel.npos ? 0 : dot);
}

Names split_at_commas(std::string_view text) {
  Names names(1);
  for (const char letter : text) {
    if (letter == ',') {
      names.emplace_back();
    } else {
      names.back() += letter;
    }
  }
  return names;
}

// Those of a layer's channels whose names end as `endings` lists, in any letter case. Nothing unless all are there.
Names find_channels(const Names& layer, std::string_view endings) {
  const auto ending_of = [](const std::string& name) {
    return tensorpass::ascii_lowercase(name.substr(name.rfind('.') + 1));
  };
  Names found;
  for (const std::string& ending : split_at_commas(endings)) {
    const auto channel = std::ranges::find(layer, ending, ending_of);
    if (channel == layer.end()) return {};
    found.push_back(*channel);
  }
  return found;
}

// What is read: colours or a vector, or else luminance with or without alpha.
struct ChannelChoice {
  Names names;
  bool is_grey = false;
};

// No names if the layer has no known set.
ChannelChoice find_picture(const Names& layer) {
  if (layer.size() == 1) return {layer, true};
  for (const char* endings : {"r,g,b,a", "r,g,b", "red,green,blue,alpha", "red,green,blue", "x,y,z", "r,g", "red,green",
                              "x,y", "u,v", "y,ry,by,a", "y,ry,by"}) {
    if (Names found = find_channels(layer, endings); !found.empty()) return {found};
  }
  const Names with_alpha = find_channels(layer, "y,a");
  return {with_alpha.empty() ? find_channels(layer, "y") : with_alpha, true};
}

using ExrLayers = std::map<std::string, Names>;

// A line for each layer: what selects it, and its channels.
[[noreturn]] void refuse_choice(const ExrLayers& layers, const std::string& cause) {
  std::string listed;
  for (const auto& [name, channels] : layers) {
    const Names picture = find_picture(channels).names;
    const Names selector = picture.empty() ? Names{channels.front()} : name.empty() ? picture : Names{name};
    listed += fmt::format("\n    :{}  (of {})", fmt::join(selector, ","), fmt::join(channels, " "));
  }
  refuse("{}\n  add a layer, a channel, or channels with commas between, to the path of the file or its folder:{}",
         cause, listed);
}

ChannelChoice choose_channels(const StoredChannels& all, const std::string& wanted, ImageUse use) {
  ExrLayers layers;
  for (const auto& [name, stored] : all) layers[layer_of(name)].push_back(name);
  if (all.contains(wanted)) return {{wanted}, true};
  const bool has_main_picture = use == ImageUse::Picture && all.contains("R") && all.contains("G") && all.contains("B");
  if (wanted.empty() && layers.size() != 1 && !has_main_picture) {
    refuse_choice(layers, fmt::format("this OpenEXR file has {} layers, and none was named", layers.size()));
  }
  const auto layer = wanted.empty() ? layers.begin() : layers.find(wanted);
  if (layer == layers.end()) {
    const Names names = split_at_commas(wanted);
    for (const std::string& name : names) {
      if (!all.contains(name)) refuse_choice(layers, fmt::format("there is no layer or channel '{}'", name));
      if (all.at(name).part != all.at(names[0]).part) refuse("'{}' takes channels from several parts", wanted);
      if (std::ranges::count(names, name) > 1) refuse("'{}' names '{}' more than once", wanted, name);
    }
    return {names};
  }
  const Names& channels = layer->second;
  if (const Names z = find_channels(channels, "z"); !z.empty() && channels.size() > 1) {
    if (use == ImageUse::Depth) return {z, true};
    if (use == ImageUse::OneChannel) {
      refuse("the input takes one channel, and this has {}\n  add one to the path, such as :{}",
             fmt::join(channels, " "), z.front());
    }
  }
  const ChannelChoice picture = find_picture(channels);
  if (picture.names.empty()) refuse_choice(layers, "the channels are not RGB, XYZ, RG, XY, UV or Y");
  return picture;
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

// A vector of two channels gets a third of zeros, or it would pass for grey and alpha.
Image read_channels(Imf::InputPart file, const Names& names, bool is_grey) {
  const Imf::ChannelList& channels = file.header().channels();
  const bool all_half =
      std::ranges::all_of(names, [&](const std::string& name) { return channels[name].type == Imf::HALF; });
  const Imath::Box2i window = file.header().dataWindow();
  const size_t count = is_grey ? names.size() : std::max<size_t>(names.size(), 3);
  Image image = make_window_image(window, count, all_half ? SampleType::F16 : SampleType::F32);
  file.setFrameBuffer(frame_buffer(image, names, window));
  file.readPixels(window.min.y, window.max.y);
  return image;
}

Image read_luminance_and_chroma(Imf::IStream& stream, int part, const std::string& layer) {
  stream.seekg(0);
  Imf::RgbaInputFile file(part, stream, layer);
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

Image decode_exr(std::span<const std::byte> bytes, const std::string& layer, ImageUse use) {
  try {
    Imf::StdISStream stream;
    stream.str(std::string(as_text(bytes)));
    const auto silence = [](exr_const_context_t, exr_result_t, const char*) {};  // the exception says enough
    Imf::MultiPartInputFile file(stream.fileName(),
                                 Imf::ContextInitializer().setInputStream(&stream).setErrorHandler(silence));
    const StoredChannels all = list_channels(file);
    auto [names, is_grey] = choose_channels(all, layer, use);
    const int part = all.at(names.front()).part;
    for (std::string& name : names) name = all.at(name).name;
    const bool has_chroma = names.size() > 2 && (names[1] == "RY" || names[1].ends_with(".RY"));
    const Imf::Header& header = file.header(part);
    return fit_to_display(has_chroma ? read_luminance_and_chroma(stream, part, layer_of(names[1]))
                                     : read_channels(Imf::InputPart(file, part), names, is_grey),
                          header.dataWindow(), header.displayWindow());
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
