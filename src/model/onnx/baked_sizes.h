// Adapts the sizes that an exporter baked into a network, so that it runs at another size.
#pragma once

#include <map>
#include <vector>

#include "model/onnx/call.h"

namespace tensorpass::onnx {

// New integers for one input of one node.
struct Override {
  const NodeProto* node = nullptr;
  size_t input = 0;
  std::vector<Dim> values;
};

// Watches the network being lowered three times. At the size that it declares, this learns what each constant meant.
// At an open size, it works out what replaces the constants that stood for extents; what could mean several things is
// not guessed, and the node then requires the exported size. At the size that is wanted, it only replaces them.
class BakedSizes {
 public:
  void begin_adapting() { phase_ = Phase::Adapting; }
  // `symbols` are the open size's, in terms of the wanted one's.
  void begin_replacing(std::span<const Dim> symbols);
  // Round the lowering of each node of the main graph.
  void before(const NodeProto& node, Call& call);
  void after(const NodeProto& node, const Call& call);
  // Tells of a tensor that has the first shape at the exported size and the second now.
  void note_shapes(const Shape& exported, const Shape& actual);

  const std::vector<Override>& overrides() const { return overrides_; }

  // The extents of two neighbouring axes, such as an image's height and width.
  struct Plane {
    std::array<Dim, 2> exported, actual;
  };

  // A node, at the exported size.
  struct Record {
    Shape input, output;
    std::optional<std::vector<Dim>> sizes;  // the input that may hold baked sizes
  };

 private:
  enum class Phase : uint8_t { Learning, Adapting, Replacing };

  void adapt(const NodeProto& node, const Call& call);

  Phase phase_ = Phase::Learning;
  std::map<const NodeProto*, Record> records_;
  std::vector<Plane> planes_;
  std::vector<Override> overrides_;
};

// The model's bytes without the shapes that it declares for its outputs and inner tensors, which may be wrong. For
// input shapes that the model does not declare, its inputs lose theirs too and its baked sizes are adapted.
std::string bytes_for_shapes(const Model& model, std::span<const std::vector<int64_t>> input_shapes = {});
// Whether the model declares these shapes, or leaves them open.
bool declares_shapes(const Model& model, std::span<const std::vector<int64_t>> input_shapes);

// What append_network replaces at these shapes.
std::vector<Override> find_overrides(const Model& model, std::span<const std::vector<int64_t>> input_shapes);

}  // namespace tensorpass::onnx
