// Matches bindings to ports by name or position.
#include "api/bindings.h"

#include <algorithm>
#include <cmath>

#include "api/boundary.h"
#include "base/limits.h"
#include "base/spelling.h"
#include "gpu/vulkan/formats.h"

namespace tensorpass {
namespace {

static_assert(kMaxPortRank == TP_MAX_RANK);

struct Side {
  const char* noun;  // "input" or "output"
  const std::vector<PortInfo>& ports;
};

size_t find_port(const Side& side, const char* name, size_t position) {
  if (name == nullptr) {
    if (position < side.ports.size()) return position;
    fail(ErrorCode::InvalidArgument, "there are more {} bindings than the pass's {}", side.noun, side.ports.size());
  }
  const auto found = std::ranges::find(side.ports, std::string_view(name), &PortInfo::name);
  if (found != side.ports.end()) return static_cast<size_t>(found - side.ports.begin());
  std::vector<std::string_view> names;
  for (const PortInfo& port : side.ports) names.emplace_back(port.name);
  fail(ErrorCode::InvalidArgument, "the pass has no {} '{}'{}", side.noun, name, suggest(name, names));
}

PortBinding image_of(VkExtent2D extent) {
  if (std::max(extent.width, extent.height) > limits::kImageSide) {
    fail(ErrorCode::InvalidInput, "an image of {}x{} is past the limit of {} a side", extent.width, extent.height,
         limits::kImageSide);
  }
  return {.bound = true, .extents = {1, 4, extent.height, extent.width}, .rank = 4};
}

PortBinding convert(const tp_binding& given, PortKind kind) {
  PortBinding port{.bound = true};
  if (kind == PortKind::Image) {
    port = image_of(given.extent);
    port.image = {given.view, given.layout == VK_IMAGE_LAYOUT_UNDEFINED ? VK_IMAGE_LAYOUT_GENERAL : given.layout,
                  given.format, given.image};
    port.state = {.origin_x = given.offset.x, .origin_y = given.offset.y, .encode_srgb = given.encode_srgb != VK_FALSE};
  } else if (kind == PortKind::Buffer) {
    std::ranges::copy(extents_of(given.shape), port.extents.begin());
    port.rank = given.shape.rank;
    port.state.address = given.address;
  } else if (given.values != nullptr) {
    port.state.values = {given.values, given.value_count};
  }
  port.host_data = given.host_data;
  return port;
}

void sort_bindings(const Side& side, const tp_binding* given, uint32_t count, std::span<PortBinding> sorted) {
  std::ranges::fill(sorted, PortBinding());
  for (size_t position = 0; position < count; ++position) {
    const tp_binding& binding = read_sized(given, "a binding", position);
    const size_t index = find_port(side, binding.name, position);
    if (sorted[index].bound)
      fail(ErrorCode::InvalidArgument, "{} '{}' is bound twice", side.noun, side.ports[index].name);
    sorted[index] = convert(binding, side.ports[index].kind);
  }
}

// Null if nothing is wrong.
const char* fault_in(const PortBinding& port, PortKind kind, bool is_output, Residence residence) {
  if (!port.bound) return "has no binding";
  if (std::ranges::count(port.shape(), 0) != 0) return nullptr;
  const PortState& state = port.state;
  if (residence != Residence::Device) {
    if (port.host_data == nullptr) return "has no host_data";
    const bool plain = state.origin_x == 0 && state.origin_y == 0 && !state.encode_srgb;
    return plain ? nullptr : "is in host memory, so it can have no offset and no encode_srgb";
  }
  if (kind == PortKind::Buffer)
    return state.address == 0 || state.address % 4 != 0 ? "needs an address that is a multiple of 4" : nullptr;
  if (port.image.view == VK_NULL_HANDLE) return "has no view";
  if (state.origin_x < 0 || state.origin_y < 0) return "has a negative offset";
  return is_output && port.image.layout != VK_IMAGE_LAYOUT_GENERAL ? "must be in VK_IMAGE_LAYOUT_GENERAL" : nullptr;
}

void complete(const Side& side, bool is_output, Residence residence, std::span<PortBinding> sorted) {
  for (size_t index = 0; index < sorted.size(); ++index) {
    const PortInfo& info = side.ports[index];
    PortBinding& port = sorted[index];
    if (info.kind != PortKind::Parameter) {
      const char* fault = fault_in(port, info.kind, is_output, residence);
      if (fault != nullptr) fail(ErrorCode::InvalidArgument, "{} '{}' {}", side.noun, info.name, fault);
      continue;
    }
    if (!port.bound) port.state.values = info.values;
    if (std::cmp_not_equal(port.state.values.size(), info.channels)) {
      fail(ErrorCode::InvalidInput, "parameter '{}' takes {} values, and was given {}", info.name, info.channels,
           port.state.values.size());
    }
  }
}

Texels usable_texels(const Side& side, size_t index, VkFormat format) {
  const std::optional<Texels> texels = texels_of(format);
  if (texels) return *texels;
  fail(ErrorCode::InvalidArgument,
       "{} '{}' has the format {}, which has 64-bit channels or needs a Y'CbCr sampler\n"
       "  convert the image, or bind a view of one plane",
       side.noun, side.ports[index].name, static_cast<int>(format));
}

void check_formats(const Side& side, bool is_output, const PortTexels& declared, std::span<const PortBinding> sorted) {
  constexpr std::array kKinds{"floats", "unsigned integers", "signed integers"};
  for (size_t index = 0; index < sorted.size(); ++index) {
    const VkFormat format = sorted[index].image.format;
    const Texels expected = declared.of(side.ports[index].name, is_output);
    if (format == VK_FORMAT_UNDEFINED || can_bind(format, expected)) continue;
    fail(ErrorCode::InvalidArgument,
         "{} '{}' has the format {}, which holds {}, and the pass was compiled for {}\n"
         "  declare the format in tp_pass_desc.port_formats",
         side.noun, side.ports[index].name, static_cast<int>(format),
         kKinds[static_cast<size_t>(usable_texels(side, index, format))], kKinds[static_cast<size_t>(expected)]);
  }
}

// An image whose size follows another's, as by a zoom, takes the size that it must have.
void follow_frame(const Graph& graph, std::span<const size_t> unlisted, std::span<PortBinding> inputs) {
  std::vector<std::span<const int64_t>> shapes(inputs.size());
  std::ranges::transform(inputs, shapes.begin(), &PortBinding::shape);
  std::vector<int64_t> symbols(graph.symbols.size());
  find_symbols(graph, shapes, symbols);
  for (const size_t index : unlisted) {
    const Shape& shape = graph[graph.inputs[index].value].shape;
    for (const size_t axis : {2, 3}) {
      const Dim::Kind kind = shape[axis].form().kind;
      if (kind != Dim::Kind::Symbol && kind != Dim::Kind::Constant)
        inputs[index].extents[axis] = shape[axis].evaluate(symbols);
    }
  }
}

}  // namespace

PortTexels read_port_formats(const PassModel& model, const tp_pass_desc& desc) {
  PortTexels texels;
  for (size_t position = 0; position < desc.port_format_count; ++position) {
    const tp_port_format& given = read_sized(desc.port_formats, "desc.port_formats", position);
    const bool is_output = given.direction != TP_INPUT;
    const Side side{is_output ? "output" : "input", is_output ? model.outputs() : model.inputs()};
    const size_t index = find_port(side, given.name, 0);
    (is_output ? texels.outputs : texels.inputs)[side.ports[index].name] = usable_texels(side, index, given.format);
  }
  return texels;
}

std::optional<bool> wants_fp32(tp_precision precision) {
  if (precision == TP_PRECISION_DEFAULT) return std::nullopt;
  if (precision != TP_PRECISION_FP16 && precision != TP_PRECISION_FP32) {
    fail(ErrorCode::InvalidArgument, "{} is not a tp_precision", static_cast<int>(precision));
  }
  return precision == TP_PRECISION_FP32;
}

std::span<const int64_t> extents_of(const tp_shape& shape) {
  if (shape.rank > TP_MAX_RANK)
    fail(ErrorCode::InvalidArgument, "a shape has {} axes, and the limit is {}", shape.rank, +TP_MAX_RANK);
  const std::span<const int64_t> extents(shape.extents, shape.rank);
  double count = 1;
  for (const int64_t extent : extents) {
    if (extent < 0) fail(ErrorCode::InvalidArgument, "a shape has the extent {}", extent);
    count *= static_cast<double>(std::max<int64_t>(extent, 1));
  }
  if (count > 0x1p44) fail(ErrorCode::InvalidInput, "a shape has {:.3g} elements, and the limit is 2^44", count);
  return extents;
}

std::vector<PortBinding> read_sizes(const PassModel& model, const tp_sizes* sizes) {
  const tp_sizes& given = read_sized(sizes, "sizes");
  std::vector<PortBinding> inputs(model.inputs().size());
  sort_bindings({"input", model.inputs()}, given.inputs, given.input_count, inputs);
  std::vector<size_t> unlisted;
  for (size_t index = 0; index < inputs.size(); ++index) {
    if (inputs[index].bound || model.inputs()[index].kind != PortKind::Image) continue;
    // With other sizes listed, a zero extent is more likely an omission than an empty image.
    if (given.input_count != 0 && given.extent.width == 0) continue;
    inputs[index] = image_of(given.extent);
    unlisted.push_back(index);
  }
  if (model.has_zoom()) follow_frame(model.signature(), unlisted, inputs);
  return inputs;
}

FrameBindings read_frame(Build& build, const tp_frame* frame, Residence residence) {
  const tp_frame& given = read_sized(frame, "frame");
  if (!std::isfinite(given.jitter[0] + given.jitter[1]))
    fail(ErrorCode::InvalidArgument, "`frame.jitter` is not finite");
  const Side inputs{"input", build.model->inputs()};
  const Side outputs{"output", build.model->outputs()};
  FrameScratch& scratch = build.frame;
  sort_bindings(inputs, given.inputs, given.input_count, scratch.inputs);
  sort_bindings(outputs, given.outputs, given.output_count, scratch.outputs);
  for (size_t index = 0; index < scratch.inputs.size(); ++index) {
    PortBinding& port = scratch.inputs[index];
    if (!port.bound && takes_jitter(inputs.ports[index])) port = {.bound = true, .state = {.values = given.jitter}};
  }
  complete(inputs, false, residence, scratch.inputs);
  if (residence != Residence::HostWithoutOutputs) complete(outputs, true, residence, scratch.outputs);
  if (const Backend* backend = build.selection.backend.get()) {
    check_formats(inputs, false, backend->texels(), scratch.inputs);
    check_formats(outputs, true, backend->texels(), scratch.outputs);
  }
  return {scratch.inputs, scratch.outputs, given.reset != VK_FALSE, {given.jitter[0], given.jitter[1]}};
}

}  // namespace tensorpass
