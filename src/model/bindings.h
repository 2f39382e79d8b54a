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

// What a warp does with the change in jitter since the last frame.
enum class JitterUse : uint8_t { Ignore, Add, Remove };

// Moves history along motion vectors. By default one points from a pixel to where it was, with x right and y down.
struct Warp {
  std::string image;
  MotionUnit units = MotionUnit::Pixels;
  bool forward = false, flip_y = false;
  JitterUse jitter = JitterUse::Ignore;
  bool cubic = false;
  bool zero_outside = false;  // otherwise the edge is repeated

  bool operator==(const Warp&) const = default;
};

// Features and History are tensors of any number of channels, which only the length of Encoding::channels gives.
enum class Origin : uint8_t {
  Image,
  Features,  // from an earlier stage, cropped to the frame
  History,   // one of this network's outputs, from the last frame
};

// One picture's share of an input tensor's channels.
struct ImageSource {
  std::string image;  // or the name of the features, or of the output tensor
  Encoding encoding;
  std::optional<float> exposure = 1.0F;  // automatic if there is none
  std::optional<DepthLinearization> depth;
  std::optional<MotionUnits> motion;
  bool resample = false;  // the image has an extent of its own, and is resampled to the frame's

  Origin origin = Origin::Image;
  int age = 0;            // "color@-2" has an age of 2: it is the image "color" as it was two frames ago
  bool feedback = false;  // that image is made by this stage or a later one
  std::optional<Warp> warp;

  // Without its age.
  std::string current_name() const { return age == 0 ? image : image.substr(0, image.rfind('@')); }
  // Also without the "@+N" of a future frame, which the host binds under that whole name.
  std::string present_name() const {
    const size_t mark = image.rfind("@+");
    const bool is_future =
        mark != std::string::npos && image.find_first_not_of("0123456789", mark + 2) == std::string::npos;
    return is_future ? image.substr(0, mark) : current_name();
  }
};

// A tensor's extent over the frame's. One of the two is 1.
struct Zoom {
  int up = 1, down = 1;

  Dim operator()(const Dim& extent) const { return ceil_div(extent * up, down); }
  bool operator==(const Zoom&) const = default;
};

// For a slider. It is not enforced.
struct ValueRange {
  float least = 0, most = 0;
};

struct InputBinding {
  std::string tensor;
  PortKind kind = PortKind::Buffer;

  // Image.
  Layout layout = Layout::Nchw;
  std::vector<ImageSource> sources;  // in channel order
  Zoom zoom;

  // Buffer and Parameter.
  std::string port;
  std::vector<int64_t> shape;  // kFreeExtent where each frame says
  std::vector<float> values;   // a Parameter's until the host sets it; empty if the host must
  ValueRange range;            // a Parameter's
  std::string history;         // in place of a Buffer's port: the output tensor that it is given from the last frame
};

struct OutputBinding {
  std::string tensor;
  std::string port;  // empty if the tensor is wanted only as history
  PortKind kind = PortKind::Buffer;

  // Image.
  Layout layout = Layout::Nchw;
  Encoding encoding;
  std::string source;     // the input image whose exposure is undone and whose chroma and alpha are carried, if any
  bool alpha = true;      // if false, alpha is 1
  bool clamp = false;     // to 0..1, before the transfer curve is undone
  bool features = false;  // it is only cropped to the frame, and has no encoding

  bool exported = true;  // the host is given it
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
  Content content = Content::Data;   // Image
  int channels = 0;                  // Image: how many of R, G, B and A mean something. Parameter: how many values
  std::vector<float> values;         // Parameter: the default, if there is one
  ValueRange range;                  // Parameter
  std::optional<Transfer> transfer;  // Image: the curve that a network is given it in
  size_t stage = 0;                  // that has `tensor`
};

using Extents = std::vector<int64_t>;

// Runs the network on zeros, given a shape for each of Bindings::inputs. Returns a shape for each of Bindings::outputs,
// or nothing if the network refuses those shapes.
using ShapeProbe = std::function<std::optional<std::vector<Extents>>(std::span<const Extents> input_shapes)>;

// Finds a frame's symbols from the shapes of its inputs: {1, 4, height, width} for an image, and anything for a
// Parameter. Fails with InvalidInput if the shapes disagree with each other or with the graph's requirements; allocates
// only then. Serves lower_pass's graph, rewritten or not, given a shape for each of the host's ports.
void solve_symbols(const Graph& graph, std::span<const std::span<const int64_t>> input_shapes,
                   std::span<int64_t> symbols);
// The same, with no check of the shapes.
void find_symbols(const Graph& graph, std::span<const std::span<const int64_t>> input_shapes,
                  std::span<int64_t> symbols);

}  // namespace tensorpass
