// The bindings of a bare ONNX file, which are also what a pass file starts from.
//
// A tensor that looks like an image is taken to hold what an 8-bit file of that image would, as 0..1.
#pragma once

#include "model/bindings.h"
#include "model/onnx/model.h"

namespace tensorpass {

Layout guess_layout(const Extents& extents);
// From an input's name and channel count. `is_main` is for the network's first input.
Content guess_content(std::string_view name, int64_t channels, bool is_main);
// For an image whose tensor does not say how many it has.
int64_t guess_channels(std::string_view name);
Encoding default_encoding(Content content, int64_t channels, const TensorSignature& tensor);

InputBinding buffer_input(const TensorSignature& tensor);
// An Image where that is safe, a Parameter for a few numbers, and otherwise a Buffer.
std::vector<InputBinding> default_inputs(const Model& model);

// For each of the model's outputs, with kFreeExtent for what is open. Imports the network if the file does not say how
// many channels they have.
std::vector<Extents> output_extents(const Model& model, std::span<const InputBinding> inputs);

// Whether a source's extent is the frame's.
inline bool gives_frame(const ImageSource& source, Zoom zoom) {
  return source.origin != Origin::History && !source.feedback && !source.resample && zoom == Zoom();
}

// Among the images.
const ImageSource* find_source(std::span<const InputBinding> inputs, std::string_view image);
// The image that an output of this name is taken to be a picture of; null if there are no images.
const ImageSource* default_source(std::span<const InputBinding> inputs, std::string_view output_name);
// Mirrors `source`, which may be null, as far as the channel counts and the names allow.
Encoding default_output_encoding(const TensorSignature& tensor, std::string_view port, int64_t channels,
                                 const ImageSource* source);

OutputBinding buffer_output(const TensorSignature& tensor);
bool looks_like_image(const TensorSignature& tensor, const Extents& extents);

}  // namespace tensorpass
