// Binds tp::Model and kit::Runner.
#include "python/native/passes.h"

#include <nanobind/stl/array.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <optional>

#include "base/error.h"
#include "python/native/bridge.h"
#include "python/native/device.h"
#include "python/native/values.h"

namespace python {
namespace {

using RawShapes = std::map<std::string, std::vector<int64_t>>;

std::vector<tp::RawTensor> raw_tensors(const RawShapes& inputs, const std::vector<std::string>& outputs) {
  std::vector<tp::RawTensor> tensors;
  for (const auto& [name, extents] : inputs) {
    if (extents.size() > TP_MAX_RANK) {
      tensorpass::fail(tensorpass::ErrorCode::InvalidInput, "input '{}' has {} axes, and the limit is {}", name,
                       extents.size(), +TP_MAX_RANK);
    }
    tensors.push_back({.direction = TP_INPUT, .name = name.c_str(), .shape = {static_cast<uint32_t>(extents.size())}});
    std::ranges::copy(extents, tensors.back().shape.extents);
  }
  for (const std::string& name : outputs) tensors.push_back({.direction = TP_OUTPUT, .name = name.c_str()});
  return tensors;
}

void load_model(Held<tp::Model>* self, const nb::bytes& path, const std::optional<nb::bytes>& data,
                const RawShapes& raw_inputs, const std::vector<std::string>& raw_outputs) {
  const std::vector<tp::RawTensor> raw = raw_tensors(raw_inputs, raw_outputs);
  const tp::ModelDesc desc{.path = path.c_str(),
                           .data = data ? data->data() : nullptr,
                           .data_bytes = data ? data->size() : 0,
                           .raw_tensors = raw.data(),
                           .raw_tensor_count = static_cast<uint32_t>(raw.size())};
  const nb::gil_scoped_release released;
  new (self) Held<tp::Model>(std::in_place, kit::take(tp::Model::load(desc)));
}

nb::list list_ports(const Held<tp::Model>& model, bool outputs) {
  nb::list ports;
  for (const tp::Port& port : kit::take(model->ports(outputs ? TP_OUTPUT : TP_INPUT))) {
    const float* values = port.default_values;
    ports.append(nb::make_tuple(
        to_text(port.name), to_text(port.tensor), static_cast<int>(port.kind), static_cast<int>(port.element_type),
        std::vector(port.shape.extents, port.shape.extents + port.shape.rank), static_cast<int>(port.content),
        port.channel_count, std::vector<float>(values, values != nullptr ? values + port.channel_count : values)));
  }
  return ports;
}

void pack_model(const Held<tp::Model>& model, const nb::bytes& path) {
  const tp::PackageDesc desc{.path = path.c_str(), .architectures = "none"};
  const nb::gil_scoped_release released;
  kit::check(kit::take(tp::Context::create({.cache_directory = ""})).write_package(*model, desc));
}

std::string check_model(const Held<Device>& device, const Held<tp::Model>& model, const PassOptions& options,
                        const nb::list& frames, float tolerance) {
  std::vector<std::vector<kit::HostValue>> values;
  for (const nb::handle frame : frames) values.push_back(to_values(nb::cast<nb::list>(frame)));
  const nb::gil_scoped_release released;
  const PassSetup setup(options);
  const tp::PassDesc desc = setup.desc();
  return kit::check_model(device->host(), *model, values, {.pass = &desc, .tolerance = tolerance});
}

class Runner {
 public:
  Runner(const Held<Device>& device, const Held<tp::Model>& model, PassOptions options)
      : device_(device), model_(model), setup_(std::move(options)), runner_(device_->host(), *model_, setup_.desc()) {}

  std::string backend() { return runner_.pass().info().backend; }

  nb::list run(const nb::list& inputs, const kit::Moment& moment, nb::handle functions) {
    const std::vector<kit::HostValue> values = to_values(inputs);
    std::vector<kit::HostValue> outputs;
    without_gil(functions, [&] { outputs = runner_.run(values, moment); });
    report_watch();
    nb::list arrays;
    for (kit::HostValue& output : outputs) arrays.append(to_array(std::move(output)));
    return arrays;
  }

  void run_bridged(const nb::list& inputs, const kit::Moment& moment, nb::handle functions,
                   const std::string& backend) {
    const std::vector<kit::HostValue> values = to_values(inputs);
    without_gil(functions, [&] {
      if (!bridge_) bridge_.emplace(device_->vulkan(), backend);
      runner_.run_on_device(values, moment, std::bind_front(&Bridge::fill, &*bridge_),
                            std::bind_front(&Bridge::take, &*bridge_));
    });
    report_watch();
  }

  nb::tuple time(const nb::list& inputs, int frames, nb::handle functions) {
    const std::vector<kit::HostValue> values = to_values(inputs);
    kit::Timings timings;
    without_gil(functions, [&] { timings = runner_.time(values, {frames, frames / 10 + 1}); });
    return nb::make_tuple(timings.frame, timings.record);
  }

 private:
  void report_watch() { device_->report_watch(runner_.pass(), setup_.options().name); }

  Held<Device> device_;
  Held<tp::Model> model_;
  PassSetup setup_;
  kit::Runner runner_;
  std::optional<Bridge> bridge_;
};

void bind_runner(nb::module_& module) {
  using Jitter = std::array<float, 2>;
  nb::class_<Held<Runner>>(module, "Runner")
      .def(
          "__init__",
          [](Held<Runner>* self, const Held<Device>& device, const Held<tp::Model>& model, const PassOptions& options) {
            new (self) Held<Runner>(std::in_place, device, model, options);
          },
          nb::call_guard<nb::gil_scoped_release>())
      .def_prop_ro("backend", [](const Held<Runner>& self) { return self->backend(); })
      .def("run", [](const Held<Runner>& self, const nb::list& inputs, bool reset, Jitter jitter,
                     nb::handle functions) { return self->run(inputs, {reset, jitter}, functions); })
      .def("run_bridged",
           [](const Held<Runner>& self, const nb::list& inputs, bool reset, Jitter jitter, nb::handle functions,
              const std::string& backend) { self->run_bridged(inputs, {reset, jitter}, functions, backend); })
      .def("time", [](const Held<Runner>& self, const nb::list& inputs, int frames, nb::handle functions) {
        return self->time(inputs, frames, functions);
      });
}

}  // namespace

tp::PassDesc PassSetup::desc() const {
  return {.flags = options_.tune ? uint32_t{TP_PASS_TUNE} : 0,
          .backends = options_.backends.c_str(),
          .precision = options_.precision,
          .callbacks = &callback_,
          .callback_count = options_.is_live ? 1U : 0U};
}

void bind_passes(nb::module_& module) {
  nb::class_<PassOptions>(module, "PassOptions")
      .def("__init__", [](PassOptions* self, std::string name, std::string backends, int precision, bool tune,
                          bool live) {
        new (self) PassOptions{std::move(name), std::move(backends), static_cast<tp_precision>(precision), tune, live};
      });
  nb::class_<Held<tp::Model>>(module, "Model")
      .def("__init__", load_model, nb::arg("path"), nb::arg("data").none(), nb::arg("raw_inputs"),
           nb::arg("raw_outputs"))
      .def("ports", list_ports)
      .def("pack", pack_model)
      .def("pass_file",
           [](const Held<tp::Model>& model) { return to_text(kit::take(model->format_pass_file("pass.toml"))); })
      .def(
          "inspect",
          [](const Held<tp::Model>& model, uint32_t width, uint32_t height) {
            return kit::take(model->inspect({.extent = {width, height}}));
          },
          nb::call_guard<nb::gil_scoped_release>());
  module.def("check", check_model);
  bind_runner(module);
}

}  // namespace python
