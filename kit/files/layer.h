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

// Only a Picture takes the bare R, G and B of a file with further layers. A layer that has Z among other channels is
// refused for OneChannel, and gives Z for Depth.
enum class ImageUse : uint8_t { Picture, Data, OneChannel, Depth };

// As decode_image and read_image. Between layers it does not guess.
Image decode_layer(std::span<const std::byte> bytes, const LayerPath& source, ImageUse use = ImageUse::Picture);
Image read_layer(const LayerPath& source, ImageUse use = ImageUse::Picture);

}  // namespace kit
