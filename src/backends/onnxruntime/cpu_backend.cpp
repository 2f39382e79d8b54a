// Runs two small programs, and copies tensors between their mapped buffers and a session.
#include "backends/onnxruntime/cpu_backend.h"

#include <algorithm>

#include "backends/onnxruntime/port_data.h"
#include "backends/targets.h"
#include "backends/vulkan/program_workspace.h"

namespace tensorpass {
namespace {

// The network's inputs or outputs, in mapped memory.
class MappedTensors {
 public:
  MappedTensors(const VulkanDevice& device, const Graph& graph, std::span<const Port> ports, Symbols largest) {
    for (const Port& port : ports) {
      const Node& node = graph[port.value];
      const Dim bytes = element_count(node.shape) * 4;
      tensors_.push_back({&node, bytes, {device, static_cast<uint64_t>(bytes.evaluate(largest)), MemoryKind::Host}});
    }
  }

  bool fit(Symbols symbols) const {
    return std::ranges::all_of(tensors_, [&](const Mapped& tensor) {
      return std::cmp_less_equal(tensor.bytes.evaluate(symbols), tensor.buffer.bytes());
    });
  }

  void append_states(std::vector<PortState>& states) const {
    for (const Mapped& tensor : tensors_) states.push_back({.address = tensor.buffer.address()});
  }

  std::vector<Tensor> read(Symbols symbols) const {
    std::vector<Tensor> values;
    values.reserve(tensors_.size());
    for (const Mapped& tensor : tensors_) {
      values.push_back(
          read_dense(tensor.node->type, evaluate_shape(tensor.node->shape, symbols), tensor.buffer.mapped()));
    }
    return values;
  }

  void write(std::span<const Tensor> values) const {
    for (size_t index = 0; index < tensors_.size(); ++index)
      write_dense(values[index], tensors_[index].buffer.mapped());
  }

 private:
  struct Mapped {
    const Node* node;
    Dim bytes;
    DeviceBuffer buffer;
  };
  std::vector<Mapped> tensors_;
};

struct Programs {
  std::shared_ptr<const LoadedProgram> before, after;
};

// One copy of each tensor serves all frames in flight. launch() has read the inputs before the next frame is recorded,
// and `ready` comes after the last frame's reads of the outputs.
class CpuWorkspace final : public Workspace {
 public:
  CpuWorkspace(const CpuNetwork& network, const Programs& programs, const Timelines& timelines, Symbols largest,
               const PassOptions& options)
      : network_(network),
        device_(programs.before->device()),
        timelines_(timelines),
        before_(programs.before, largest, options),
        after_(programs.after, largest, options),
        inputs_(device_, network.before(), network.before().outputs, largest),
        outputs_(device_, network.after(), std::span(network.after().inputs).subspan(network.before().inputs.size()),
                 largest),
        after_inputs_(network.before().inputs.size()) {
    inputs_.append_states(before_outputs_);
    outputs_.append_states(after_inputs_);
  }

  uint64_t arena_bytes() const override { return before_.arena_bytes() + after_.arena_bytes(); }
  std::vector<const Launch*> launches() const override { return joined(before_.launches(), after_.launches()); }
  std::vector<double> collect() override { return joined(before_.collect(), after_.collect()); }

  bool fits(Symbols symbols) const override {
    return before_.fits(symbols) && after_.fits(symbols) && inputs_.fit(symbols) && outputs_.fit(symbols);
  }

  void bind_images(uint32_t slot, std::span<const ImageBinding> inputs,
                   std::span<const ImageBinding> outputs) override {
    before_.bind_images(slot, inputs, {});
    after_.bind_images(slot, inputs, outputs);
  }

  void record_before_split(VkCommandBuffer commands, const Run& run) override {
    before_.record_before_split(commands, {run.symbols, run.inputs, before_outputs_});
    device_.barrier(commands, kComputeAccess, kHostRead);
  }

  void launch(const Run& run, uint64_t value) override {
    timelines_.wait_until_ready(value);
    outputs_.write(network_.run_network(inputs_.read(run.symbols), run.symbols));
    timelines_.signal_done(value);
  }

  void record_after_split(VkCommandBuffer commands, const Run& run) override {
    std::ranges::copy(run.inputs, after_inputs_.begin());
    after_.record_before_split(commands, {run.symbols, after_inputs_, run.outputs});
  }

 private:
  template <typename T>
  static std::vector<T> joined(std::vector<T> first, const std::vector<T>& second) {
    first.insert(first.end(), second.begin(), second.end());
    return first;
  }

  const CpuNetwork& network_;
  const VulkanDevice& device_;
  const Timelines& timelines_;
  ProgramWorkspace before_, after_;
  MappedTensors inputs_, outputs_;
  std::vector<PortState> before_outputs_, after_inputs_;
};

class CpuBackend final : public Backend {
 public:
  CpuBackend(const Platform& platform, const CpuNetwork& network, const PassOptions& options)
      : network_(network), options_(options) {
    if (!platform.has_device()) return;
    const Target target = glsl_target(platform.device(), false);
    const auto load = [&](const Graph& graph) {
      return std::make_shared<const LoadedProgram>(platform, graph, generate_program(graph, target, {.fp32 = true}),
                                                   target, CudaRoute::CommandBuffer);
    };
    programs_ = {load(network.before()), load(network.after())};
    timelines_.emplace(platform.device(), false);
  }

  Signature signature() const override { return network_.signature(); }
  uint64_t weight_bytes() const override { return network_.weight_bytes(); }
  const Timelines* timelines() const override { return timelines_ ? &*timelines_ : nullptr; }
  // The network's memory is ONNX Runtime's affair.
  bool can_hold(Symbols /*symbols*/) const override { return true; }

  std::unique_ptr<Workspace> reserve(Symbols symbols) const override {
    if (!timelines_) fail(ErrorCode::InvalidArgument, "the context has no device\n  use tp_pass_run_on_host");
    return std::make_unique<CpuWorkspace>(network_, programs_, *timelines_, symbols, options_);
  }

 private:
  const CpuNetwork& network_;
  PassOptions options_;
  Programs programs_;
  std::optional<Timelines> timelines_;
};

}  // namespace

std::unique_ptr<Backend> make_cpu_backend(const Platform& platform, const CpuNetwork& network,
                                          const PassOptions& options) {
  return std::make_unique<CpuBackend>(platform, network, options);
}

}  // namespace tensorpass
