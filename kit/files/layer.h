// Names a layer, or some channels, of an OpenEXR file or a folder of them: "shot.exr:ViewLayer.Combined", "shot/:Z".
#pragma once

#include "kit/files/image.h"

namespace kit {

struct LayerPath {
  std::string path;
  std::string layer;  // a layer, or channels with commas between; empty if none is named
};

// Text that names something on the disk is a path, whatever colons it has. Otherwise the layer follows the longest
// path that exists.
LayerPath split_layer(const std::string& text);

// Decides what becomes of a layer that has Z among other channels: its picture is read, it is refused, or Z is read.
enum class ImageUse : uint8_t { Picture, OneChannel, Depth };

// As decode_image and read_image. A file of several layers is refused unless one is named.
Image decode_layer(std::span<const std::byte> bytes, const LayerPath& source, ImageUse use = ImageUse::Picture);
Image read_layer(const LayerPath& source, ImageUse use = ImageUse::Picture);

}  // namespace kit
