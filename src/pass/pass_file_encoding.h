// Reads the keys that say how an image's values become a tensor's.
#pragma once

#include "model/bindings.h"
#include "model/onnx/model.h"
#include "pass/pass_file_settings.h"

namespace tensorpass {

// One number, which is kept single, or `count` of them.
std::vector<float> read_numbers(const Setting& setting, size_t count);

std::string read_channels(const Setting& setting);
// The count that the table's `channels` has, or else `otherwise`.
int64_t count_channels(const Setting& table, int64_t otherwise);
void read_encoding(const Setting& table, Encoding& encoding);

// `share` is how many channels the image is left to fill, or kFreeExtent.
ImageSource read_source(const Setting& table, const std::string& image, const TensorSignature& tensor, int64_t share,
                        bool is_main);

}  // namespace tensorpass
