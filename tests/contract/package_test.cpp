// Packages through the API: from memory, reloaded, and on cards that they were and were not made for.
#include <array>

#include "base/file.h"
#include "contract/support/fixture.h"
#include "files/scratch.h"

namespace {

void write_package(const std::string& onnx, const std::string& path, const char* architectures) {
  shared_host().context().write_package(load(onnx), {.path = path.c_str(), .architectures = architectures}).check();
}

// A machine with a cold cache and no NVRTC.
struct Player {
  explicit Player(bool compute_queue = false)
      : host({.validation = true,
              .compute_queue = compute_queue,
              .cache_directory = "",
              .log = [this](tp_log_level, const char* text) { log += text + std::string("\n"); }}) {}

  bool logged(std::string_view words) const { return log.find(words) != std::string::npos; }

  // Of a package of networks::unet. Gives the back end that ran.
  std::string run(const std::string& path, const char* backends) const {
    const tp::Model model = *tp::Model::load({.path = path.c_str()});
    const std::array input{random_image({37, 23})};
    kit::Runner runner(host, model, {.flags = TP_PASS_DEBUG, .backends = backends});
    EXPECT_LT(largest_difference(runner.run(input)[0].floats, reference(load(networks::unet()), input[0])), 5e-3);
    return runner.pass().info().backend;
  }

  ScopedVariable no_nvrtc{"TENSORPASS_NVRTC_LIBRARY", "no-such-library"};
  std::string log;
  kit::Host host;
};

TEST(Package, OpensFromMemoryAndReloadsFromItsFile) {
  const Scratch scratch;
  const std::string path = scratch / "pass.tpk";
  write_package(networks::add_one(), path, "vulkan");
  const tp::Model from_memory = load(tensorpass::read_file(path));
  EXPECT_EQ(reference(from_memory, {.shape = {1, 1, 4}, .floats = {1, 2, 3, 4}}), (std::vector<float>{2, 3, 4, 5}));

  tp::Pass pass = *shared_host().context().compile(*tp::Model::load({.path = path.c_str()}), {.backends = "vulkan"});
  pass.reserve({{2, 2}}).check();
  EXPECT_FALSE(*pass.reload());
  write_package(networks::box(), path, "vulkan");
  EXPECT_TRUE(*pass.reload());
  const kit::GpuImage image = filled_image({2, 2}, 1);
  run_frame(pass, image.binding(), image.binding());
  EXPECT_EQ(kit::download_rgba(device(), image)[0], 4);
}

// On an NVIDIA card of sm_80 or later.
class PackageOnCuda : public testing::Test {
 protected:
  void SetUp() override {
    if (!shared_host().context().probe("cuda")) GTEST_SKIP() << "cuda does not run here";
  }

  Scratch scratch_;
  std::string path_ = scratch_ / "unet.tpk";
};

TEST_F(PackageOnCuda, ForThisCardCompilesNothing) {
  write_package(networks::unet(), path_, "all");
  for (const bool compute_queue : {false, true}) {
    const Player player(compute_queue);
    for (const char* backend : {"cuda", "cuda-interop", "vulkan"}) EXPECT_EQ(player.run(path_, backend), backend);
    EXPECT_FALSE(player.logged("to compile") || player.logged("PTX") || player.logged("compiled here")) << player.log;
  }
}

TEST_F(PackageOnCuda, ForAnEarlierCardRunsFromItsPtxAndSaysSo) {
  for (const char* architecture : {"sm_75", "sm_86"}) {
    write_package(networks::unet(), path_, architecture);
    const Player player;
    if (player.run(path_, "auto") != "cuda") {
      EXPECT_TRUE(player.logged("not using cuda: ")) << player.log;
      GTEST_SKIP() << "the driver cannot compile this PTX: " << player.log;
    }
    EXPECT_EQ(player.run(path_, "cuda-interop"), "cuda-interop");
    const bool has_its_cubins = architecture == std::string_view("sm_86") && !player.logged("PTX");
    EXPECT_TRUE(has_its_cubins || player.logged(std::string("runs from its PTX for ") + architecture)) << player.log;
  }
}

TEST_F(PackageOnCuda, ForNoSuchCardFallsBackWithAReason) {
  write_package(networks::unet(), path_, "vulkan");
  const Player player;
  EXPECT_EQ(player.run(path_, "auto"), "vulkan");
  EXPECT_TRUE(player.logged("it was compiled for vulkan, and this card is sm_")) << player.log;
  EXPECT_FALSE(player.logged("to compile")) << player.log;
}

}  // namespace
