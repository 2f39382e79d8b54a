// Launches each run of neighbouring kernels as one CUDA graph, and calls the routines between them.
#include "backends/cuda/stream_detour.h"

#include "backends/cuda/stream.h"
#include "backends/onnxruntime/tensorrt.h"
#include "backends/stream_call.h"

namespace tensorpass {
namespace {

class StreamDetour final : public Detour {
 public:
  StreamDetour(const DetourContext& context, std::shared_ptr<SharedStream> stream, LaunchRange range)
      : context_(context), stream_(std::move(stream)), cuda_(stream_->context()), driver_(cuda_.driver()) {
    const CudaContext::Scope scope(cuda_);
    for (size_t index = range.first; index < range.end; ++index) {
      const Launch& launch = context.loaded.program().launches[index];
      if (launch.kernel < 0 || pieces_.empty() || pieces_.back().routine) pieces_.emplace_back();
      if (launch.kernel < 0) pieces_.back().routine = function_for(*launch.call);
      pieces_.back().nodes.push_back({index, &launch});
    }
    if (context.options.time_launches) {
      for (size_t index = range.first; index <= range.end; ++index) {
        events_.emplace_back(cuda_, "make an event", driver_.cuEventDestroy, driver_.cuEventCreate, CU_EVENT_DEFAULT);
      }
    }
    if (context.options.time_launches || context.options.debug) return;
    const std::vector<PortState> unbound(context.loaded.input_count());
    for (Piece& piece : pieces_) {
      if (!piece.routine) build_graph(piece, {context.largest, unbound});
    }
  }
  StreamDetour(const StreamDetour&) = delete;
  StreamDetour& operator=(const StreamDetour&) = delete;
  ~StreamDetour() override { stream_->drain(); }

  void record_departure(VkCommandBuffer commands, const Run& /*run*/) override {
    stream_->arena().record_release(commands);
  }
  void launch(const Run& run, uint64_t value) override {
    stream_->run_split(value, [&] { enqueue(run); });
  }
  void record_return(VkCommandBuffer commands, const Run& /*run*/) override {
    stream_->arena().record_acquire(commands);
  }

  void check_health() const override { stream_->check_health(); }

  void run_now(const Run& run) override {
    const CudaContext::Scope scope(cuda_);
    enqueue(run);
    driver_.check(stream_->drain(), "run the network");
  }

  void report_times(std::span<double> milliseconds) const override {
    driver_.check(stream_->drain(), "run the network");
    const CudaContext::Scope scope(cuda_);
    for (size_t index = 0; index + 1 < events_.size(); ++index) {
      float elapsed = 0;
      driver_.check(driver_.elapsed_time(&elapsed, events_[index].get(), events_[index + 1].get()), "time a kernel");
      milliseconds[pieces_[0].nodes[0].index + index] = elapsed;
    }
  }

 private:
  struct Node {
    size_t index = 0;
    const Launch* launch = nullptr;
    CUgraphNode handle = nullptr;
    Dispatch dispatch;  // that the graph holds
  };
  // Neighbouring kernels, or one routine. Kernels that are timed or debugged have no graph.
  struct Piece {
    std::vector<Node> nodes;
    StreamFunction routine;
    std::optional<CudaOwned<CUgraph>> graph;
    std::optional<CudaOwned<CUgraphExec>> executable;
  };

  StreamFunction function_for(const op::Call& call) const {
    if (call.routine->kind == RoutineKind::Callback) return context_.options.callbacks.at(call.routine->name);
    return make_tensorrt_function(context_.platform, *call.routine, context_.options.external_fp32, stream_->handle(),
                                  shape_range(call, context_.loaded.requirements(), context_.largest));
  }

  Dispatch dispatch_of(const Node& node, const Run& run) const {
    return prepare_dispatch(*node.launch,
                            {run.symbols, stream_->arena().address(), context_.loaded.stream_constants_address(),
                             context_.tensor_byte_offsets, run.inputs, run.outputs});
  }

  // `argument` is to point at the node's arguments. An empty launch is given one block, and its node is switched off.
  CUDA_KERNEL_NODE_PARAMS parameters_of(const Node& node, void** argument) const {
    const auto blocks = is_empty(node.dispatch) ? std::array<uint32_t, 3>{1, 1, 1} : node.dispatch.groups;
    const auto [x, y, z] = context_.loaded.kernel_of(*node.launch).block();
    CUfunction function = context_.loaded.stream_function(static_cast<size_t>(node.launch->kernel));
    return {function, blocks[0], blocks[1], blocks[2], x, y, z, 0, argument};
  }

  void build_graph(Piece& piece, const Run& run) {
    piece.graph.emplace(cuda_, "make a graph", driver_.cuGraphDestroy, driver_.cuGraphCreate, 0U);
    const CUgraphNode* previous = nullptr;
    for (Node& node : piece.nodes) {
      node.dispatch = dispatch_of(node, run);
      void* argument = node.dispatch.arguments.data();
      const CUDA_KERNEL_NODE_PARAMS parameters = parameters_of(node, &argument);
      driver_.check(driver_.cuGraphAddKernelNode(&node.handle, piece.graph->get(), previous,
                                                 previous != nullptr ? 1 : 0, &parameters),
                    "add a kernel to a graph");
      previous = &node.handle;
    }
    piece.executable.emplace(cuda_, "instantiate a graph", driver_.cuGraphExecDestroy,
                             driver_.cuGraphInstantiateWithFlags, piece.graph->get(), 0ULL);
    for (Node& node : piece.nodes) {
      if (is_empty(node.dispatch)) update_node(piece.executable->get(), node);
    }
    driver_.check(driver_.cuGraphUpload(piece.executable->get(), stream_->handle()), "upload a graph");
  }

  void update_node(CUgraphExec executable, Node& node) {
    void* argument = node.dispatch.arguments.data();
    const CUDA_KERNEL_NODE_PARAMS parameters = parameters_of(node, &argument);
    driver_.check(driver_.cuGraphExecKernelNodeSetParams(executable, node.handle, &parameters), "update a graph");
    driver_.check(driver_.cuGraphNodeSetEnabled(executable, node.handle, is_empty(node.dispatch) ? 0 : 1),
                  "update a graph");
  }

  void enqueue(const Run& run) {
    auto event = events_.begin();
    const auto mark_time = [&] {
      if (event != events_.end())
        driver_.check(driver_.cuEventRecord((event++)->get(), stream_->handle()), "record an event");
    };
    mark_time();
    for (Piece& piece : pieces_) {
      if (piece.executable) {
        enqueue_graph(piece, run);
        continue;
      }
      for (Node& node : piece.nodes) {
        const auto start = [&] { piece.routine ? piece.routine(call_of(node, run)) : enqueue_kernel(node, run); };
        if (run.includes(*node.launch)) context_.guards != nullptr ? run_guarded(node, run, start) : start();
        mark_time();
      }
    }
  }

  // CUDA reports a fault at some later call, so nothing else may be under way.
  void run_guarded(const Node& node, const Run& run, const std::function<void()>& start) {
    const Guards& guards = *context_.guards;
    const CUdeviceptr arena = stream_->arena().address();
    guards.poison(node.index, run.symbols, [&](uint64_t offset, uint64_t bytes) {
      driver_.check(driver_.cuMemsetD32Async(arena + offset, kPoison, bytes / 4, stream_->handle()), "fill a guard");
    });
    driver_.check(stream_->drain(), "finish its earlier work");
    start();
    try {
      driver_.check(stream_->drain(), "finish it");
    } catch (const Error& error) {
      throw LaunchFault(*node.launch, fmt::format("faulted: {}\n  compute-sanitizer names the line", error.what()));
    }
    guards.copy_out(node.index, run.symbols, [&](uint64_t from, uint64_t to) {
      driver_.check(driver_.cuMemcpyDtoH(guards.copies() + to, arena + from, kGuardBytes), "read a guard");
    });
  }

  void enqueue_graph(Piece& piece, const Run& run) {
    for (Node& node : piece.nodes) {
      const Dispatch dispatch = dispatch_of(node, run);
      if (dispatch.groups == node.dispatch.groups && dispatch.arguments == node.dispatch.arguments) continue;
      Node updated{node.index, node.launch, node.handle, dispatch};
      update_node(piece.executable->get(), updated);
      node = updated;
    }
    driver_.check(driver_.cuGraphLaunch(piece.executable->get(), stream_->handle()), "launch the network");
  }

  void enqueue_kernel(Node& node, const Run& run) {
    node.dispatch = dispatch_of(node, run);
    if (is_empty(node.dispatch)) return;
    void* argument = node.dispatch.arguments.data();
    const CUDA_KERNEL_NODE_PARAMS it = parameters_of(node, &argument);
    driver_.check(driver_.cuLaunchKernel(it.func, it.gridDimX, it.gridDimY, it.gridDimZ, it.blockDimX, it.blockDimY,
                                         it.blockDimZ, 0, stream_->handle(), &argument, nullptr),
                  "launch a kernel");
  }

  StreamCall call_of(const Node& node, const Run& run) const {
    const auto address_of = [&](size_t argument) {
      const auto tensor = static_cast<size_t>(node.launch->arguments[argument].index);
      return stream_->arena().address() + context_.tensor_byte_offsets[tensor];
    };
    return make_stream_call(stream_->handle(), *node.launch, run.symbols, dispatch_of(node, run), address_of);
  }

  DetourContext context_;
  std::shared_ptr<SharedStream> stream_;
  const CudaContext& cuda_;
  const CudaDriver& driver_;
  std::vector<Piece> pieces_;
  std::vector<CudaOwned<CUevent>> events_;  // if launches are timed: one before the first, and one after each
};

}  // namespace

std::vector<std::unique_ptr<Detour>> make_stream_detours(const DetourContext& context,
                                                         std::span<const LaunchRange> ranges) {
  std::vector<std::unique_ptr<Detour>> detours;
  if (ranges.empty()) return detours;
  const auto stream = std::make_shared<SharedStream>(context);
  for (const LaunchRange range : ranges) detours.push_back(std::make_unique<StreamDetour>(context, stream, range));
  return detours;
}

}  // namespace tensorpass
