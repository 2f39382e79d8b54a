// The shapes of the tensors that bindings feed and read.
#include "model/bindings/tensors.h"

#include <algorithm>

#include "base/error.h"
#include "model/onnx/import.h"
#include "model/operations.h"

namespace tensorpass {
namespace {

bool is_one_or_open(int64_t extent) { return extent == 1 || extent == kFreeExtent; }

Shape image_tensor_shape(const TensorSignature& tensor, Layout layout, const Dim& channels, const FrameExtent& extent) {
  const Extents declared = declared_extents(tensor);
  Shape shape = layout == Layout::Nchw ? Shape{channels, extent[0], extent[1]} : Shape{extent[0], extent[1], channels};
  if (declared.size() == 5) {
    shape[0] = declared[2];
    shape.insert(shape.begin(), floor_div(channels, declared[2]));
  }
  if (declared.size() > 3) shape.insert(shape.begin(), 1);
  return shape;
}

}  // namespace

Extents declared_extents(const TensorSignature& tensor) {
  Extents extents(tensor.shape ? tensor.shape->size() : 4, kFreeExtent);
  for (size_t axis = 0; tensor.shape && axis < extents.size(); ++axis) {
    extents[axis] = (*tensor.shape)[axis].extent.value_or(kFreeExtent);
  }
  return extents;
}

Extents known_extents(const Shape& shape) {
  Extents extents;
  for (const Dim& dim : shape) extents.push_back(dim.constant().value_or(kFreeExtent));
  return extents;
}

bool can_hold_image(const Extents& extents, Layout layout) {
  if (extents.size() == 5) return layout == Layout::Nchw && is_one_or_open(extents[0]) && extents[2] > 0;
  return extents.size() == 3 || (extents.size() == 4 && is_one_or_open(extents[0]));
}

int64_t image_channels(const Extents& extents, Layout layout) {
  if (extents.size() == 5) return extents[1] == kFreeExtent ? kFreeExtent : extents[1] * extents[2];
  return extents[extents.size() - (layout == Layout::Nchw ? 3 : 1)];
}

std::array<int64_t, 2> image_extent(const Extents& extents, Layout layout) {
  const size_t height_axis = extents.size() - (layout == Layout::Nchw ? 2 : 3);
  return {extents[height_axis], extents[height_axis + 1]};
}

Value arrange_as(Value image, const TensorSignature& tensor, Layout layout) {
  const Shape shape = image_tensor_shape(tensor, layout, image.dim(1), {image.dim(2), image.dim(3)});
  const Value ordered = layout == Layout::Nchw ? image : transpose(image, {0, 2, 3, 1});
  return shape.size() == 4 ? ordered : reshape(ordered, shape);
}

Value arrange_as_image(Value tensor, Layout layout) {
  if (tensor.rank() == 5) return reshape(tensor, {1, tensor.dim(1) * tensor.dim(2), tensor.dim(3), tensor.dim(4)});
  const Value batch = with_rank(tensor, 4);
  return layout == Layout::Nchw ? batch : transpose(batch, {0, 3, 1, 2});
}

int64_t channel_count(const InputBinding& binding) {
  int64_t count = 0;
  for (const ImageSource& source : binding.sources) count += std::ssize(source.encoding.channels);
  return count;
}

Type element_type(const TensorSignature& tensor) {
  const std::optional<Type> type = onnx::ir_type(tensor.element_type);
  if (!type) {
    fail(ErrorCode::Unsupported, "tensor '{}' holds {}, and only numbers can go in or out", tensor.name,
         onnx::to_string(tensor.element_type));
  }
  return *type;
}

size_t output_index(const Model& model, const std::string& tensor) {
  return static_cast<size_t>(std::ranges::find(model.outputs, tensor, &TensorSignature::name) - model.outputs.begin());
}

Shape port_shape(GraphBuilder& builder, const InputBinding& binding) {
  Shape shape;
  for (const int64_t extent : binding.shape) {
    shape.push_back(extent == kFreeExtent ? builder.symbol(fmt::format("{}[{}]", binding.port, shape.size())) : extent);
  }
  return shape;
}

std::vector<Value> add_network(GraphBuilder& builder, const Model& model, std::span<const Value> inputs,
                               std::span<const OutputBinding> outputs) {
  const std::vector<Value> all = append_network(builder, model, inputs);
  std::vector<Value> results;
  for (const OutputBinding& output : outputs) results.push_back(all[output_index(model, output.tensor)]);
  return results;
}

std::vector<Value> add_network_inputs(GraphBuilder& builder, const Model& model, std::span<const InputBinding> inputs) {
  const FrameExtent frame{builder.symbol("height"), builder.symbol("width")};
  std::vector<Value> tensors;
  for (const InputBinding& binding : inputs) {
    const TensorSignature& tensor = model.inputs[tensors.size()];
    if (binding.kind != PortKind::Image) {
      const Type type = binding.kind == PortKind::Buffer ? element_type(tensor) : Type::Float;
      const Value port = builder.input(tensor.name, binding.kind, port_shape(builder, binding), type);
      tensors.push_back(convert(port, element_type(tensor)));
      continue;
    }
    const FrameExtent extent{binding.zoom(frame[0]), binding.zoom(frame[1])};
    const Shape shape = image_tensor_shape(tensor, binding.layout, channel_count(binding), extent);
    tensors.push_back(builder.input(tensor.name, PortKind::Buffer, shape, element_type(tensor)));
  }
  return tensors;
}

}  // namespace tensorpass
