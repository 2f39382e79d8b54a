// Transfer curves, luma and automatic exposure, as IR nodes. Colours are [1, channels, height, width].
#pragma once

#include "model/bindings.h"
#include "model/builder.h"

namespace tensorpass {

// From linear light to the curve's code values, and back.
Value apply_transfer(Value light, Transfer transfer);
Value undo_transfer(Value code, Transfer transfer);

// The Y of BT.601 YCbCr, from three channels of code values.
Value luma(Value rgb);

// The factor that brings the log-average luminance of blocks of about 16x16 pixels to 0.18, as Open Image Denoise's
// networks expect. Of shape [1, 1, 1, 1].
Value auto_exposure(Value rgb);

// One value for each channel, or one for all.
Value per_channel(GraphBuilder& builder, const std::vector<float>& values);

}  // namespace tensorpass
