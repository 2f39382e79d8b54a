// Users' passes in a renderer that lives on: resizing, parameters, history and reloading.
#include <filesystem>

#include "frames.h"

namespace render {
namespace {

class UserPasses : public Frames {
 protected:
  void SetUp() override {
    settings.tone_mapper = ToneMapper::None;
    add_square(glowing(vec3(0.25F)), scaled(vec3(9)));
  }

  // Each version is dated later than the last, however coarse the file system's clock.
  void save(const char* name, std::string_view text) {
    kit::write_file(folder / name, std::as_bytes(std::span(text)));
    std::filesystem::last_write_time(tensorpass::native_path(folder / name),
                                     std::filesystem::file_time_type::clock::now() + std::chrono::seconds(++saves));
  }

  void save_kernel(const std::string& value) {
    save("k.comp", "void pixel(Pass pass, int x, int y) { store(pass.result, x, y, " + value + "); }");
  }

  void start_with(const std::string& tables, const std::string& value) {
    save("p.toml", "kernel = 'k.comp'\noutputs.result.image = 'color'\n" + tables);
    save_kernel(value);
    passes = {{.path = folder / "p.toml", .backends = "vulkan"}};
    start({4, 4});
  }

  vec3 next_frame() {
    renderer->render({parallel_camera({0, 0, 5}, {}, 0.5F)});
    return read("color").at(renderer->extent().width - 1, 2);
  }

  Scratch folder;
  int saves = 0;
};

TEST_F(UserPasses, HistoryLastsUntilACutOrAResizeAndParametersStay) {
  start_with("inputs.source.image = 'color'\ninputs.before.history = 'result'\nparameters.gain = 1",
             "load(pass.source, x, y) * pass.gain + load(pass.before, x, y)");
  EXPECT_EQ(next_frame().r, 0.25F);
  renderer->set_parameter("gain", {2});
  EXPECT_EQ(next_frame().r, 0.75F);
  renderer->reset();
  EXPECT_EQ(next_frame().r, 0.5F);
  renderer->resize({9, 3});
  EXPECT_EQ(next_frame().r, 0.5F);
  EXPECT_EQ(next_frame().r, 1);
  EXPECT_TRUE(refuses([&] { renderer->set_parameter("gian", {2}); }, "did you mean \"gain\""));
  EXPECT_TRUE(refuses([&] { renderer->set_parameter("gain", {1, 2}); }, "takes 1"));
}

TEST_F(UserPasses, APassThatAsksForJitterGetsWhatTheSamplesHad) {
  for (Vertex& vertex : scene.vertices) vertex.color = {0.5F + vertex.position.x, 0.5F - vertex.position.y, 0, 1};
  scene.materials[0] = kMatte;
  scene.nodes[0].parent_from_node = glm::mat4(1);
  start_with("inputs.source.image = 'albedo'\ninputs.source.content = 'data'\nparameters.jitter = [0, 0]",
             "vec4(4 * load(pass.source, x, y).xy - pass.jitter, 0, 1)");
  for (int frame = 0; frame < 3; ++frame) {
    EXPECT_TRUE(near(next_frame(), {3.5F, 2.5F, 0}));
    EXPECT_GT(std::abs(4 * read("albedo").at(3, 2).x - 3.5F), 0.1F);
  }
}

TEST_F(UserPasses, ABrokenEditLeavesTheLastGoodVersionRunning) {
  start_with("inputs.source.image = 'color'", "load(pass.source, x, y)");
  EXPECT_EQ(next_frame().r, 0.25F);
  EXPECT_FALSE(renderer->reload_pass(0));
  save_kernel("nonsense");
  EXPECT_THROW(renderer->reload_pass(0), std::exception);
  EXPECT_EQ(next_frame().r, 0.25F);
  save_kernel("2 * load(pass.source, x, y)");
  EXPECT_TRUE(renderer->reload_pass(0));
  EXPECT_EQ(next_frame().r, 0.5F);

  // This compiles, but does not fit the frame.
  const std::string head = "kernel = 'k.comp'\noutputs.result.image = 'color'\ninputs.source.content = 'data'\n";
  save("p.toml", head + "inputs.source.image = 'shine'");
  EXPECT_TRUE(refuses([&] { renderer->reload_pass(0); }, "no image for the input 'shine'"));
  EXPECT_FALSE(renderer->reload_pass(0));
  EXPECT_EQ(next_frame().r, 0.5F);
  save("p.toml", head + "inputs.source.image = 'depth'");
  EXPECT_TRUE(renderer->reload_pass(0));
  EXPECT_NEAR(next_frame().r, 10, 0.01);
}

}  // namespace
}  // namespace render
