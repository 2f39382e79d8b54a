// Launches a program's CUDA kernels as one graph, between a wait and a signal.
#include "backends/cuda/stream_workspace.h"

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <thread>

#include "gpu/interop/interop.h"

namespace tensorpass {
namespace {

// If a stream faults, it never signals `done`, and the host's queue would wait for ever. This signals it instead.
class Watchdog {
 public:
  Watchdog(const CudaContext& context, CUstream stream, const Timelines& timelines)
      : context_(context),
        stream_(stream),
        timelines_(timelines),
        thread_([this](const std::stop_token& stop) { watch(stop); }) {}

  // The stream will take `done` to this value.
  void expect(uint64_t value) { expected_ = value; }
  CUresult fault() const { return fault_; }

 private:
  void watch(const std::stop_token& stop) {
    std::mutex mutex;
    std::unique_lock lock(mutex);
    std::condition_variable_any wake;
    while (!wake.wait_for(lock, stop, std::chrono::milliseconds(200), [&] { return stop.stop_requested(); })) {
      const uint64_t expected = expected_;
      if (timelines_.is_done(expected)) continue;
      const CudaContext::Scope scope(context_);
      const CUresult state = context_.driver().cuStreamQuery(stream_);
      if (state == CUDA_SUCCESS || state == CUDA_ERROR_NOT_READY) continue;
      fault_ = state;
      timelines_.signal_done(expected);
    }
  }

  const CudaContext& context_;
  CUstream stream_;
  const Timelines& timelines_;
  std::atomic<uint64_t> expected_ = 0;
  std::atomic<CUresult> fault_ = CUDA_SUCCESS;
  std::jthread thread_;
};

class StreamWorkspace final : public ProgramWorkspace {
 public:
  StreamWorkspace(const CudaContext& context, const std::shared_ptr<const LoadedProgram>& loaded, Symbols largest,
                  const PassOptions& options, const Timelines& timelines)
      : ProgramWorkspace(loaded, largest, options, MemoryKind::Exported),
        context_(context),
        driver_(context.driver()),
        memory_(loaded->device(), arena(), context),
        ready_(share_timeline(loaded->device(), timelines.ready(), context)),
        done_(share_timeline(loaded->device(), timelines.done(), context)),
        stream_(create_stream(context)),
        constants_(loaded->stream_constants_address()),
        watchdog_(context, stream_.get(), timelines) {
    const CudaContext::Scope scope(context_);
    load_kernels(*loaded);
    if (!options.time_launches) {
      build_graph(largest);
      return;
    }
    for (size_t index = 0; index <= nodes_.size(); ++index) {
      events_.emplace_back(context_, "make an event", driver_.cuEventDestroy, driver_.cuEventCreate, CU_EVENT_DEFAULT);
    }
  }
  StreamWorkspace(const StreamWorkspace&) = delete;
  StreamWorkspace& operator=(const StreamWorkspace&) = delete;
  ~StreamWorkspace() override {
    const CudaContext::Scope scope(context_);
    driver_.cuStreamSynchronize(stream_.get());
  }

  void check_health() const override { driver_.check(watchdog_.fault(), "finish an earlier frame"); }

  void record_before_split(VkCommandBuffer commands, const Run& run) override {
    record_prologue(commands);
    record_stage(commands, run, Stage::Read);
    memory_.record_release(commands);
  }

  void launch(const Run& run, uint64_t value) override {
    check_health();
    const CudaContext::Scope scope(context_);
    CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS wait{};
    CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS signal{};
    wait.params.fence.value = signal.params.fence.value = value;
    CUexternalSemaphore ready = ready_.get();
    CUexternalSemaphore done = done_.get();
    driver_.check(driver_.cuWaitExternalSemaphoresAsync(&ready, &wait, 1, stream_.get()), "wait for Vulkan");
    enqueue(run.symbols);
    driver_.check(driver_.cuSignalExternalSemaphoresAsync(&done, &signal, 1, stream_.get()), "signal Vulkan");
    watchdog_.expect(value);
  }

  void record_after_split(VkCommandBuffer commands, const Run& run) override {
    memory_.record_acquire(commands);
    record_stage(commands, run, Stage::Write);
    record_epilogue(commands, run.symbols);
  }

 private:
  struct Node {
    size_t launch = 0;
    CUfunction function = nullptr;
    uint32_t threads = 0;
    CUgraphNode handle = nullptr;
    Dispatch dispatch;  // that the graph holds
  };

  void load_kernels(const LoadedProgram& loaded) {
    for (size_t index = 0; index < program().launches.size(); ++index) {
      const Launch& launch = program().launches[index];
      if (launch.stage != Stage::Network) continue;
      nodes_.push_back(
          {index, loaded.stream_function(static_cast<size_t>(launch.kernel)), loaded.kernel_of(launch).threads});
    }
  }

  Dispatch dispatch_of(const Node& node, Symbols symbols) const {
    FrameState frame = frame_state({symbols});
    frame.arena_address = memory_.address();
    frame.constants_address = constants_;
    return prepare_dispatch(program().launches[node.launch], frame);
  }

  // `argument` is to point at the node's arguments. An empty launch is given one block, and its node is switched off.
  static CUDA_KERNEL_NODE_PARAMS parameters_of(const Node& node, void** argument) {
    const auto blocks = is_empty(node.dispatch) ? std::array<uint32_t, 3>{1, 1, 1} : node.dispatch.groups;
    return {node.function, blocks[0], blocks[1], blocks[2], node.threads, 1, 1, 0, argument};
  }

  void build_graph(Symbols symbols) {
    graph_.emplace(context_, "make a graph", driver_.cuGraphDestroy, driver_.cuGraphCreate, 0U);
    const CUgraphNode* previous = nullptr;
    for (Node& node : nodes_) {
      node.dispatch = dispatch_of(node, symbols);
      void* argument = node.dispatch.arguments.data();
      const CUDA_KERNEL_NODE_PARAMS parameters = parameters_of(node, &argument);
      driver_.check(
          driver_.cuGraphAddKernelNode(&node.handle, graph_->get(), previous, previous != nullptr ? 1 : 0, &parameters),
          "add a kernel to a graph");
      previous = &node.handle;
    }
    executable_.emplace(context_, "instantiate a graph", driver_.cuGraphExecDestroy,
                        driver_.cuGraphInstantiateWithFlags, graph_->get(), 0ULL);
    for (Node& node : nodes_) {
      if (is_empty(node.dispatch)) update_node(executable_->get(), node);
    }
    driver_.check(driver_.cuGraphUpload(executable_->get(), stream_.get()), "upload a graph");
  }

  void update_node(CUgraphExec executable, Node& node) {
    void* argument = node.dispatch.arguments.data();
    const CUDA_KERNEL_NODE_PARAMS parameters = parameters_of(node, &argument);
    driver_.check(driver_.cuGraphExecKernelNodeSetParams(executable, node.handle, &parameters), "update a graph");
    driver_.check(driver_.cuGraphNodeSetEnabled(executable, node.handle, is_empty(node.dispatch) ? 0 : 1),
                  "update a graph");
  }

  void enqueue(Symbols symbols) {
    if (!executable_) return enqueue_timed(symbols);
    for (Node& node : nodes_) {
      const Dispatch dispatch = dispatch_of(node, symbols);
      if (dispatch.groups == node.dispatch.groups && dispatch.arguments == node.dispatch.arguments) continue;
      node.dispatch = dispatch;
      update_node(executable_->get(), node);
    }
    driver_.check(driver_.cuGraphLaunch(executable_->get(), stream_.get()), "launch the network");
  }

  void enqueue_timed(Symbols symbols) {
    auto event = events_.begin();
    driver_.check(driver_.cuEventRecord(event->get(), stream_.get()), "record an event");
    for (const Node& node : nodes_) {
      Dispatch dispatch = dispatch_of(node, symbols);
      void* argument = dispatch.arguments.data();
      const auto [x, y, z] = dispatch.groups;
      if (!is_empty(dispatch)) {
        driver_.check(
            driver_.cuLaunchKernel(node.function, x, y, z, node.threads, 1, 1, 0, stream_.get(), &argument, nullptr),
            "launch a kernel");
      }
      driver_.check(driver_.cuEventRecord((++event)->get(), stream_.get()), "record an event");
    }
  }

  // The arena's ownership is not transferred: only the time matters here.
  void run_network(Symbols symbols) override {
    const CudaContext::Scope scope(context_);
    enqueue(symbols);
    driver_.check(driver_.cuStreamSynchronize(stream_.get()), "run the network");
  }

  std::vector<double> launch_times() const override {
    std::vector<double> milliseconds = ProgramWorkspace::launch_times();
    const CudaContext::Scope scope(context_);
    driver_.check(driver_.cuStreamSynchronize(stream_.get()), "run the network");
    for (size_t index = 0; index + 1 < events_.size(); ++index) {
      float elapsed = 0;
      driver_.check(driver_.elapsed_time(&elapsed, events_[index].get(), events_[index + 1].get()), "time a kernel");
      milliseconds[nodes_[index].launch] = elapsed;
    }
    return milliseconds;
  }

  const CudaContext& context_;
  const CudaDriver& driver_;
  SharedMemory memory_;
  CudaOwned<CUexternalSemaphore> ready_, done_;
  CudaOwned<CUstream> stream_;
  CUdeviceptr constants_;
  std::vector<Node> nodes_;
  // Either the graph, or an event before the first launch and after each.
  std::optional<CudaOwned<CUgraph>> graph_;
  std::optional<CudaOwned<CUgraphExec>> executable_;
  std::vector<CudaOwned<CUevent>> events_;
  Watchdog watchdog_;
};

}  // namespace

std::unique_ptr<ProgramWorkspace> make_stream_workspace(const Platform& platform,
                                                        const std::shared_ptr<const LoadedProgram>& loaded,
                                                        Symbols largest, const PassOptions& options,
                                                        const Timelines& timelines) {
  return std::make_unique<StreamWorkspace>(platform.cuda_context(), loaded, largest, options, timelines);
}

}  // namespace tensorpass
