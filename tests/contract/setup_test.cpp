// Setting up: requirements, the choice of back end, missing libraries, the cache, the locale and the C header.
#include <array>
#include <clocale>
#include <locale>
#include <map>

#include "base/file.h"
#include "contract/support/fixture.h"
#include "files/scratch.h"
#include "kit/instance.h"

extern "C" float add_one_from_c(const void* onnx, size_t onnx_bytes, float value);

namespace {

// A host with its own cache, which keeps its log.
struct LoggingHost {
  explicit LoggingHost(const std::string& cache, const char* backends = "")
      : host({.backends = backends, .cache_directory = cache, .log = [this](tp_log_level, const char* text) {
                log += text + std::string("\n");
              }}) {}

  bool logged(std::string_view words) const { return log.find(words) != std::string::npos; }

  // Gives the back end that ran.
  std::string run(const char* backends, const std::string& onnx = networks::add_one()) {
    const tp::Model model = load(onnx);
    kit::Runner runner(host, model, {.backends = backends});
    output = runner.run(std::array{kit::HostValue{.shape = {1, 1, 4}, .floats = {1, 2, 3, 4}}})[0].floats;
    return runner.pass().info().backend;
  }

  std::string log;
  kit::Host host;
  std::vector<float> output;
};

const std::vector<float> kPlusOne{2, 3, 4, 5};

std::map<std::string, std::string> files_in(const std::string& cache) {
  std::map<std::string, std::string> files;
  for (const auto& entry : std::filesystem::directory_iterator(tensorpass::native_path(cache + "/v1"))) {
    files[tensorpass::utf8_path(entry.path().filename())] = tensorpass::read_file(tensorpass::utf8_path(entry.path()));
  }
  return files;
}

TEST(Requirements, GoIntoTheHostsOwnStructs) {
  kit::VulkanFunctions vk;
  const kit::Instance instance(vk, false);
  VkPhysicalDeviceVulkan12Features own{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES};
  const VkPhysicalDeviceFeatures core{.samplerAnisotropy = VK_TRUE};
  const char* extension = "VK_KHR_swapchain";
  VkDeviceCreateInfo info{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                          .pNext = &own,
                          .enabledExtensionCount = 1,
                          .ppEnabledExtensionNames = &extension,
                          .pEnabledFeatures = &core};
  const tp::RequirementsDesc desc{.get_instance_proc_addr = vk.vkGetInstanceProcAddr,
                                  .instance = instance.handle(),
                                  .physical_device = instance.choose_device(""),
                                  .backends = "cpu"};
  const tp::Requirements requirements = *tp::Requirements::merge(desc, info);
  EXPECT_EQ(info.pNext, &own);
  EXPECT_TRUE(own.bufferDeviceAddress && own.timelineSemaphore);
  EXPECT_FALSE(own.vulkanMemoryModel);
  EXPECT_TRUE(info.pEnabledFeatures->samplerAnisotropy && info.pEnabledFeatures->shaderStorageImageWriteWithoutFormat);
  EXPECT_FALSE(core.shaderStorageImageWriteWithoutFormat);
  ASSERT_EQ(info.enabledExtensionCount, 1U);
  EXPECT_STREQ(info.ppEnabledExtensionNames[0], extension);
}

TEST(Requirements, ThatTheHostLeftOutAreNamed) {
  const kit::Device device({.backends = "vulkan", .validation = true, .minimal_features = true, .cache_directory = ""});
  EXPECT_TRUE(fails_with(device.context().probe("cpu"), TP_ERROR_UNAVAILABLE, "timelineSemaphore was not enabled"));
  EXPECT_TRUE(fails_with(device.context().probe("cuda"), TP_ERROR_UNAVAILABLE, "VK_NVX_binary_import"));
}

TEST(Validation, AHazardFailsTheFrame) {
  const kit::Buffer buffer(device(), 16);
  const auto two_writes = [&](VkCommandBuffer commands) {
    for (const uint32_t value : {1U, 2U}) device().vk().vkCmdFillBuffer(commands, buffer.handle(), 0, 16, value);
  };
  EXPECT_ANY_THROW(kit::run_commands(device(), two_writes));
}

TEST(Backends, AreTriedInOrderAndNoOthers) {
  const tp::Context& context = shared_host().context();
  const tp::Model model = load(networks::add_one());
  EXPECT_STREQ(context.compile(model, {.backends = "cpu, vulkan"})->info().backend, "cpu");
  EXPECT_STREQ(context.compile(model, {.backends = "Vulkan,cpu"})->info().backend, "vulkan");
  EXPECT_TRUE(
      fails_with(context.compile(model, {.backends = "vulcan"}), TP_ERROR_INVALID_INPUT, "no back end 'vulcan'"));
  const tp::Result<tp::Pass> refused = context.compile(load(networks::unknown_operator()), {.backends = "vulkan,cpu"});
  for (const char* words : {"Frobnicate", "\n  vulkan: ", "\n  cpu: "})
    EXPECT_TRUE(fails_with(refused, TP_ERROR_UNSUPPORTED, words));
}

TEST(Backends, WithoutTheCudaDriverFallBackAndSayWhy) {
  const ScopedVariable missing("TENSORPASS_CUDA_LIBRARY", "no-such-library");
  LoggingHost host("");
  const tp::Pass pass = *host.host.context().compile(load(networks::add_one()), {.backends = "cuda-interop,vulkan"});
  ASSERT_EQ(pass.info().refusal_count, 1U);
  EXPECT_STREQ(pass.info().refusals[0].backend, "cuda-interop");
  EXPECT_TRUE(std::string_view(pass.info().refusals[0].reason).starts_with("the CUDA driver could not be loaded"));
  EXPECT_EQ(host.run("auto"), device().is_software() ? "cpu" : "vulkan");
  EXPECT_EQ(host.output, kPlusOne);
  EXPECT_TRUE(host.logged("not using cuda: "));
}

TEST(Backends, WithoutNvrtcRunFromAWarmCacheOnly) {
  if (!shared_host().context().probe("cuda")) GTEST_SKIP() << "cuda does not run here";
  const Scratch scratch;
  EXPECT_EQ(LoggingHost(scratch / "warm").run("cuda"), "cuda");
  const ScopedVariable missing("TENSORPASS_NVRTC_LIBRARY", "no-such-library");
  EXPECT_EQ(LoggingHost(scratch / "warm").run("auto"), "cuda");
  LoggingHost cold(scratch / "cold");
  EXPECT_EQ(cold.run("auto", networks::box()), "vulkan");
  EXPECT_TRUE(cold.logged("NVRTC could not be loaded"));
}

TEST(Backends, WithoutOnnxRuntimeFallBackAndSayWhy) {
  const ScopedVariable missing("TENSORPASS_ONNXRUNTIME_LIBRARY", "no-such-library");
  LoggingHost host("");
  EXPECT_EQ(host.run("cpu,vulkan"), "vulkan");
  EXPECT_EQ(host.output, kPlusOne);
  EXPECT_TRUE(host.logged("not using cpu: ONNX Runtime could not be loaded"));
}

TEST(Backends, WithoutAVulkanLoaderOrDriverRunOnTheHost) {
  for (const char* variable : {"TENSORPASS_VULKAN_LIBRARY", "VK_LOADER_DRIVERS_SELECT"}) {
    const ScopedVariable missing(variable, "no-such-library");
    LoggingHost host("");
    EXPECT_EQ(host.host.device(), nullptr);
    EXPECT_NE(host.host.device_error().find("Vulkan"), std::string::npos);
    EXPECT_EQ(host.run("auto"), "cpu");
    EXPECT_EQ(host.output, kPlusOne);
    EXPECT_TRUE(fails_with(host.host.context().probe("vulkan"), TP_ERROR_UNAVAILABLE, "no Vulkan device"));
  }
}

TEST(Cache, IsUsedWhenWarmAndRebuiltWhenDamaged) {
  const Scratch scratch;
  const std::string cache = scratch / "缓存 folder";
  LoggingHost host(cache);
  host.run("vulkan");
  EXPECT_FALSE(host.logged("compiled 0 of"));
  host.run("vulkan");
  EXPECT_TRUE(host.logged("compiled 0 of"));
  EXPECT_FALSE(host.logged("damaged"));

  const auto intact = files_in(cache);
  for (const bool truncate : {false, true}) {
    for (auto [name, bytes] : intact) {
      truncate ? bytes.resize(7) : void(bytes[bytes.size() / 3] ^= 1);
      tensorpass::write_file_atomically(cache + "/v1/" += name, bytes);
    }
    host.log.clear();
    host.run("vulkan");
    EXPECT_EQ(host.output, kPlusOne);
    EXPECT_TRUE(host.logged(".spv is damaged") && host.logged(".pipelines is damaged"));
    for (const auto& [name, bytes] : files_in(cache))
      EXPECT_TRUE(name.ends_with(".pipelines") || bytes == intact.at(name)) << name;
  }
}

TEST(Cache, ThatCannotBeWrittenIsAWarning) {
  const Scratch scratch;
  tensorpass::write_file_atomically(scratch / "file", "");
  LoggingHost host(scratch / "file");
  host.run("vulkan");
  EXPECT_EQ(host.output, kPlusOne);
  EXPECT_TRUE(host.logged("cannot make the folder"));
}

std::vector<std::string> kernel_sources() {
  const Scratch scratch;
  const LoggingHost host(scratch / "cache");
  host.host.context().compile(load(networks::upscaler()), {.backends = "vulkan"}).check();
  std::vector<std::string> sources;
  for (const auto& [name, bytes] : files_in(scratch / "cache")) {
    if (!name.ends_with(".pipelines")) sources.push_back(bytes);
  }
  return sources;
}

TEST(Locale, WithADecimalCommaChangesNoKernel) {
  const std::vector<std::string> plain = kernel_sources();
  ASSERT_FALSE(plain.empty());
  std::locale comma;
  try {
    comma = std::locale(std::locale::classic(), "de_DE.UTF-8", std::locale::numeric);
  } catch (const std::runtime_error&) {
    GTEST_SKIP() << "the locale de_DE.UTF-8 is not installed";
  }
  const std::locale old = std::locale::global(comma);
  ASSERT_NE(std::setlocale(LC_NUMERIC, "de_DE.UTF-8"), nullptr);
  EXPECT_EQ(std::to_string(0.5), "0,500000");
  EXPECT_TRUE(kernel_sources() == plain);
  std::locale::global(old);
}

TEST(Abi, WorksFromC) {
  const std::string onnx = networks::add_one();
  EXPECT_EQ(add_one_from_c(onnx.data(), onnx.size(), 41), 42);
}

TEST(Abi, AcceptsANewerStructOnlyIfItsNewFieldsAreZero) {
  struct {
    tp::ContextDesc desc{};
    uint64_t new_field = 0;
  } newer;
  newer.desc.struct_size = sizeof newer;
  EXPECT_TRUE(tp::Context::create(newer.desc));
  newer.new_field = 1;
  EXPECT_TRUE(fails_with(tp::Context::create(newer.desc), TP_ERROR_INVALID_ARGUMENT, "does not know"));
  EXPECT_TRUE(fails_with(tp::Context::create({.struct_size = 0}), TP_ERROR_INVALID_ARGUMENT, "struct_size of 0"));
  EXPECT_TRUE(fails_with(tp::Pass().cancel(), TP_ERROR_INVALID_ARGUMENT, "`pass` is null"));
}

}  // namespace
