// Launches a small kernel twice on a private device, and checks what it wrote.
#include "backends/cuda/self_test.h"

#include <array>
#include <cstring>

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

void run_self_test(const VulkanDevice& device, const std::string& cubin) {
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

}  // namespace

Target test_binary_import(const Platform& platform) {
  const VulkanDevice& device = platform.device();
  device.require(Capability::BinaryImport);
  const Kernel kernel{.language = Language::Cuda,
                      .name = "self_test",
                      .source = fmt::format("#define SHARED_WORDS {}\n{}", kSharedWords, embedded::self_test_cu)};
  const std::string entry = digest({device.physical().identity(), kernel.source}) + ".probe";
  std::array<int32_t, 2> facts{};  // the compute capability and the multiprocessors
  if (const auto cached = platform.cache().load(entry); cached && cached->size() == sizeof facts) {
    std::memcpy(facts.data(), cached->data(), sizeof facts);
    return cuda_target(device, facts[0], facts[1]);
  }

  facts = {platform.cuda_device().compute_capability, platform.cuda_device().multiprocessors};
  Target target = cuda_target(device, facts[0], facts[1]);
  const std::string cubin = platform.compile({&kernel, 1}, target).front();
  try {
    with_private_device(device, std::array{Capability::Shaders, Capability::BinaryImport},
                        [&](const VulkanDevice& spare) { run_self_test(spare, cubin); });
  } catch (const Error& error) {
    if (error.code() == ErrorCode::OutOfMemory) throw;
    fail(ErrorCode::Unavailable, "VK_NVX_binary_import failed its self-test: {}", error.what());
  }
  platform.cache().store(entry, {reinterpret_cast<const char*>(facts.data()), sizeof facts});
  return target;
}

}  // namespace tensorpass
