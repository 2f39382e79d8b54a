// The intermediate representation: a few primitive operations over tensors with symbolic extents.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "model/dim.h"
#include "model/scalar.h"
#include "model/tensor.h"

namespace tensorpass {

struct Routine;

// Each node makes one value; this is the node's index in Graph::nodes.
using ValueId = int32_t;
// Along y, then x.
using Pair = std::array<int, 2>;

enum class Reduction : uint8_t { Sum, Product, Max, Min };
enum class PadMode : uint8_t { Constant, Edge, Reflect, Wrap };

// An operation holds only what its node's shape does not already say. Convolutions, Pool, Upsample and DepthToSpace
// take Float NCHW tensors with a constant channel count.
namespace op {

// The value of Graph::inputs[port].
struct Input {
  int port = 0;
};
struct Constant {
  std::shared_ptr<const Tensor> tensor;
};
// An Int of rank 0.
struct Extent {
  Dim value;
};
// An Int tensor in which each element is its own index along `axis`.
struct Iota {
  int axis = 0;
};
// Each input has the node's rank or rank 0, and is broadcast along the axes where its extent is the constant 1.
struct Elementwise {
  ScalarOp op = ScalarOp::Add;
  std::shared_ptr<const Routine> function;  // for ScalarOp::Function
};
// Inputs: x and Constant weights [out, in / groups, ky, kx]. A bias is an Add. Output (0, 0) has its first tap at
// -pads; x is zero outside.
struct Conv {
  Pair strides{1, 1}, dilations{1, 1}, pads{0, 0};
  int groups = 1;
};
// Inputs: x and Constant weights [in, out / groups, ky, kx]. Tap k of input i lands on output
// i * stride + k * dilation - pad.
struct ConvTranspose {
  Pair strides{1, 1}, dilations{1, 1}, pads{0, 0};
  int groups = 1;
};
// Sum or Max over windows that lie wholly inside the input; padding is a Pad, and an average is a Sum and a Multiply.
struct Pool {
  Reduction reduction = Reduction::Max;
  Pair window{2, 2}, strides{2, 2}, dilations{1, 1};
};
// out[y, x] = in[y / factors[0], x / factors[1]].
struct Upsample {
  Pair factors{2, 2};
};
// With phase = y % block * block + x % block, output channel c reads channel c * block^2 + phase (CRD, as PyTorch's
// PixelShuffle) or phase * channels + c (DCR).
struct DepthToSpace {
  int block = 2;
  bool crd = true;
};
// out[i] = in[i - before] on each axis. No amount is negative. Reflect and Wrap repeat as often as needed.
struct Pad {
  PadMode mode = PadMode::Constant;
  std::vector<Dim> before;
  float value = 0;
};
// out[i] = in[starts + i * steps] on each axis.
struct Slice {
  std::vector<Dim> starts;
  std::vector<int64_t> steps;
};
struct Concat {
  int axis = 1;
};
// Output axis i is input axis order[i].
struct Transpose {
  std::vector<int> order;
};
struct Reshape {};
// The input, broadcast as by Elementwise.
struct Broadcast {};
// Inputs: data, then one Int tensor per axis of data, each broadcast as by Elementwise.
// out[i] = data[index0[i], index1[i], ...], with each index clamped into its axis.
struct Gather {};
// The reduced axes, in rising order, stay with extent 1. An empty reduction gives the identity.
struct Reduce {
  Reduction reduction = Reduction::Sum;
  std::vector<int> axes;
};
// [..., m, k] x [..., k, n]. Both have the node's rank; the leading axes are broadcast as by Elementwise.
struct MatMul {};
// Runs a routine. Inputs: its tensors, then its parameters, each an Input or a Constant. Only Results read its value.
struct Call {
  std::shared_ptr<const Routine> routine;
  std::vector<Shape> shapes;  // of the routine's inputs and then its outputs, as it sees them
  std::array<Dim, 3> grid;
  Dim scratch_bytes;
};
// One output of the Call that is its input.
struct Result {
  int index = 0;
};

}  // namespace op

using Op = std::variant<op::Input, op::Constant, op::Extent, op::Iota, op::Elementwise, op::Conv, op::ConvTranspose,
                        op::Pool, op::Upsample, op::DepthToSpace, op::Pad, op::Slice, op::Concat, op::Transpose,
                        op::Reshape, op::Broadcast, op::Gather, op::Reduce, op::MatMul, op::Call, op::Result>;

struct Node {
  Op op;
  std::vector<ValueId> inputs;
  Type type = Type::Float;
  Shape shape;
  std::string name;   // of the model's node that this came from; never part of a kernel's source
  bool fp32 = false;  // the value is never stored as fp16, and a convolution multiplies in fp32

  template <typename T>
  const T* as() const {
    return std::get_if<T>(&op);
  }
};

enum class PortKind : uint8_t {
  Image,      // a host image, as Float [1, 4, height, width]
  Buffer,     // a dense tensor of 32-bit elements
  Parameter,  // a few Floats that the host gives by value each frame; inputs only
};

struct Port {
  std::string name;
  PortKind kind = PortKind::Buffer;
  ValueId value = 0;
  bool is_history = false;  // a Buffer that one frame writes for the next, and that the host never sees
};

// A condition on the symbols that the graph relies on: left == right, or left >= right.
struct Requirement {
  Dim left, right;
  bool at_least = false;
  std::string message;  // with {0} and {1} for the two values: "node 'up2/Concat' joins {0} rows to {1} rows"
};

// Nodes come after their inputs.
struct Graph {
  std::vector<Node> nodes;
  std::vector<Port> inputs, outputs;
  std::vector<std::string> symbols;
  std::vector<Requirement> requirements;

  const Node& operator[](ValueId value) const { return nodes[static_cast<size_t>(value)]; }
};

}  // namespace tensorpass
