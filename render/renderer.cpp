// Puts the renderer's passes in order, and steps through frames and their samples.
#include "render/renderer.h"

#include <glm/common.hpp>
#include <glm/geometric.hpp>

#include <algorithm>

#include "base/spelling.h"
#include "render/passes/post.h"
#include "render/passes/raster.h"
#include "render/passes/shading.h"
#include "render/path/path.h"
#include "render/scene/camera.h"
#include "render/user_pass.h"
#include "render/variants/screen_shaders.h"

namespace render {
namespace {

using UserPasses = std::vector<std::shared_ptr<UserPass>>;

void check_device(const kit::Device& device) {
  const std::string name = device.properties().deviceName;
  if (device.properties().apiVersion < VK_API_VERSION_1_3) {
    throw std::runtime_error(name + ": the renderer needs Vulkan 1.3\n  update the driver");
  }
  if (device.features().geometryShader == VK_FALSE) {
    throw std::runtime_error(name + ": the renderer needs the geometryShader feature, for triangles' numbers");
  }
}

void check_extent(const kit::Device& device, VkExtent2D extent) {
  const VkPhysicalDeviceLimits& limits = device.properties().limits;
  const uint32_t limit = std::min(limits.maxFramebufferWidth, limits.maxFramebufferHeight);
  if (std::min(extent.width, extent.height) == 0 || std::max(extent.width, extent.height) > limit) {
    kit::refuse("cannot render {}x{}: on this device each side must be from 1 to {}", extent.width, extent.height,
                limit);
  }
}

// All that decides which passes a graph has.
auto structure_of(const Settings& s) {
  return std::tuple(s.mode, s.averages(), s.shadows, s.shadow_map_side, s.ao, s.reflections, s.taa, s.auto_exposure,
                    s.bloom);
}

// Without what is applied after samples are averaged.
Settings sampling_of(Settings settings) {
  settings.samples = 1;
  settings.exposure = settings.bloom_strength = 0;
  settings.tone_mapper = ToneMapper::None;
  return settings;
}

// The pixel's centre, and then Roberts's R2 sequence in opposite pairs, so that the mean stays at the centre.
glm::vec2 sample_offset(uint32_t index) {
  const uint32_t pair = index / 2 + index % 2;
  const glm::dvec2 offset = glm::fract(0.5 + glm::dvec2(0.7548776662466927, 0.5698402909980532) * (1.0 * pair)) - 0.5;
  return index % 2 == 0 ? offset : -offset;
}

void add_times(std::vector<PassTime>& sums, std::span<const PassMark> marks, std::span<const double> timestamps) {
  for (size_t i = 0; i < marks.size(); ++i) {
    if (i == sums.size()) sums.push_back({marks[i].name});
    sums[i].milliseconds += timestamps[marks[i].timestamp] - timestamps[marks[i].timestamp - 1];
  }
}

UserPasses load_passes(const kit::Device& device, const std::vector<UserPassDesc>& descs) {
  constexpr size_t kMostPasses = 64;
  if (descs.size() > kMostPasses) kit::refuse("a frame has at most {} passes", kMostPasses);
  UserPasses passes;
  for (const UserPassDesc& desc : descs) passes.push_back(std::make_shared<UserPass>(device, desc));
  return passes;
}

std::string unique_name(const UserPasses& passes, size_t index) {
  const std::string& path = passes[index]->path();
  const auto earlier = std::ranges::count(std::span(passes).first(index), path, &UserPass::path);
  return earlier == 0 ? path : path + " (" + std::to_string(earlier + 1) + ")";
}

std::shared_ptr<const GpuEnvironment> own_environment(const GpuScene& scene) {
  return std::make_shared<GpuEnvironment>(scene.device(), make_environment(scene.scene().lighting));
}

// What outlasts a graph.
struct Lasting {
  explicit Lasting(std::shared_ptr<const GpuScene> shared)
      : scene(std::move(shared)), shaders(scene->device()), pipelines(*scene) {}

  std::shared_ptr<const GpuScene> scene;
  ShaderCache shaders;
  DrawPipelines pipelines;
  RayTracer tracer;
  std::vector<Extension> extensions;
  ScreenShaders screen_shaders;
};

// A compiled graph, with all that its passes refer to.
class Build {
 public:
  Build(Lasting& lasting, VkExtent2D extent, const Settings& settings,
        std::shared_ptr<const GpuEnvironment> environment, UserPasses user_passes)
      : state{.settings = settings,
              .environment = environment ? std::move(environment) : own_environment(*lasting.scene)},
        frame(*lasting.scene, state, lasting.shaders, extent),
        passes(std::move(user_passes)),
        infos(passes.size()),
        lasting_(lasting),
        data_(frame),
        screen_(frame, chooser, lasting.screen_shaders) {
    state.variants = &chooser;
    state.set = data_.make_set(*state.environment);
    add_sample_passes();
    sample_pass_count = frame.graph.pass_count();
    add_picture_passes();
    for (const auto& [name, image] : frame.images) frame.graph.keep(image.resource);
    frame.graph.compile();
    screen_.make_pipelines();
  }

  uint32_t drawn_instances() const { return raster_ ? raster_->drawn_instances() : 0; }
  uint64_t drawn_triangles() const { return raster_ ? raster_->drawn_triangles() : 0; }

  FrameState state;
  Frame frame;
  UserPasses passes;
  std::vector<UserPassInfo> infos;
  VariantChooser chooser;
  size_t sample_pass_count = 0;  // the graph's first passes, which run for each sample

 private:
  void add_sample_passes() {
    const Settings& settings = state.settings;
    const Resource visibility = frame.visibility = frame.add_image("visibility", VK_FORMAT_R32G32_UINT);
    const bool traces = settings.mode == Mode::Path || settings.ao == Ao::Traced;
    const Resource trees = traces ? lasting_.tracer.add_trees(frame) : Resource{};
    if (settings.mode == Mode::Path) {
      frame.images["color"] = {frame.add_image("traced", VK_FORMAT_R32G32B32A32_SFLOAT), TP_CONTENT_COLOR};
      lasting_.tracer.add_paths(frame, trees, visibility, frame["color"]);
    } else {
      raster_.emplace(frame, data_, lasting_.pipelines, visibility);
    }
    const Resource face = add_gbuffer(frame, visibility);
    screen_.add_materials(visibility, face);

    const Resource ao = frame.add_image("ao", VK_FORMAT_R32_SFLOAT);
    frame.images["ao"] = {ao, TP_CONTENT_DATA, 1};
    if (settings.ao == Ao::None) add_no_ao(frame, ao);
    if (settings.ao == Ao::Screen) screen_.add_ssao(face, ao);
    if (settings.ao == Ao::Traced) lasting_.tracer.add_occlusion(frame, trees, visibility, ao);
    add_guests(Point::AfterAo, {});

    if (raster_) {
      add_shading(frame, face);
      if (settings.reflections) add_reflections(frame, face);
      raster_->add_blended();
    }
    if (!settings.averages()) return;
    for (const char* name : {"color", "albedo", "normal"}) add_average(frame, name);
    if (settings.ao != Ao::None) add_average(frame, "ao");
  }

  void add_picture_passes() {
    const Settings& settings = state.settings;
    if (settings.taa && !settings.progressive) add_taa(frame);
    const Resource stops = add_exposure(frame);
    add_guests(Point::BeforeToneMap, stops);
    if (settings.bloom) add_bloom(frame);
    add_tone_map(frame, stops);
    add_guests(Point::AfterToneMap, stops);
  }

  // The program's and the users' passes at one point. Before tone mapping, the picture has two names.
  void add_guests(Point point, Resource stops) {
    const auto name_radiance = [&] {
      if (point == Point::BeforeToneMap) frame.images["radiance"] = frame.images.at("color");
    };
    name_radiance();
    for (const Extension& extension : lasting_.extensions) {
      if (extension.point == point) extension.add_passes(frame);
      name_radiance();
    }
    for (size_t i = 0; i < passes.size(); ++i) {
      if (passes[i]->point() != point) continue;
      infos[i] = passes[i]->add_to(frame, stops, unique_name(passes, i));
      chooser.add(infos[i].name, passes[i]->variants(), frame.extent, /*banded=*/false);
      name_radiance();
    }
  }

  Lasting& lasting_;
  SceneData data_;
  ScreenPasses screen_;
  std::optional<Raster> raster_;
};

}  // namespace

std::vector<PassTime> RecordedFrame::times(std::span<const double> timestamps) const {
  std::vector<PassTime> sums = earlier_samples;
  add_times(sums, marks, timestamps);
  return sums;
}

struct Renderer::State {
  explicit State(std::shared_ptr<const GpuScene> scene)
      : lasting(std::move(scene)),
        device(lasting.scene->device()),
        rest(rest_pose(lasting.scene->scene())),
        own(device) {}

  void rebuild(VkExtent2D extent, const Settings& settings, std::shared_ptr<const GpuEnvironment> environment,
               UserPasses passes) {
    check_extent(device, extent);
    auto next = std::make_unique<Build>(lasting, extent, settings, std::move(environment), std::move(passes));
    kit::wait_idle(device);
    build = std::move(next);
    cut = true;
  }

  void begin_frame(Shot shot);
  void begin_sample(uint32_t index, uint32_t count);

  Lasting lasting;
  const kit::Device& device;
  Pose rest;
  std::function<void()> on_sample;
  std::unique_ptr<Build> build;
  bool cut = true;
  bool relit = false;        // a setting has changed that makes the samples so far wrong
  uint32_t in_picture = 0;   // samples
  uint32_t since_reset = 0;  // samples
  kit::Recorder own;         // last, since it waits for the frame that uses the rest
};

void Renderer::State::begin_frame(Shot shot) {
  if (shot.pose.world_from_node.empty()) shot.pose = rest;
  if (shot.pose.world_from_node.size() != rest.world_from_node.size() ||
      shot.pose.joints.size() != rest.joints.size()) {
    throw std::invalid_argument("the shot's pose is of another scene");
  }
  FrameState& state = build->state;
  state.reset = std::exchange(cut, true);  // and so is the next frame, unless this one is recorded to its end
  state.age = state.reset ? 0 : state.age + 1;
  state.posed = state.reset || shot.pose != state.shot.pose;
  const bool still = !state.posed && !relit && shot.camera == state.shot.camera && shot.light == state.shot.light;
  if (!still || !state.settings.progressive) in_picture = 0;
  if (state.reset) since_reset = 0;
  relit = false;
  state.previous_shot = state.reset ? shot : std::move(state.shot);
  state.shot = std::move(shot);
  build->chooser.choose(state.settings, glm::distance(position(state.shot.camera), lasting.scene->bounds().center()));
}

// Of a frame's samples the last is at the pixel's centre, since depth and motion are taken from it.
void Renderer::State::begin_sample(uint32_t index, uint32_t count) {
  constexpr uint32_t kJitterPhases = 32;
  FrameState& state = build->state;
  const Settings& settings = state.settings;
  const bool jitters = settings.taa || settings.jitter || std::ranges::any_of(build->passes, &UserPass::wants_jitter);
  const uint32_t phase = jitters ? 1 + state.age % kJitterPhases : 0;
  state.averaged = settings.averages() || jitters;
  state.jitter = sample_offset(settings.averages() ? in_picture - index + (count - 1 - index) : phase);
  state.sample = in_picture++;
  state.noise_index = settings.seed * 0x632be5abU + since_reset++;
  state.posed = state.posed && index == 0;
  if (on_sample) on_sample();
}

Renderer::Renderer(std::shared_ptr<const GpuScene> scene, RendererDesc desc)
    : state_(std::make_unique<State>(std::move(scene))) {
  const kit::Device& device = state_->device;
  check_device(device);
  state_->lasting.extensions = std::move(desc.extensions);
  state_->lasting.screen_shaders = load_screen_shaders(*state_->lasting.scene, desc.shaders);
  state_->on_sample = std::move(desc.on_sample);
  state_->rebuild(desc.extent, desc.settings, desc.environment, load_passes(device, desc.passes));
}

Renderer::~Renderer() = default;

const Settings& Renderer::settings() const { return state_->build->state.settings; }
VkExtent2D Renderer::extent() const { return state_->build->frame.extent; }
void Renderer::reset() { state_->cut = true; }

void Renderer::set_settings(const Settings& settings) {
  Build& build = *state_->build;
  if (structure_of(settings) != structure_of(build.state.settings)) {
    return state_->rebuild(extent(), settings, build.state.environment, build.passes);
  }
  if (sampling_of(settings) != sampling_of(build.state.settings)) state_->relit = true;
  build.state.settings = settings;
}

void Renderer::resize(VkExtent2D extent) {
  const Build& build = *state_->build;
  if (extent.width == build.frame.extent.width && extent.height == build.frame.extent.height) return;
  state_->rebuild(extent, settings(), build.state.environment, build.passes);
}

void Renderer::set_environment(std::shared_ptr<const GpuEnvironment> environment) {
  state_->rebuild(extent(), settings(), std::move(environment), state_->build->passes);
}

void Renderer::set_passes(const std::vector<UserPassDesc>& passes) {
  state_->rebuild(extent(), settings(), state_->build->state.environment, load_passes(state_->device, passes));
}

void Renderer::set_shaders(const std::vector<ShaderDesc>& shaders) {
  Lasting& lasting = state_->lasting;
  ScreenShaders before = std::exchange(lasting.screen_shaders, load_screen_shaders(*lasting.scene, shaders));
  try {
    state_->rebuild(extent(), settings(), state_->build->state.environment, state_->build->passes);
  } catch (...) {
    lasting.screen_shaders = std::move(before);
    throw;
  }
}

void Renderer::set_parameter(const std::string& name, const std::vector<float>& values, std::optional<size_t> pass) {
  const UserPasses candidates = pass ? UserPasses{state_->build->passes.at(*pass)} : state_->build->passes;
  UserPasses takers;
  std::vector<std::string> others;
  for (const std::shared_ptr<UserPass>& candidate : candidates) {
    if (candidate->accepts(name, values)) takers.push_back(candidate);
    for (const auto& parameter : candidate->parameters()) others.push_back(parameter.first);
  }
  if (takers.empty()) {
    kit::refuse("no pass has a parameter '{}'{}", name,
                tensorpass::suggest(name, std::vector<std::string_view>(others.begin(), others.end())));
  }
  for (const std::shared_ptr<UserPass>& taker : takers) {
    taker->set_parameter(name, values);
    if (taker->point() == Point::AfterAo) state_->relit = true;
  }
}

bool Renderer::reload_pass(size_t index) {
  UserPasses passes = state_->build->passes;
  const std::shared_ptr<UserPass> last_good = passes.at(index);
  passes[index] = last_good->reload();
  if (!passes[index]) return false;
  try {
    state_->rebuild(extent(), settings(), state_->build->state.environment, std::move(passes));
  } catch (...) {
    last_good->restore();
    throw;
  }
  return true;
}

RecordedFrame Renderer::record(kit::Recorder& recorder, const Shot& shot) {
  const Build& build = *state_->build;
  const FrameGraph& graph = build.frame.graph;
  const uint32_t count = std::max(settings().samples, 1U);
  RecordedFrame recorded;
  state_->begin_frame(shot);
  if (count > 1) {
    kit::Recorder early(state_->device);
    for (uint32_t index = 0; index + 1 < count; ++index) {
      state_->begin_sample(index, count);
      early.begin();
      const std::vector<PassMark> marks = graph.record(early, build.sample_pass_count);
      early.submit();
      add_times(recorded.earlier_samples, marks, early.timestamps());
    }
  }
  state_->begin_sample(count - 1, count);
  recorded.marks = graph.record(recorder, graph.pass_count());
  recorded.samples = state_->in_picture;
  recorded.jitter = build.state.jitter;
  recorded.drawn_instances = build.drawn_instances();
  recorded.drawn_triangles = build.drawn_triangles();
  state_->cut = false;
  return recorded;
}

void Renderer::check_frame() {
  for (const std::shared_ptr<UserPass>& pass : state_->build->passes) pass->check_frame();
}

std::vector<PassTime> Renderer::render(const Shot& shot) {
  kit::Recorder& recorder = state_->own;
  recorder.begin();
  const RecordedFrame recorded = record(recorder, shot);
  recorder.submit();
  const std::vector<double> timestamps = recorder.timestamps();
  check_frame();
  std::vector<PassTime> times = recorded.times(timestamps);
  note_times(times);
  return times;
}

void Renderer::note_times(std::span<const PassTime> times) {
  for (const PassTime& time : times) state_->build->chooser.note_time(time.name, time.milliseconds);
}

std::map<std::string, std::vector<std::string>> Renderer::variants() const { return state_->build->chooser.in_use(); }

FrameImages Renderer::images() const {
  const Frame& frame = state_->build->frame;
  FrameImages images;
  for (const auto& [name, image] : frame.images)
    images[name] = {&frame.graph[image.resource], image.content, image.channels};
  return images;
}

std::vector<UserPassInfo> Renderer::passes() const {
  std::vector<UserPassInfo> infos = state_->build->infos;
  for (size_t i = 0; i < infos.size(); ++i) {
    infos[i].pass = &state_->build->passes[i]->pass();
    infos[i].parameters = state_->build->passes[i]->parameters();
  }
  return infos;
}

}  // namespace render
