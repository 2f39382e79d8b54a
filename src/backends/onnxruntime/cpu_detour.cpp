// Copies a call's tensors between the arena and mapped memory.
#include "backends/onnxruntime/cpu_detour.h"

#include "backends/stream_call.h"
#include "base/stopwatch.h"
#include "model/interpreter.h"

namespace tensorpass {
namespace {

// One copy of each tensor serves all frames in flight. launch() has read the inputs before the next frame is recorded,
// and `ready` comes after the last frame's reads of the outputs.
class CpuDetour final : public Detour {
 public:
  CpuDetour(const DetourContext& context, size_t launch)
      : context_(context),
        device_(context.loaded.device()),
        launch_(launch),
        call_(*context.loaded.program().launches[launch].call) {
    for (const Shape& shape : call_.shapes) {
      const auto tensor =
          static_cast<size_t>(context.loaded.program().launches[launch].arguments[copies_.size()].index);
      const Dim bytes = element_count(shape) * (declared(copies_.size()).element == Element::Float16 ? 2 : 4);
      copies_.push_back({context.tensor_byte_offsets[tensor],
                         bytes,
                         {device_, static_cast<uint64_t>(bytes.evaluate(context.largest)), MemoryKind::Host}});
    }
    scratch_.resize(static_cast<size_t>(call_.scratch_bytes.evaluate(context.largest)));
  }

  void record_departure(VkCommandBuffer commands, const Run& run) override {
    device_.barrier(commands, kAnyAccess, kAnyAccess);
    for (const Copy& input : std::span(copies_).first(input_count())) {
      const VkBufferCopy region{input.arena_offset, 0, static_cast<uint64_t>(input.bytes.evaluate(run.symbols))};
      if (region.size == 0) continue;
      device_.vk().vkCmdCopyBuffer(commands, context_.arena.handle(), input.mapped.handle(), 1, &region);
    }
    device_.barrier(commands, kAnyAccess, kHostRead);
  }

  void launch(const Run& run, uint64_t value) override {
    context_.timelines.wait_until_ready(value);
    run_now(run);
    context_.timelines.signal_done(value);
  }

  void run_now(const Run& run) override {
    if (!run.includes(context_.loaded.program().launches[launch_])) return;
    const Stopwatch stopwatch;
    call_.routine->is_callback() ? run_callback(run) : run_network(run);
    milliseconds_ = context_.options.time_launches ? stopwatch.milliseconds() : 0;
  }

  void record_return(VkCommandBuffer commands, const Run& run) override {
    if (context_.guards != nullptr) context_.guards->record_poison(commands, launch_, run.symbols);
    device_.barrier(commands, kAnyAccess, kAnyAccess);
    for (const Copy& output : std::span(copies_).subspan(input_count())) {
      const VkBufferCopy region{0, output.arena_offset, static_cast<uint64_t>(output.bytes.evaluate(run.symbols))};
      if (region.size == 0) continue;
      device_.vk().vkCmdCopyBuffer(commands, output.mapped.handle(), context_.arena.handle(), 1, &region);
    }
    device_.barrier(commands, kAnyAccess, kAnyAccess);
  }

  void report_times(std::span<double> milliseconds) const override { milliseconds[launch_] = milliseconds_; }

 private:
  struct Copy {
    uint64_t arena_offset = 0;
    Dim bytes;
    DeviceBuffer mapped;
  };

  size_t input_count() const { return call_.routine->inputs.size(); }
  const RoutineTensor& declared(size_t index) const {
    return index < input_count() ? call_.routine->inputs[index] : call_.routine->outputs[index - input_count()];
  }

  void run_network(const Run& run) const {
    std::vector<DenseTensor> tensors;
    for (const Copy& copy : copies_)
      tensors.push_back({copy.mapped.mapped(), evaluate(call_.shapes[tensors.size()], run.symbols)});
    call_.routine->run_in_place(std::span(tensors).first(input_count()), std::span(tensors).subspan(input_count()));
  }

  void run_callback(const Run& run) {
    const Launch& launch = context_.loaded.program().launches[launch_];
    const Dispatch dispatch =
        prepare_dispatch(launch, {run.symbols, 0, 0, context_.tensor_byte_offsets, run.inputs, run.outputs});
    const auto address_of = [&](size_t index) {
      return index < copies_.size() ? reinterpret_cast<uint64_t>(copies_[index].mapped.mapped())
                                    : reinterpret_cast<uint64_t>(scratch_.data());
    };
    context_.options.callbacks.at(call_.routine->name)(
        make_stream_call(nullptr, launch, run.symbols, dispatch, address_of));
  }

  DetourContext context_;
  const VulkanDevice& device_;
  size_t launch_;
  const op::Call& call_;
  std::vector<Copy> copies_;  // of the inputs, then the outputs
  std::vector<std::byte> scratch_;
  double milliseconds_ = 0;
};

}  // namespace

std::unique_ptr<Detour> make_cpu_detour(const DetourContext& context, size_t launch) {
  return std::make_unique<CpuDetour>(context, launch);
}

}  // namespace tensorpass
