// The C API's models.
#include <algorithm>

#include "api/bindings.h"
#include "api/boundary.h"
#include "base/file.h"
#include "base/spelling.h"
#include "pass/inspect.h"
#include "pass/packaging.h"

using namespace tensorpass;

namespace {

static_assert(static_cast<int>(PortKind::Buffer) == TP_PORT_BUFFER &&
              static_cast<int>(PortKind::Parameter) == TP_PORT_PARAMETER);
static_assert(static_cast<int>(Type::Int) == TP_ELEMENT_INT32 && static_cast<int>(Type::Bool) == TP_ELEMENT_BOOL32);

PassOverrides overrides_of(const tp_model_desc& desc) {
  PassOverrides overrides;
  if (desc.data != nullptr) overrides.contents = std::string_view(static_cast<const char*>(desc.data), desc.data_bytes);
  for (size_t index = 0; index < desc.raw_tensor_count; ++index) {
    const tp_raw_tensor& raw = read_sized(desc.raw_tensors, "desc.raw_tensors", index);
    const std::span<const int64_t> shape = extents_of(raw.shape);
    (raw.direction == TP_INPUT ? overrides.raw_inputs : overrides.raw_outputs)
        .push_back({std::string(text_or_empty(raw.name)), {shape.begin(), shape.end()}});
  }
  return overrides;
}

const std::vector<PortInfo>& ports_of(const PassModel& model, tp_direction direction) {
  return direction == TP_INPUT ? model.inputs() : model.outputs();
}

const PortInfo& port_of(const PassModel& model, tp_direction direction, uint32_t index) {
  const std::vector<PortInfo>& ports = ports_of(model, direction);
  if (index >= ports.size())
    fail(ErrorCode::InvalidArgument, "there is no port {}: the pass has {} on that side", index, ports.size());
  return ports[index];
}

tp_shape public_shape(const PortInfo& port, const std::vector<int64_t>& extents) {
  if (port.kind == PortKind::Image) return {3, {extents[2], extents[3], 4}};
  if (extents.size() > TP_MAX_RANK) {
    fail(ErrorCode::Unsupported, "port '{}' has {} axes, and the limit is {}", port.name, extents.size(), +TP_MAX_RANK);
  }
  tp_shape shape{.rank = static_cast<uint32_t>(extents.size())};
  std::ranges::copy(extents, shape.extents);
  return shape;
}

tp_content public_content(Content content) {
  if (content == Content::Color) return TP_CONTENT_COLOR;
  return content == Content::Normal ? TP_CONTENT_NORMAL : TP_CONTENT_DATA;
}

tp_dynamic_range public_range(const PortInfo& port) {
  if (port.content != Content::Color || port.transfer.value_or(Transfer::Linear) == Transfer::Linear)
    return TP_RANGE_ANY;
  return port.transfer == Transfer::Srgb ? TP_RANGE_LOW : TP_RANGE_HIGH;
}

}  // namespace

tp_error* tp_model_load(const tp_model_desc* desc, tp_model** model) {
  return guarded([&] {
    tp_model*& made = result(model, "model");
    const tp_model_desc& given = read_sized(desc, "desc");
    if (given.path == nullptr && given.data == nullptr)
      fail(ErrorCode::InvalidArgument, "`desc` has neither a path nor data");
    const PassOverrides overrides = overrides_of(given);
    const char* path = given.path != nullptr                      ? given.path
                       : Package::is_package(*overrides.contents) ? "package"
                                                                  : "model.onnx";
    made = new tp_model{std::make_shared<const PassModel>(read_pass(path, overrides))};
  });
}

void tp_model_destroy(tp_model* model) { delete model; }

tp_error* tp_model_get_info(const tp_model* model, tp_model_info* info) {
  return guarded([&] {
    const PassModel& pass = *required(model, "model").model;
    write_sized(info, {.has_history = pass.has_history(), .uses_jitter = pass.uses_jitter()}, "info");
  });
}

uint32_t tp_model_get_port_count(const tp_model* model, tp_direction direction) {
  return model != nullptr ? static_cast<uint32_t>(ports_of(*model->model, direction).size()) : 0;
}

tp_error* tp_model_get_port(const tp_model* model, tp_direction direction, uint32_t index, tp_port* port) {
  return guarded([&] {
    const PassModel& pass = *required(model, "model").model;
    const PortInfo& info = port_of(pass, direction, index);
    const Graph& graph = pass.signature();
    const Node& node = graph[(direction == TP_INPUT ? graph.inputs : graph.outputs)[index].value];
    write_sized(port,
                {.name = info.name.c_str(),
                 .tensor = info.tensor.c_str(),
                 .kind = static_cast<tp_port_kind>(info.kind),
                 .element_type = static_cast<tp_element_type>(node.type),
                 .shape = public_shape(info, fixed_extents(node.shape)),
                 .content = public_content(info.content),
                 .channel_count = static_cast<uint32_t>(info.channels),
                 .default_values = info.values.empty() ? nullptr : info.values.data(),
                 .min_value = info.range.least,
                 .max_value = info.range.most,
                 .dynamic_range = public_range(info)},
                "port");
  });
}

tp_error* tp_model_get_output_shape(const tp_model* model, const tp_sizes* sizes, uint32_t index, tp_shape* shape) {
  return guarded([&] {
    const PassModel& pass = *required(model, "model").model;
    const PortInfo& info = port_of(pass, TP_OUTPUT, index);
    FrameSizes frame(pass.signature(), pass.inputs().size());
    const bool empty = !frame.solve(read_sizes(pass, sizes));
    std::vector<int64_t> extents = frame.output_shape(index);
    if (empty) std::ranges::fill(extents, 0);
    required(shape, "shape") = public_shape(info, extents);
  });
}

tp_error* tp_model_get_tensor_count(const tp_model* model, uint32_t* count) {
  return guarded(
      [&] { required(count, "count") = static_cast<uint32_t>(required(model, "model").model->layers().size()); });
}

tp_error* tp_model_get_tensor(const tp_model* model, uint32_t index, tp_tensor_info* tensor) {
  return guarded([&] {
    const PassModel& pass = *required(model, "model").model;
    if (index >= pass.layers().size()) {
      fail(ErrorCode::InvalidArgument, "there is no tensor {}: the pass has {}", index, pass.layers().size());
    }
    const Node& node = pass.signature()[pass.layers()[index]];
    write_sized(tensor, {.name = node.name.c_str(), .shape = public_shape({node.name}, fixed_extents(node.shape))},
                "tensor");
  });
}

tp_error* tp_model_expose(const tp_model* model, const char* const* names, uint32_t name_count, tp_model** exposed) {
  return guarded([&] {
    tp_model*& made = result(exposed, "exposed");
    const PassModel& pass = *required(model, "model").model;
    std::vector<std::string_view> known;
    for (const ValueId layer : pass.layers()) known.emplace_back(pass.signature()[layer].name);
    PassDescription description = pass.description();
    for (size_t index = 0; index < name_count; ++index) {
      const std::string_view name = text_or_empty((&required(names, "names"))[index]);
      if (std::ranges::count(known, name) == 0) {
        fail(ErrorCode::InvalidInput, "{}: there is no tensor '{}'{}", description.path, name, suggest(name, known));
      }
      description.exposed.emplace_back(name);
    }
    made = new tp_model{std::make_shared<const PassModel>(std::move(description))};
  });
}

tp_error* tp_model_inspect(const tp_model* model, const tp_inspect_desc* desc, char** json) {
  return guarded([&] {
    char*& text = result(json, "json");
    const PassDescription& pass = required(model, "model").model->description();
    const tp_inspect_desc& given = read_sized(desc, "desc");
    InspectOptions options{.width = given.extent.width, .height = given.extent.height};
    if (given.backend != nullptr) options.backend = given.backend;
    PassDescription chosen = pass;
    chosen.fp32 = options.fp32 = wants_fp32(given.precision).value_or(pass.fp32);
    text = copy_string(inspect_pass(chosen, options));
  });
}

tp_error* tp_model_format_pass_file(const tp_model* model, const char* destination, char** text) {
  return guarded([&] {
    char*& made = result(text, "text");
    made = copy_string(
        write_pass_file(required(model, "model").model->description(), &required(destination, "destination")));
  });
}

tp_error* tp_context_write_package(tp_context* context, const tp_model* model, const tp_package_desc* desc) {
  return guarded([&] {
    const tp_package_desc& given = read_sized(desc, "desc");
    const std::string path = &required(given.path, "desc.path");
    const std::string_view listed = text_or_empty(given.architectures);
    write_file_atomically(
        path, make_package(*required(context, "context").platform, required(model, "model").model->description(),
                           listed.empty() ? "all" : listed, wants_fp32(given.precision)));
  });
}
