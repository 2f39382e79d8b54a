// Bindings: how a pass's images, buffers and parameters meet its network's tensors, and their lowering to the IR.
//
// Host images hold what a shader samples: colour as linear light, a normal as -1..1, other data as it is. A binding
// says what the tensor holds instead.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "model/graph.h"

namespace tensorpass {

struct Model;

inline constexpr int64_t kFreeExtent = -1;
inline constexpr int64_t kMaxParameterValues = 8;

// What an image means. It sets a binding's defaults, and tells a host how a file of integers holds the image: Color is
// sRGB-encoded, Normal is n / 2 + 1 / 2, and Data is stored as it is.
enum class Content : uint8_t { Color, Normal, Data };
enum class Layout : uint8_t { Nchw, Nhwc };
enum class Transfer : uint8_t { Linear, Srgb, Log, Reinhard, Pu, Pq };
enum class DepthRange : uint8_t { Standard, Reversed };
enum class MotionUnit : uint8_t { Pixels, Uv, Ndc };

// From an image's values to a tensor's: transfer(value * exposure), then the channels, then * scale + offset.
// An output undoes these steps.
struct Encoding {
  Content content = Content::Color;
  std::string channels = "rgb";  // a letter of "rgba" for each tensor channel, or "y" for luma alone
  Transfer transfer = Transfer::Srgb;
  std::vector<float> scale{1}, offset{0};  // one value, or one for each channel

  bool operator==(const Encoding&) const = default;
};

// Turns a depth buffer's values into distances of at most `limit`.
struct DepthLinearization {
  DepthRange range = DepthRange::Standard;
  float near_plane = 0;
  std::optional<float> far_plane;  // at infinity if there is none
  float limit = 0;
};

struct MotionUnits {
  MotionUnit image = MotionUnit::Pixels, tensor = MotionUnit::Pixels;
};

// One image's share of an input tensor's channels.
struct ImageSource {
  std::string image;
  Encoding encoding;
  std::optional<float> exposure = 1.0F;  // automatic if there is none
  std::optional<DepthLinearization> depth;
  std::optional<MotionUnits> motion;
  bool resample = false;  // the image has an extent of its own, and is resampled to the frame's
};

struct InputBinding {
  std::string tensor;
  PortKind kind = PortKind::Buffer;

  // Image.
  Layout layout = Layout::Nchw;
  std::vector<ImageSource> sources;  // in channel order
  int zoom = 1;                      // the tensor's extent over the frame's

  // Buffer and Parameter.
  std::string port;
  std::vector<int64_t> shape;  // kFreeExtent where each frame says
  std::vector<float> values;   // a Parameter's until the host sets it; empty if the host must
};

struct OutputBinding {
  std::string tensor;
  std::string port;
  PortKind kind = PortKind::Buffer;

  // Image.
  Layout layout = Layout::Nchw;
  Encoding encoding;
  std::string source;  // the input image whose exposure is undone and whose chroma and alpha are carried, if any
  bool alpha = true;   // if false, alpha is 1
  bool clamp = false;  // to 0..1, before the transfer curve is undone
};

// How the frame is fitted to the network. What is not set is found from the network.
struct Framing {
  std::optional<int64_t> multiple;  // of the network's height and width
  int64_t border = 0;  // pixels added on each side and cropped again; never fewer than the network itself crops
  PadMode padding = PadMode::Edge;
  std::optional<std::array<int64_t, 2>> size;  // the height and width at which the network runs, by resampling
};

// One input binding for each of the network's inputs, in its order, and one for each output that the pass gives.
struct Bindings {
  std::vector<InputBinding> inputs;
  std::vector<OutputBinding> outputs;
  Framing framing;
};

// What a host needs to know of a port.
struct PortInfo {
  std::string name;
  std::string tensor;  // the first that it feeds, or the one that it comes from
  PortKind kind = PortKind::Buffer;
  Content content = Content::Data;  // Image
  int channels = 0;                 // Image: how many of R, G, B and A mean something. Parameter: how many values
  std::vector<float> values;        // Parameter: the default, if there is one
};

// In the order of the lowered graphs' ports. An image that feeds several tensors is one port.
std::vector<PortInfo> input_ports(const Bindings& bindings);
std::vector<PortInfo> output_ports(const Bindings& bindings);

// The whole pass as one graph, before the rewrites. Each symbol is by itself an extent of some input port, and every
// other extent of an input port is a constant or a multiple of a symbol. Fails with Unsupported if the importer does.
Graph lower_pass(const Model& model, const Bindings& bindings);

// The bindings alone, for a back end that runs the network by other means. The two graphs have the same symbols.
struct SurroundingGraphs {
  Graph before;  // from the pass's inputs to one Buffer for each of Bindings::inputs, named as the tensor
  Graph after;   // from the pass's inputs, then one Buffer for each of Bindings::outputs, to the pass's outputs
};

using Extents = std::vector<int64_t>;

// Runs the network on zeros, given a shape for each of Bindings::inputs. Returns a shape for each of Bindings::outputs,
// or nothing if the network refuses those shapes.
using ShapeProbe = std::function<std::optional<std::vector<Extents>>(std::span<const Extents> input_shapes)>;

// `probe` is called only if the importer does not know the network's operators.
SurroundingGraphs lower_around_network(const Model& model, const Bindings& bindings, const ShapeProbe& probe);

// Finds a frame's symbols from the shapes of its inputs: {1, 4, height, width} for an image, and anything for a
// Parameter. Fails with InvalidInput if the shapes disagree with each other or with the graph's requirements; allocates
// only then. Serves lower_pass's graph, rewritten or not, and SurroundingGraphs::before.
void solve_symbols(const Graph& graph, std::span<const std::span<const int64_t>> input_shapes,
                   std::span<int64_t> symbols);

}  // namespace tensorpass
