// The shapes of the tensors that bindings feed and read.
#pragma once

#include "model/bindings.h"
#include "model/builder.h"
#include "model/onnx/model.h"

namespace tensorpass {

// Height, then width.
using FrameExtent = std::array<Dim, 2>;

// With kFreeExtent for what is open. A tensor with no declared shape is taken to have four open axes.
Extents declared_extents(const TensorSignature& tensor);
Extents known_extents(const Shape& shape);

// Whether a tensor of this shape can hold one image: [c, h, w], [1, c, h, w] or [1, frames, c, h, w], or one of the
// first two with the channels last.
bool can_hold_image(const Extents& extents, Layout layout);
// These two need can_hold_image. Frames count as channels. An open extent is kFreeExtent.
int64_t image_channels(const Extents& extents, Layout layout);
std::array<int64_t, 2> image_extent(const Extents& extents, Layout layout);

// Between [1, channels, height, width] and the tensor's own arrangement.
Value arrange_as(Value image, const TensorSignature& tensor, Layout layout);
Value arrange_as_image(Value tensor, Layout layout);

int64_t channel_count(const InputBinding& binding);
Type element_type(const TensorSignature& tensor);
size_t output_index(const Model& model, const std::string& tensor);

// Of a Buffer or Parameter binding, with a new symbol for each open extent.
Shape port_shape(GraphBuilder& builder, const InputBinding& binding);

// Gives one value for each of `outputs`.
std::vector<Value> add_network(GraphBuilder& builder, const Model& model, std::span<const Value> inputs,
                               std::span<const OutputBinding> outputs);

// One port for each of the network's inputs, with the frame's height as symbol 0 and its width as symbol 1.
std::vector<Value> add_network_inputs(GraphBuilder& builder, const Model& model, std::span<const InputBinding> inputs);

}  // namespace tensorpass
