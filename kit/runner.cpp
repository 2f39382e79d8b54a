// Gives a pass's ports images and buffers that hold host values, and runs or times frames on them.
#include "kit/runner.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/median.h"
#include "base/stopwatch.h"

namespace kit {
namespace {

using tensorpass::ErrorCode;
using tensorpass::fail;
using tensorpass::median;
using tensorpass::Stopwatch;

size_t element_count(std::span<const int64_t> shape) {
  size_t count = 1;
  for (const int64_t extent : shape) count *= static_cast<size_t>(extent);
  return count;
}

bool holds_floats(const tp::Port& port) { return port.element_type == TP_ELEMENT_FLOAT32; }

std::span<const std::byte> bytes_of(const HostValue& value, const tp::Port& port) {
  return holds_floats(port) ? std::as_bytes(std::span(value.floats)) : std::as_bytes(std::span(value.ints));
}

void* data_of(HostValue& value, const tp::Port& port) {
  return holds_floats(port) ? static_cast<void*>(value.floats.data()) : value.ints.data();
}

const tp::Port& find_port(const std::vector<tp::Port>& ports, const std::string& name, size_t index) {
  if (name.empty() && index < ports.size()) return ports[index];
  std::string names;
  for (const tp::Port& port : ports) {
    if (port.name == name) return port;
    names += fmt::format(" '{}'", port.name);
  }
  fail(ErrorCode::InvalidInput, "the pass has no input '{}'\n  its inputs are{}",
       name.empty() ? fmt::format("#{}", index + 1) : name, names);
}

void check_shape(const HostValue& value, const tp::Port& port) {
  if (port.kind == TP_PORT_PARAMETER) return;
  if (port.kind == TP_PORT_IMAGE && (value.shape.size() != 3 || value.shape[2] != 4)) {
    fail(ErrorCode::InvalidInput, "input '{}' is an image, so its shape must be [height, width, 4]", port.name);
  }
  if (value.shape.size() > TP_MAX_RANK) {
    fail(ErrorCode::InvalidInput, "input '{}' has {} axes, and the limit is {}", port.name, value.shape.size(),
         +TP_MAX_RANK);
  }
}

void check_value(const HostValue& value, const tp::Port& port) {
  if (port.kind == TP_PORT_PARAMETER) return;
  check_shape(value, port);
  if (const size_t given = bytes_of(value, port).size() / 4; given != element_count(value.shape)) {
    fail(ErrorCode::InvalidInput, "input '{}' needs {} {} for its shape, and has {}", port.name,
         element_count(value.shape), holds_floats(port) ? "floats" : "integers", given);
  }
}

// With sizes, but no memory.
tp::Binding binding_of(const tp::Port& port, std::span<const int64_t> shape) {
  tp::Binding binding{.name = port.name};
  if (port.kind == TP_PORT_IMAGE) binding.extent = {static_cast<uint32_t>(shape[1]), static_cast<uint32_t>(shape[0])};
  if (port.kind == TP_PORT_BUFFER) {
    binding.shape.rank = static_cast<uint32_t>(shape.size());
    std::ranges::copy(shape, binding.shape.extents);
  }
  return binding;
}

// For a parameter, or an input in host memory.
void point_at(const HostValue& value, const tp::Port& port, tp::Binding& binding) {
  binding.values = value.floats.data();
  binding.value_count = port.kind == TP_PORT_PARAMETER ? static_cast<uint32_t>(value.floats.size()) : 0;
  binding.host_data = const_cast<std::byte*>(bytes_of(value, port).data());  // an input's is only read
}

}  // namespace

// The memory and bindings of every port, for inputs of one set of sizes.
class Runner::Frame {
 public:
  Frame(const Device* device, const tp::Model& model, std::span<const HostValue> inputs, VkFormat image_format)
      : device_(device), image_format_(image_format) {
    const std::vector<tp::Port> input_ports = take(model.ports(TP_INPUT));
    for (const HostValue& value : inputs) {
      const tp::Port& port = find_port(input_ports, value.name, inputs_.size());
      check_shape(value, port);
      inputs_.push_back({.port = port, .name = value.name, .shape = value.shape});
      input_bindings_.push_back(binding_of(port, value.shape));
    }
    for (const tp::Port& port : take(model.ports(TP_OUTPUT))) {
      const tp::Shape shape = take(model.output_shape(sizes(), static_cast<uint32_t>(outputs_.size())));
      outputs_.push_back({.port = port, .name = port.name, .shape = {shape.extents, shape.extents + shape.rank}});
      output_bindings_.push_back(binding_of(port, outputs_.back().shape));
    }
    if (device_ == nullptr) return;
    for (size_t i = 0; i < inputs_.size(); ++i) allocate(inputs_[i], input_bindings_[i]);
    for (size_t i = 0; i < outputs_.size(); ++i) allocate(outputs_[i], output_bindings_[i]);
  }

  bool suits(std::span<const HostValue> inputs, VkFormat image_format) const {
    return image_format == image_format_ &&
           std::ranges::equal(inputs, inputs_, [](const HostValue& value, const Slot& slot) {
             return value.name == slot.name && value.shape == slot.shape;
           });
  }

  Shapes shapes() const {
    Shapes found;
    for (const Slot& slot : inputs_) {
      if (slot.port.kind != TP_PORT_PARAMETER) found[slot.port.name] = slot.shape;
    }
    return found;
  }
  tp::Sizes sizes() const { return {.inputs = input_bindings_}; }
  tp::Frame bindings(const Moment& moment = {}) const {
    return {input_bindings_, output_bindings_, moment.reset, moment.jitter};
  }
  std::vector<DeviceValue> device_inputs() const { return device_values(inputs_); }
  std::vector<DeviceValue> device_outputs() const { return device_values(outputs_); }

  void set_parameters(std::span<const HostValue> values) {
    for (size_t i = 0; i < values.size(); ++i) {
      if (inputs_[i].port.kind == TP_PORT_PARAMETER) point_at(values[i], inputs_[i].port, input_bindings_[i]);
    }
  }

  // The bindings then point into `values`.
  void set_inputs(std::span<const HostValue> values) {
    for (size_t i = 0; i < values.size(); ++i) {
      const Slot& slot = inputs_[i];
      check_value(values[i], slot.port);
      if (slot.port.kind == TP_PORT_PARAMETER || device_ == nullptr) {
        point_at(values[i], slot.port, input_bindings_[i]);
      } else if (slot.port.kind == TP_PORT_IMAGE) {
        upload_rgba(*device_, slot.image, values[i].floats);
      } else {
        upload(*device_, slot.buffer, bytes_of(values[i], slot.port));
      }
    }
  }

  std::vector<HostValue> run_on_host(tp::Pass& pass, const Moment& moment = {}) {
    std::vector<HostValue> values;
    values.reserve(outputs_.size());
    for (size_t i = 0; i < outputs_.size(); ++i) {
      output_bindings_[i].host_data = data_of(values.emplace_back(zeros(outputs_[i])), outputs_[i].port);
    }
    check(pass.run_on_host(bindings(moment)));
    return values;
  }

  std::vector<HostValue> download_outputs() const {
    std::vector<HostValue> values;
    for (const Slot& slot : outputs_) {
      if (slot.port.kind == TP_PORT_IMAGE) {
        values.push_back({slot.name, slot.shape, download_rgba(*device_, slot.image)});
      } else {
        void* data = data_of(values.emplace_back(zeros(slot)), slot.port);
        std::ranges::copy(download(*device_, slot.buffer), static_cast<std::byte*>(data));
      }
    }
    return values;
  }

 private:
  struct Slot {
    tp::Port port{};
    std::string name;
    std::vector<int64_t> shape;
    GpuImage image;
    Buffer buffer;
  };

  static std::vector<DeviceValue> device_values(const std::vector<Slot>& slots) {
    std::vector<DeviceValue> values;
    for (const Slot& slot : slots) {
      if (slot.port.kind == TP_PORT_IMAGE) values.push_back({slot.shape, &slot.image});
      if (slot.port.kind == TP_PORT_BUFFER) values.push_back({slot.shape, nullptr, &slot.buffer});
    }
    return values;
  }

  static HostValue zeros(const Slot& slot) {
    HostValue value{slot.name, slot.shape};
    value.floats.resize(holds_floats(slot.port) ? element_count(slot.shape) : 0);
    value.ints.resize(holds_floats(slot.port) ? 0 : element_count(slot.shape));
    return value;
  }

  void allocate(Slot& slot, tp::Binding& binding) const {
    if (slot.port.kind == TP_PORT_IMAGE) {
      slot.image = GpuImage(*device_, {.extent = binding.extent, .format = image_format_});
      binding.view = slot.image.view();
      binding.image = slot.image.handle();
    } else if (slot.port.kind == TP_PORT_BUFFER) {
      slot.buffer = Buffer(*device_, element_count(slot.shape) * 4, VK_BUFFER_USAGE_STORAGE_BUFFER_BIT);
      binding.address = slot.buffer.address();
    }
  }

  const Device* device_;
  VkFormat image_format_;
  std::vector<Slot> inputs_, outputs_;
  std::vector<tp::Binding> input_bindings_, output_bindings_;
};

namespace {

void finish_frame(Recorder& recorder, tp::Pass& pass) {
  recorder.submit();
  try {
    recorder.wait();
  } catch (const tensorpass::Error& error) {
    if (error.code() == ErrorCode::DeviceFault) check(pass.collect());  // in debug mode, this names the kernel
    throw;
  }
  check(pass.collect());
}

void run_frame(Recorder& recorder, tp::Pass& pass, const tp::Frame& frame) {
  recorder.begin();
  recorder.record(pass, frame);
  finish_frame(recorder, pass);
}

void warm_up(const Device& device, tp::Pass& pass, const tp::Frame& frame, double milliseconds) {
  Recorder recorder(device);
  const Stopwatch stopwatch;
  while (!device.is_software() && stopwatch.milliseconds() < milliseconds) run_frame(recorder, pass, frame);
}

void time_frames(const Device& device, tp::Pass& pass, const tp::Frame& frame, const TimingOptions& options,
                 Timings& timings) {
  std::array<Recorder, 2> recorders{Recorder(device), Recorder(device)};
  const int in_flight = static_cast<int>(recorders.size());
  const int total = options.warm_up_frames + options.frames;
  for (int index = 0; index < total + in_flight; ++index) {
    Recorder& recorder = recorders[static_cast<size_t>(index % in_flight)];
    if (index - in_flight >= options.warm_up_frames) timings.frame.push_back(recorder.timestamps().back());
    if (index >= total) continue;
    recorder.begin();
    recorder.timestamp();
    const double milliseconds = recorder.record(pass, frame);
    recorder.timestamp();
    recorder.submit();
    if (index >= options.warm_up_frames) timings.record.push_back(milliseconds);
  }
  for (Recorder& recorder : recorders) recorder.wait();
  check(pass.collect());
}

std::vector<double> time_launches(const Device& device, tp::Pass& pass, const tp::Frame& frame, int frames) {
  Recorder recorder(device);
  std::vector<std::vector<double>> samples(pass.launches().size());
  for (int index = 0; index < frames; ++index) {
    run_frame(recorder, pass, frame);
    size_t launch = 0;
    for (const tp::LaunchInfo& info : pass.launches()) samples[launch++].push_back(info.milliseconds);
  }
  std::vector<double> medians(samples.size());
  std::ranges::transform(samples, medians.begin(), median<double>);
  return medians;
}

// Goes back and forth between the frame's extent and half of it, and ends on the frame's own.
double time_resizes(const Device& device, const tp::Model& model, tp::Pass& pass, const tp::Frame& frame) {
  std::vector<tp::Binding> halved(frame.inputs.begin(), frame.inputs.end());
  for (tp::Binding& input : halved) input.extent = {input.extent.width / 2, input.extent.height / 2};
  const bool has_image = std::ranges::any_of(halved, [](const tp::Binding& input) { return input.extent.width != 0; });
  if (!has_image || !model.output_shape({.inputs = halved})) return 0;
  Recorder recorder(device);
  std::vector<double> samples;
  for (int index = 0; index < 4; ++index) {
    recorder.begin();
    const Stopwatch stopwatch;
    recorder.record(pass, index % 2 == 0 ? tp::Frame{halved, frame.outputs} : frame);
    samples.push_back(stopwatch.milliseconds());
    recorder.submit();
  }
  recorder.wait();
  check(pass.collect());
  return median(samples);
}

}  // namespace

Runner::Runner(const Host& host, const tp::Model& model, const tp::PassDesc& desc)
    : host_(host),
      model_(model),
      pass_(take(host.context().compile(model, desc))),
      times_launches_((desc.flags & TP_PASS_TIME_LAUNCHES) != 0) {}

Runner::~Runner() = default;

Runner::Frame& Runner::frame_for(std::span<const HostValue> inputs, VkFormat image_format) {
  if (!frame_ || !frame_->suits(inputs, image_format)) {
    frame_.reset();
    auto frame = std::make_unique<Frame>(host_.device(), model_, inputs, image_format);
    if (host_.device() != nullptr && reserved_ != frame->shapes()) {  // reserving again would forget history
      const Stopwatch stopwatch;
      check(pass_.reserve(frame->sizes()));
      reserve_milliseconds_ = stopwatch.milliseconds();
      reserved_ = frame->shapes();
    }
    frame_ = std::move(frame);
  }
  return *frame_;
}

void Runner::run_recorded(const std::function<void(Recorder&)>& record) {
  // After a failure it is destroyed, and so waits for whatever it had submitted.
  auto recorder = idle_recorder_ ? std::move(idle_recorder_) : std::make_unique<Recorder>(*host_.device());
  recorder->begin();
  record(*recorder);
  finish_frame(*recorder, pass_);
  idle_recorder_ = std::move(recorder);
}

std::vector<HostValue> Runner::run(std::span<const HostValue> inputs, const Moment& moment) {
  Frame& frame = frame_for(inputs, VK_FORMAT_R32G32B32A32_SFLOAT);
  frame.set_inputs(inputs);
  if (host_.device() == nullptr) return frame.run_on_host(pass_, moment);
  run_recorded([&](Recorder& recorder) { recorder.record(pass_, frame.bindings(moment)); });
  return frame.download_outputs();
}

void Runner::run_on_device(std::span<const HostValue> inputs, const Moment& moment, const Transfer& fill,
                           const Transfer& take_outputs) {
  if (host_.device() == nullptr) fail(ErrorCode::Unavailable, "there is no Vulkan device: {}", host_.device_error());
  Frame& frame = frame_for(inputs, VK_FORMAT_R32G32B32A32_SFLOAT);
  frame.set_parameters(inputs);
  run_recorded([&](Recorder& recorder) {
    fill(recorder, frame.device_inputs());
    recorder.barrier();
    recorder.record(pass_, frame.bindings(moment));
    recorder.barrier();
    take_outputs(recorder, frame.device_outputs());
  });
}

Timings Runner::time(std::span<const HostValue> inputs, const TimingOptions& options) {
  Frame& frame = frame_for(inputs, options.image_format);
  frame.set_inputs(inputs);
  Timings timings{.reserve = reserve_milliseconds_};
  if (const Device* device = host_.device()) {
    warm_up(*device, pass_, frame.bindings(), options.warm_up_milliseconds);
    time_frames(*device, pass_, frame.bindings(), options, timings);
    if (times_launches_) timings.launches = time_launches(*device, pass_, frame.bindings(), options.frames);
    timings.resize = time_resizes(*device, model_, pass_, frame.bindings());
    return timings;
  }
  for (int index = -options.warm_up_frames; index < options.frames; ++index) {
    const Stopwatch stopwatch;
    frame.run_on_host(pass_);
    if (index >= 0) timings.frame.push_back(stopwatch.milliseconds());
  }
  return timings;
}

std::string check_model(const Host& host, const tp::Model& model, std::span<const std::vector<HostValue>> frames,
                        tp::CheckDesc desc) {
  const std::vector<tp::Port> ports = take(model.ports(TP_INPUT));
  std::vector<std::vector<tp::Binding>> bindings(frames.size());
  std::vector<tp_frame> given;
  for (const std::vector<HostValue>& values : frames) {
    std::vector<tp::Binding>& inputs = bindings[given.size()];
    for (const HostValue& value : values) {
      const tp::Port& port = find_port(ports, value.name, inputs.size());
      check_value(value, port);
      point_at(value, port, inputs.emplace_back(binding_of(port, value.shape)));
    }
    given.push_back({.inputs = inputs.data(), .input_count = static_cast<uint32_t>(inputs.size())});
  }
  desc.frames = given.data();
  desc.frame_count = static_cast<uint32_t>(given.size());
  return take(host.context().check(model, desc));
}

std::string describe(const tp::WatchReport& report) {
  const bool is_image = report.kind == TP_PORT_IMAGE;
  const std::string place =
      is_image ? fmt::format("pixel ({}, {})", report.x, report.y) : fmt::format("element {}", report.x);
  std::string first = fmt::format("{} '{}' has a NaN or an infinity at {} of frame {}",
                                  report.direction == TP_INPUT ? "input" : "output", report.port, place, report.frame);
  if (report.count == 1) return first;
  return fmt::format("{}, the first of {} {}{}", first, report.count, is_image ? "pixels" : "elements",
                     report.frame_count > 1 ? fmt::format(" in {} frames", report.frame_count) : "");
}

}  // namespace kit
