// Names each argument by a port, and makes raw the tensors that are given as they are.
#include "apps/run_job.h"

#include <algorithm>
#include <utility>

#include "apps/run_outputs.h"
#include "apps/setup.h"
#include "kit/files/error.h"
#include "kit/files/file.h"

namespace app {
namespace {

using Ports = std::vector<tp::Port>;

constexpr const char* kRawInChains = "in a chain, a .npy file is an input of the first stage or an output of the last";

// Names every argument by a port or a sequence. Those with no name take the ports that are left, in order.
std::vector<NamedPath> name_arguments(const std::vector<std::string>& arguments, const Ports& ports,
                                      const char* direction) {
  std::vector<std::string> names;
  for (const tp::Port& port : ports) {
    for (const std::string& name : {sequence_name(port.name), std::string(port.name), std::string(port.tensor)}) {
      if (std::ranges::find(names, name) == names.end()) names.push_back(name);
    }
  }
  std::vector<NamedPath> paths;
  for (const std::string& argument : arguments) {
    NamedPath& given = paths.emplace_back(parse_named_path(argument, names));
    if (given.path.empty()) kit::refuse("an {}'s path is empty", direction);
    if (given.name.empty()) continue;
    const tp::Port& port = find_port(ports, given.name);
    if (given.name != port.name) given.name = sequence_name(port.name);
  }
  for (NamedPath& given : paths) {
    if (!given.name.empty()) continue;
    const auto is_free = [&](const tp::Port& port) {
      const auto takes_it = [&](const NamedPath& other) {
        return other.name == port.name || other.name == sequence_name(port.name);
      };
      return port.default_values == nullptr && std::ranges::none_of(paths, takes_it);
    };
    const auto port = std::ranges::find_if(ports, is_free);
    if (port == ports.end()) {
      kit::refuse("{}: the pass has no {} left for this\n  for many files, give their folder", given.path, direction);
    }
    given.name = sequence_name(port->name);
  }
  return paths;
}

tp::Shape to_shape(const std::vector<int64_t>& extents, const std::string& input) {
  if (extents.size() > TP_MAX_RANK)
    kit::refuse("input '{}' has {} axes, and the limit is {}", input, extents.size(), int{TP_MAX_RANK});
  tp::Shape shape{.rank = static_cast<uint32_t>(extents.size())};
  std::ranges::copy(extents, shape.extents);
  return shape;
}

}  // namespace

const tp::Port& find_port(const Ports& ports, const std::string& name) {
  auto port = std::ranges::find(ports, name, [](const tp::Port& each) { return std::string(each.name); });
  if (port == ports.end())
    port = std::ranges::find(ports, name, [](const tp::Port& each) { return sequence_name(each.name); });
  if (port == ports.end())
    port = std::ranges::find(ports, name, [](const tp::Port& each) { return std::string(each.tensor); });
  if (port == ports.end()) kit::refuse("the pass has no port '{}'\n  {}", name, kRawInChains);
  return *port;
}

bool follow_shapes(std::vector<RawArgument>& raw, std::span<const kit::HostValue> values) {
  bool has_changed = false;
  for (RawArgument& each : raw) {
    const auto value = std::ranges::find(values, each.port, &kit::HostValue::name);
    if (each.direction != TP_INPUT || value == values.end()) continue;
    has_changed |= std::exchange(each.shape, value->shape) != value->shape;
  }
  return has_changed;
}

tp::Model load_with_raw(const std::string& path, std::span<const RawArgument> raw) {
  std::vector<tp::RawTensor> tensors;
  for (const RawArgument& each : raw) {
    tensors.push_back(
        {.direction = each.direction, .name = each.name.c_str(), .shape = to_shape(each.shape, each.port)});
  }
  return load_model(path, tensors);
}

Job load_job(const std::string& path, const std::vector<std::string>& inputs, const std::vector<std::string>& outputs) {
  tp::Model bound = load_model(path);
  const Ports input_ports = kit::take(bound.ports(TP_INPUT));
  const Ports output_ports = kit::take(bound.ports(TP_OUTPUT));
  Job job{{}, name_arguments(inputs, input_ports, "input"), name_arguments(outputs, output_ports, "output")};

  std::vector<RawArgument>& raw = job.raw;
  const auto make_raw = [&](NamedPath& given, const Ports& ports, tp_direction direction,
                            const std::vector<int64_t>& shape) {
    const tp::Port& port = find_port(ports, given.name);
    // The library can say more of a port's name, but takes it for a tensor's if there is one.
    const bool by_tensor = direction == TP_OUTPUT || std::ranges::any_of(ports, [&](const tp::Port& other) {
                             return std::string_view(other.tensor) == port.name;
                           });
    raw.push_back({direction, by_tensor ? port.tensor : port.name, port.tensor, shape});
    given.name = port.tensor;
  };
  for (NamedPath& given : job.inputs) {
    if (const auto shape = tensor_shape(given.path)) make_raw(given, input_ports, TP_INPUT, *shape);
  }
  const bool only_tensors = raw.size() == job.inputs.size();
  std::vector<size_t> raw_images;  // among the outputs
  for (NamedPath& given : job.outputs) {
    const bool is_array = is_output_folder(given.path) ? only_tensors : kit::lowercase_extension(given.path) == ".npy";
    const tp::Port& port = find_port(output_ports, given.name);
    if (!is_array || port.kind != TP_PORT_IMAGE) continue;
    raw_images.push_back(static_cast<size_t>(&port - output_ports.data()));
    make_raw(given, output_ports, TP_OUTPUT, {});
  }
  job.model = raw.empty() ? std::move(bound) : load_with_raw(path, raw);
  // The last stage may have a tensor of the same name as the one that was meant.
  const Ports raw_ports = kit::take(job.model.ports(TP_OUTPUT));
  for (const size_t index : raw_images) {
    if (raw_ports[index].kind != TP_PORT_IMAGE) continue;
    kit::refuse("output '{}' cannot be a raw tensor\n  {}", output_ports[index].name, kRawInChains);
  }
  return job;
}

}  // namespace app
