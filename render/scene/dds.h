// DirectDraw Surface files of one 2D image and its mipmaps.
#pragma once

#include "render/scene/scene.h"

namespace render {

// Nothing if the file is sound but is not one 2D image in a TexelCoding. Refuses a damaged one.
std::optional<MipChain> decode_dds(std::span<const std::byte> file);
kit::Bytes encode_dds(const MipChain& chain);

}  // namespace render
