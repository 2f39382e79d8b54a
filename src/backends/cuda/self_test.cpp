// Launches a small kernel twice on a private device, and checks what it wrote.
#include "backends/cuda/self_test.h"

#include <array>
#include <cstring>

#include "backends/package/packaged_kernels.h"
#include "backends/targets.h"
#include "embedded/self_test_cu.h"
#include "gpu/cuda/driver.h"
#include "gpu/vulkan/buffer.h"
#include "gpu/vulkan/imported_kernel.h"

namespace tensorpass {
namespace {

constexpr uint32_t kSharedWords = kMaxImportedSharedBytes / sizeof(uint32_t);
constexpr std::array<uint32_t, 3> kGrid{3, 2, 2};
constexpr std::array<uint32_t, 2> kSeeds{12345, 678};

struct Arguments {
  uint64_t results = 0;
  uint32_t seed = 0, unused = 0;
};

uint32_t expected_result(uint32_t block) {
  uint32_t result = 0;
  for (const uint32_t seed : kSeeds)
    result = (result + seed + block) * kSharedWords + kSharedWords * (kSharedWords - 1) / 2;
  return result;
}

void launch_and_check(const VulkanDevice& device, const std::string& cubin) {
  const ImportedKernel kernel(device, cubin, "self_test");
  std::array<uint32_t, size_t{kGrid[0]} * kGrid[1] * kGrid[2]> results{};
  const DeviceBuffer buffer(device, sizeof results, MemoryKind::Host);
  std::memset(buffer.mapped(), 0, sizeof results);
  device.run([&](VkCommandBuffer commands) {
    for (const uint32_t seed : kSeeds) {
      const Arguments arguments{buffer.address(), seed};
      kernel.record(device, commands, kGrid, {128, 1, 1}, std::as_bytes(std::span(&arguments, 1)));
      device.barrier(commands, kComputeAccess, kComputeAccess);
    }
  });
  std::memcpy(results.data(), buffer.mapped(), sizeof results);
  for (uint32_t block = 0; block < results.size(); ++block) {
    if (results[block] != expected_result(block)) fail(ErrorCode::Unavailable, "the kernel gave a wrong result");
  }
}

// The compute capability and the multiprocessors.
using Facts = std::array<int32_t, 2>;

std::string cache_entry(const VulkanDevice& device) {
  return digest({device.physical().identity(), self_test_program().kernels[0].source}) + ".probe";
}

}  // namespace

Program self_test_program() {
  return {.kernels = {{.language = Language::Cuda,
                       .name = "self_test",
                       .source = fmt::format("#define SHARED_WORDS {}\n{}", kSharedWords, embedded::self_test_cu)}}};
}

SelfTest prepare_self_test(const Platform& platform, const Package* package) {
  const VulkanDevice& device = platform.device();
  device.require(Capability::BinaryImport);
  if (const auto cached = platform.cache().load(cache_entry(device)); cached && cached->size() == sizeof(Facts)) {
    Facts facts{};
    std::memcpy(facts.data(), cached->data(), sizeof facts);
    return {cuda_target(device, facts[0], facts[1])};
  }
  const CudaDevice& cuda = platform.cuda_device();
  const Target target = cuda_target(device, cuda.compute_capability, cuda.multiprocessors);
  std::optional<Program> packaged;
  if (package != nullptr)
    packaged = program_from_package(platform, *package, target, [](const Target&) { return self_test_program(); });
  return {target, platform.compile(packaged.value_or(self_test_program()).kernels, target).front()};
}

Target run_self_test(const Platform& platform, const SelfTest& test) {
  if (test.cubin.empty()) return test.target;
  try {
    with_private_device(platform.device(), std::array{Capability::Shaders, Capability::BinaryImport},
                        [&](const VulkanDevice& spare) { launch_and_check(spare, test.cubin); });
  } catch (const Error& error) {
    if (error.code() == ErrorCode::OutOfMemory) throw;
    fail(ErrorCode::Unavailable, "VK_NVX_binary_import failed its self-test: {}", error.what());
  }
  const Facts facts{test.target.compute_capability, test.target.multiprocessors};
  platform.cache().store(cache_entry(platform.device()), {reinterpret_cast<const char*>(facts.data()), sizeof facts});
  return test.target;
}

}  // namespace tensorpass
