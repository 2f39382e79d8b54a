// The host's own allocators, cache and threads, and what its passes share. docs/embedding.md quotes this file.
#include <array>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <future>
#include <map>
#include <mutex>

#include "contract/support/fixture.h"
#include "kit/vma.h"

namespace {

using Callbacks = OnBackend;
INSTANTIATE_TEST_SUITE_P(, Callbacks, testing::Values("cuda", "cuda-interop", "vulkan", "cpu"), backend_test_name);

// `user_data` points at the engine's VmaAllocator, made with VMA_ALLOCATOR_CREATE_BUFFER_DEVICE_ADDRESS_BIT.
VkResult allocate_with_vma(void* user_data, const tp_memory_request* request, void** allocation, void** mapped) {
  VmaAllocator vma = *static_cast<VmaAllocator*>(user_data);
  const VmaAllocationCreateInfo wanted{.flags = VMA_ALLOCATION_CREATE_MAPPED_BIT,
                                       .requiredFlags = request->required_flags,
                                       .preferredFlags = request->preferred_flags};
  VmaAllocation made = nullptr;
  VmaAllocationInfo info{};
  VkResult result = vmaAllocateMemory(vma, &request->requirements, &wanted, &made, &info);
  if (result == VK_SUCCESS) result = vmaBindBufferMemory(vma, made, request->buffer);
  if (result != VK_SUCCESS) vmaFreeMemory(vma, made);
  *allocation = made;
  *mapped = info.pMappedData;
  return result;
}

void free_with_vma(void* user_data, void* allocation) {
  vmaFreeMemory(*static_cast<VmaAllocator*>(user_data), static_cast<VmaAllocation>(allocation));
}

// Counts the blocks that the driver takes through it.
struct HostMemory {
  std::mutex mutex;
  std::map<void*, size_t> blocks;
  std::map<void*, void*> starts;
  size_t total = 0;

  void* allocate(size_t bytes, size_t alignment) {
    const std::scoped_lock lock(mutex);
    auto* start = static_cast<char*>(std::malloc(bytes + alignment));
    void* block = start + (alignment - reinterpret_cast<uintptr_t>(start) % alignment);
    blocks[block] = bytes;
    starts[block] = start;
    ++total;
    return block;
  }

  // Gives the block's contents to `heir`, if there is one.
  void release(void* block, void* heir = nullptr, size_t heir_bytes = 0) {
    if (block == nullptr) return;
    const std::scoped_lock lock(mutex);
    ASSERT_TRUE(blocks.contains(block)) << "an object was made without the callbacks, and destroyed with them";
    if (heir != nullptr) std::memcpy(heir, block, std::min(heir_bytes, blocks[block]));
    std::free(starts.extract(block).mapped());
    blocks.erase(block);
  }

  VkAllocationCallbacks callbacks() {
    return {this,
            [](void* self, size_t bytes, size_t alignment, VkSystemAllocationScope) {
              return static_cast<HostMemory*>(self)->allocate(bytes, alignment);
            },
            [](void* self, void* old, size_t bytes, size_t alignment, VkSystemAllocationScope) {
              void* block = bytes != 0 ? static_cast<HostMemory*>(self)->allocate(bytes, alignment) : nullptr;
              static_cast<HostMemory*>(self)->release(old, block, bytes);
              return block;
            },
            [](void* self, void* block) { static_cast<HostMemory*>(self)->release(block); }};
  }
};

// Keeps entries in memory.
struct MapCache {
  std::map<std::string, std::string> entries;
  int stores = 0;

  tp_cache callbacks() {
    return {.load = [](void* self, const char* key, void* data, size_t capacity) -> size_t {
              const auto& all = static_cast<MapCache*>(self)->entries;
              const auto found = all.find(key);
              if (found == all.end()) return 0;
              if (capacity >= found->second.size()) found->second.copy(static_cast<char*>(data), capacity);
              return found->second.size();
            },
            .store =
                [](void* self, const char* key, const void* data, size_t bytes) {
                  static_cast<MapCache*>(self)->entries[key].assign(static_cast<const char*>(data), bytes);
                  ++static_cast<MapCache*>(self)->stores;
                },
            .user_data = this};
  }
};

// A host that lends all three.
struct Engine {
  explicit Engine(bool compute_queue = false)
      : host({.validation = true,
              .compute_queue = compute_queue,
              .log = [this](tp_log_level, const char* text) { log += text; },
              .amend_context =
                  [this](tp::ContextDesc& desc) {
                    desc.allocator = &allocator;
                    desc.allocation_callbacks = &host_callbacks;
                    desc.cache = &cache_callbacks;
                  }}) {
    vma = host.device()->allocator();
  }

  uint64_t device_bytes() const {
    VmaTotalStatistics statistics{};
    vmaCalculateStatistics(vma, &statistics);
    return statistics.total.statistics.allocationBytes;
  }

  float error_on(const char* backend) const {
    const tp::Model model = load(networks::box());
    const std::array input{random_image({9, 5})};
    kit::Runner runner(host, model, {.backends = backend});
    return largest_difference(runner.run(input)[0].floats, reference(model, input[0]));
  }

  VmaAllocator vma = nullptr;
  tp_allocator allocator{.allocate = allocate_with_vma, .free = free_with_vma, .user_data = &vma};
  HostMemory host_memory;
  VkAllocationCallbacks host_callbacks = host_memory.callbacks();
  MapCache cache;
  tp_cache cache_callbacks = cache.callbacks();
  std::string log;
  kit::Host host;
};

constexpr float kBoxTolerance = 1e-2F;  // of sums of nine halves

TEST_P(Callbacks, ServeAllMemoryAndGetItBack) {
  const Engine engine;
  {
    tp::Pass pass = *engine.host.context().compile(load(networks::box()), {.backends = GetParam()});
    const uint64_t compiled = engine.device_bytes();
    EXPECT_GT(compiled, 0U);
    pass.reserve({{64, 64}}).check();
    // CUDA imports the arena of cuda-interop.
    if (GetParam() != std::string_view("cuda-interop")) {
      EXPECT_GE(engine.device_bytes(), compiled + pass.info().arena_bytes);
    }
    EXPECT_LT(engine.error_on(GetParam()), kBoxTolerance);
  }
  EXPECT_EQ(engine.device_bytes(), 0U);
  EXPECT_GT(engine.host_memory.total, 0U);
  EXPECT_EQ(engine.host_memory.blocks.size(), 0U);
  engine.host.device()->check_validation();
}

TEST(Allocator, ThatRefusesOrMisbehavesGivesAnError) {
  tp_allocator allocator{
      .allocate = [](void*, const tp_memory_request*, void**, void**) { return VK_ERROR_OUT_OF_DEVICE_MEMORY; },
      .free = [](void*, void*) { ADD_FAILURE() << "nothing was allocated"; }};
  const kit::DeviceOptions options{.cache_directory = "",
                                   .amend_context = [&](tp::ContextDesc& desc) { desc.allocator = &allocator; }};
  EXPECT_TRUE(fails_with(kit::Device(options).context().compile(load(networks::add_one()), {.backends = "vulkan"}),
                         TP_ERROR_OUT_OF_MEMORY, "through the host's allocator"));
  allocator.free = nullptr;
  EXPECT_ANY_THROW(kit::Device{options});
}

TEST_P(Callbacks, KeepKernelsWhichAreMadeAgainIfDamaged) {
  Engine engine;
  EXPECT_LT(engine.error_on(GetParam()), kBoxTolerance);
  EXPECT_GT(std::exchange(engine.cache.stores, 0), 0);
  EXPECT_LT(engine.error_on(GetParam()), kBoxTolerance);
  EXPECT_EQ(engine.cache.stores, 0);
  for (auto& [key, bytes] : engine.cache.entries) bytes[bytes.size() / 2] ^= 1;
  EXPECT_LT(engine.error_on(GetParam()), kBoxTolerance);
  EXPECT_GT(engine.cache.stores, 0);
  EXPECT_NE(engine.log.find(".spv is damaged"), std::string::npos);
}

TEST_P(Callbacks, ShowThatViewsShareWeightsAndKernels) {
  Engine engine;
  const tp::Context& context = engine.host.context();
  const tp::Model model = load(networks::box());
  const tp::PassDesc unwatched{.flags = TP_PASS_NO_WATCH,
                               .backends = GetParam()};  // the watch's tallies are a view's own
  tp::Pass left = *context.compile(model, unwatched);
  const uint64_t device_bytes = engine.device_bytes();
  engine.log.clear();
  kit::Runner right(engine.host, model, unwatched);
  EXPECT_EQ(engine.device_bytes(), device_bytes);
  right.pass().reserve({{8, 8}}).check();
  EXPECT_EQ(engine.log.find("compiled"), std::string::npos) << engine.log;

  left = {};
  const std::array input{random_image({9, 5})};
  EXPECT_LT(largest_difference(right.run(input)[0].floats, reference(model, input[0])), kBoxTolerance);
}

TEST_P(Callbacks, WorkOnAComputeOnlyQueue) {
  const Engine engine(true);
  if (engine.host.device()->queue_family() == device().queue_family()) GTEST_SKIP() << "there is no compute-only queue";
  EXPECT_LT(engine.error_on(GetParam()), kBoxTolerance);
}

}  // namespace
