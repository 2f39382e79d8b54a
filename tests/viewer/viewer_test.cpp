// The viewer's state and actions, with no window.
#include <glm/geometric.hpp>

#include <cmath>
#include <cstring>
#include <numbers>
#include <thread>

#include "apps/viewer/files.h"
#include "apps/viewer/navigation.h"
#include "apps/viewer/session.h"
#include "base/path.h"
#include "base/stopwatch.h"
#include "files/scratch.h"
#include "render/scene/camera.h"
#include "render/scene/load.h"

namespace viewer {
namespace {

glm::vec3 focus(const render::Camera& camera) {
  return render::position(camera) - glm::vec3(camera.world_from_camera[2]) * camera.focus_distance;
}

TEST(Navigation, AnOrbitKeepsItsFocusAndStaysUpright) {
  render::Camera camera = render::look_at({1, 2, 8}, {1, 2, 3});
  EXPECT_LT(render::position(orbit(camera, {0.1F, 0})).x, 1) << "the scene follows a drag to the right";
  for (int step = 0; step < 1000; ++step) camera = orbit(camera, {0.013F, 0.01F});
  EXPECT_LT(glm::distance(focus(camera), {1, 2, 3}), 1e-3);
  EXPECT_EQ(camera.world_from_camera[0].y, 0);
  EXPECT_GT(camera.world_from_camera[1].y, 0);
  EXPECT_GT(render::position(camera).y, 6.9);
}

TEST(Navigation, LookingPanningAndZooming) {
  const render::Camera camera = render::look_at({0, 0, 5}, {0, 0, 0});
  EXPECT_EQ(render::position(look(camera, {0.2F, 0.1F})), render::position(camera));
  EXPECT_GT(focus(look(camera, {0.2F, 0})).x, 0);
  EXPECT_NEAR(focus(pan(camera, {0, 0.5F})).y, 5 * std::tan(camera.vertical_fov / 2), 1e-5);
  render::Camera close = camera;
  for (int notch = 0; notch < 1000; ++notch) close = dolly(close, 1);
  EXPECT_GT(close.focus_distance, close.near_plane);
  EXPECT_LT(glm::length(focus(close)), 1e-4);
}

std::shared_ptr<Texels> row_of(const std::vector<float>& values, tp_content content = TP_CONTENT_DATA) {
  return std::make_shared<Texels>(
      Texels{"x", kit::from_floats(static_cast<uint32_t>(values.size()), 1, 1, values), content, 1});
}

std::vector<int> codes(const kit::Image& image, size_t channel) {
  std::vector<int> all;
  for (size_t at = channel; at < image.data.size(); at += 4) all.push_back(static_cast<int>(image.data[at]));
  return all;
}

TEST(Picture, DataIsStretchedAndFaultsStandOut) {
  const auto texels = row_of({-2, 0, 8, NAN, INFINITY});
  const Range range = natural_range(*texels, {});
  EXPECT_EQ(range, (Range{-2, 8}));
  const Picture picture = paint(texels, {}, range);
  EXPECT_EQ(codes(picture.shown, 0), (std::vector{0, 51, 255, 255, 255}));
  EXPECT_EQ(codes(picture.shown, 1), (std::vector{0, 51, 255, 0, 0}));
  EXPECT_TRUE(
      refuses([&] { measure(paint(row_of({0, 0, 0, 0, 0}), {}, range), picture); }, "B: the pixel at (3, 0) is NaN"));
}

TEST(Picture, HalvesOfLightAreEncoded) {
  const auto texels = row_of({-1, 0.5F, 7}, TP_CONTENT_COLOR);
  texels->stored = kit::convert(texels->stored, 1, kit::SampleType::F16);
  EXPECT_EQ(codes(paint(texels, {}, natural_range(*texels, {})).shown, 1), (std::vector{0, 188, 255}));
}

TEST(Picture, TheSmallerIsEnlargedForTheFigures) {
  const Figures figures = measure(paint(row_of({0, 12}), {}, {}), paint(row_of({0, 3, 9, 12}), {}, {}));
  EXPECT_TRUE(figures.resized);
  EXPECT_EQ(figures.comparison.largest_error, 0);
}

TEST(Files, AScreenshotReplacesNone) {
  const Scratch scratch;
  EXPECT_EQ(next_screenshot_stem(scratch / "new"), scratch / "new/tensorpass-0001");
  kit::write_file(scratch / "tensorpass-0041-a.exr", {});
  EXPECT_EQ(tensorpass::file_name(next_screenshot_stem(scratch / "")), "tensorpass-0042");
}

void write_text(const std::string& path, std::string_view text) {
  kit::write_file(path, std::as_bytes(std::span(text)));
}

// A square that slides to the right for two seconds.
render::Scene load_sliding(const std::string& path) {
  render::Scene scene = render::load_scene(path);
  scene.animations.push_back(
      {.name = "slide",
       .channels =
           {{.node = 0, .property = render::Property::Translation, .times = {0, 2}, .values = {0, 0, 0, 1, 0, 0}}},
       .duration = 2});
  return scene;
}

class Sessions : public testing::Test {
 protected:
  Sessions() {
    write_text(scratch / "square.obj", "v -1 -1 0\nv 1 -1 0\nv 1 1 0\nv -1 1 0\nf 1 2 3 4\n");
    options.request = {.scene = scratch / "square.obj", .size = {33, 25}};
    for (viewer::Setup& setup : options.request.setups) setup.settings.shadows = false;
    options.device.validation = true;
    options.screenshot_folder = scratch / "shots";
    options.hooks.load_scene = load_sliding;
  }

  template <typename Condition>
  static void run_until(Session& session, const Condition& condition) {
    const tensorpass::Stopwatch watch;
    do {
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
      session.update(0);
      if (watch.milliseconds() > 240e3) throw std::runtime_error("gave up waiting: " + session.status());
    } while (!condition());
  }

  static const Report& settle(Session& session) {
    run_until(session, [&] { return session.settled(); });
    for (const std::string& error : session.report().errors) EXPECT_EQ(error.find("validation"), error.npos) << error;
    return session.report();
  }

  static const Texels& texels(Session& session, size_t side = kB) {
    const Report& report = settle(session);
    if (!report.sides[side].picture) throw std::runtime_error("no picture: " + testing::PrintToString(report.errors));
    return *report.sides[side].picture->texels;
  }

  Scratch scratch;
  Options options;
};

TEST_F(Sessions, SlowLoadingAndBadFilesLeaveTheSceneThatWasShown) {
  std::promise<void> release;
  options.hooks.load_scene = [gate = release.get_future().share()](const std::string& path) {
    if (path.ends_with("slow.obj")) gate.wait();
    return load_sliding(path);
  };
  Session session(options, [] {});
  const Texels first = texels(session);

  session.open({scratch / "slow.obj"});
  session.move_camera([](const render::Camera& camera) { return dolly(camera, -5); });
  run_until(session, [&] { return !session.report().sides[kB].picture->texels->same_as(first); });
  EXPECT_EQ(session.status(), "Loading slow.obj...");
  release.set_value();
  ASSERT_EQ(settle(session).errors.size(), 1);
  EXPECT_NE(session.messages().at(0).text.find("slow.obj"), std::string::npos);
  EXPECT_EQ(tensorpass::file_name(session.report().scene->path), "square.obj");
  session.dismiss(session.messages().at(0).text);
  EXPECT_TRUE(session.messages().empty());

  write_text(scratch / "slow.obj", "v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n");
  run_until(session, [&] { return session.report().scene->path.ends_with("slow.obj"); });
  EXPECT_TRUE(settle(session).errors.empty());
  EXPECT_FALSE(session.request.view.camera) << "a new scene is framed afresh";
  const Texels triangle = texels(session);
  session.restart();
  EXPECT_TRUE(texels(session).same_as(triangle));
}

TEST_F(Sessions, AnimationAndThePicker) {
  Session session(options, [] {});
  session.request.pick = {"depth"};
  const size_t on_the_left = 12 * 33 + 8;
  EXPECT_GT(texels(session).at(on_the_left, 0), 0);
  session.request.view.loop = false;
  session.controls.playing = true;
  session.update(100);
  session.update(1.5);
  EXPECT_EQ(session.request.view.seconds, 1.5);
  session.update(1.5);
  EXPECT_EQ(session.request.view.seconds, 2);
  EXPECT_FALSE(session.controls.playing);
  EXPECT_EQ(texels(session).at(on_the_left, 0), 0);

  const std::vector<std::string> names = session.report().sides[kB].contents->images;
  std::set<std::string> seen;
  for (size_t step = 0; step < names.size(); ++step) {
    session.step_pick(1);
    seen.insert(texels(session).name);
  }
  EXPECT_EQ(seen, std::set(names.begin(), names.end()));
  session.request.pick = {.name = "normal", .channel = 2};
  session.save_screenshot();
  EXPECT_FLOAT_EQ(texels(session).at(12 * 33 + 20, 2), 1);
  EXPECT_EQ(kit::read_image(scratch / "shots/tensorpass-0001-b.exr").width, 33);
  EXPECT_TRUE(session.messages().empty());
}

TEST_F(Sessions, AnUpscalerMatchesTheOtherSideAndShowsItsTensors) {
  const std::string path = TENSORPASS_EXAMPLES "/upscaler/upscaler.onnx";
  options.backends = "vulkan";
  Session session(options, [] {});
  session.open({path});
  const Report& report = settle(session);
  EXPECT_EQ(report.sides[kA].rendered, glm::uvec2(32, 24));
  EXPECT_EQ(report.sides[kB].rendered, glm::uvec2(16, 12));
  ASSERT_TRUE(report.figures);
  EXPECT_FALSE(report.figures->resized);
  EXPECT_GT(report.figures->comparison.psnr_db, 15);
  EXPECT_EQ(session.describe(kB), "raster, upscaler.onnx on vulkan");
  const FrameTimes& times = *session.times(kB).back();
  const auto own = std::ranges::find(times, path, &FrameTimes::value_type::first);
  EXPECT_TRUE(own != times.end() && own->second > 0);

  const std::vector<TensorInfo> tensors = report.sides[kB].contents->passes.at(0).tensors;
  const auto wide =
      std::ranges::find_if(tensors, [](const TensorInfo& each) { return each.shape.size() == 4 && each.shape[1] > 4; });
  ASSERT_NE(wide, tensors.end());
  session.request.pick = {wide->name, path};
  const Texels first = texels(session);
  EXPECT_EQ(first.name, wide->name);
  EXPECT_EQ(first.stored.width, 16);
  EXPECT_EQ(report.sides[kB].channel_count, wide->shape[1]);
  EXPECT_EQ(session.figures(), "A shows color, and B shows " + wide->name);
  session.step_pick(-1);
  EXPECT_EQ(session.request.pick.channel, wide->shape[1] - 1);
  EXPECT_FALSE(texels(session).same_as(first));
}

TEST_F(Sessions, APassThatStartsBrokenRunsOnceMended) {
  write_text(scratch / "k.toml",
             "kernel = 'k.comp'\ninputs = ['color']\noutputs.result.image = 'color'\nparameters.level = 0.25\n");
  write_text(scratch / "k.comp", "void pixel(");
  Session session(options, [] {});
  session.open({scratch / "k.toml"});
  EXPECT_TRUE(texels(session).same_as(texels(session, kA)));
  EXPECT_NE(session.messages().at(0).text.find("k.comp"), std::string::npos);
  write_text(scratch / "k.comp", "void pixel(Pass pass, int x, int y) { store(pass.result, x, y, vec4(pass.level)); }");
  run_until(session, [&] { return session.messages().empty(); });
  EXPECT_EQ(texels(session).at(0, 0), 0.25F);
  session.request.setups[kB].parameters[{kEveryPass, "level"}] = {0.5F};
  session.request.setups[kB].parameters[{kEveryPass, "levle"}] = {1};
  EXPECT_EQ(texels(session).at(0, 0), 0.5F);
  EXPECT_NE(session.messages().at(0).text.find("levle"), std::string::npos);

  write_text(scratch / "k.comp",
             "void pixel(Pass pass, int x, int y) { store(pass.result, x, y, vec4(log(-pass.level))); }");
  run_until(session, [&] { return !session.report().warnings.empty(); });
  EXPECT_NE(session.report().warnings[0].find("k.toml"), std::string::npos);
}

TEST_F(Sessions, APassesErrorStaysWhileAnotherPassReloads) {
  const auto save_kernel = [&](const std::string& name, const std::string& color) {
    write_text(scratch / (name + ".comp"),
               "void pixel(Pass pass, int x, int y) { store(pass.result, x, y, " + color + "); }");
  };
  for (const std::string name : {"first", "second"}) {
    write_text(scratch / (name + ".toml"),
               "kernel = '" + name + ".comp'\ninputs = ['color']\noutputs.result.image = 'color'\n");
    save_kernel(name, "vec4(0.25)");
  }
  Session session(options, [] {});
  session.open({scratch / "first.toml", scratch / "second.toml"});
  EXPECT_EQ(texels(session).at(0, 0), 0.25F);
  save_kernel("first", "nonsense");
  run_until(session, [&] { return !session.messages().empty(); });
  save_kernel("second", "vec4(0.5)");
  run_until(session, [&] { return texels(session).at(0, 0) == 0.5F; });
  ASSERT_EQ(session.messages().size(), 1U);
  EXPECT_NE(session.messages()[0].text.find("first.comp"), std::string::npos);
  save_kernel("first", "vec4(1)");
  run_until(session, [&] { return session.messages().empty(); });
}

TEST_F(Sessions, TheReferenceConvergesAndStartsAgainWhenTheCameraMoves) {
  std::atomic<int> shots = 0, renderers = 0;
  options.hooks.amend_shot = [&](render::Shot&) { ++shots; };
  options.hooks.amend_renderer = [&](const render::GpuScene&, render::RendererDesc&) { ++renderers; };
  Session session(options, [] {});
  session.make_reference(kA);
  session.request.setups[kA].sample_limit = 24;
  const Report& report = settle(session);
  EXPECT_EQ(session.describe(kA), "path, 24 spp");
  ASSERT_TRUE(report.figures);
  EXPECT_GT(report.figures->comparison.psnr_db, 20);
  session.request.setups[kA].sample_limit = 4;
  session.move_camera([](const render::Camera& camera) { return orbit(camera, {0.1F, 0}); });
  EXPECT_EQ(settle(session).sides[kA].samples, 4);
  EXPECT_EQ(renderers, 2);
  EXPECT_GE(shots, 2);
}

TEST_F(Sessions, AMissingDeviceIsAMessage) {
  options.device.name = "no such device";
  Session session(options, [] {});
  EXPECT_NE(settle(session).errors.at(0).find("no such device"), std::string::npos);
}

}  // namespace
}  // namespace viewer
