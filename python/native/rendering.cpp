// Binds render::Renderer, with a director to move through the scene.
#include "python/native/rendering.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>
#include <glm/trigonometric.hpp>

#include <algorithm>
#include <list>
#include <optional>

#include "base/spelling.h"
#include "python/native/bridge.h"
#include "python/native/device.h"
#include "python/native/passes.h"
#include "python/native/values.h"
#include "render/director.h"
#include "render/renderer.h"
#include "render/scene/load.h"

namespace python {
namespace {

// The package has checked the options' types and ranges.
class Options {
 public:
  explicit Options(nb::dict options) : options_(std::move(options)) {}

  template <typename T>
  void read(const char* key, T& value) const {
    if (options_.contains(key)) value = nb::cast<T>(options_[key]);
  }
  void read_path(const char* key, std::string& path) const {
    if (options_.contains(key)) path = to_path(nb::cast<nb::bytes>(options_[key]));
  }
  template <typename Enum>
  void choose(const char* key, Enum& value, std::span<const std::string_view> choices) const {
    if (!options_.contains(key)) return;
    const auto text = nb::cast<std::string>(options_[key]);
    const auto found = std::ranges::find(choices, tensorpass::ascii_lowercase(text));
    if (found == choices.end()) kit::refuse("{} cannot be '{}'{}", key, text, tensorpass::suggest(text, choices));
    value = static_cast<Enum>(found - choices.begin());
  }

 private:
  nb::dict options_;
};

render::Settings read_settings(const Options& options) {
  render::Settings settings;
  options.choose("mode", settings.mode, render::kModeNames);
  options.choose("ao", settings.ao, render::kAoNames);
  options.choose("tone_map", settings.tone_mapper, render::kToneMapperNames);
  options.read("spp", settings.samples);
  options.read("bounces", settings.bounces);
  options.read("seed", settings.seed);
  options.read("ao_radius", settings.ao_radius);
  options.read("ao_rays", settings.ao_rays);
  options.read("exposure", settings.exposure);
  options.read("lod_error", settings.lod_error);
  options.read("lod_fade", settings.lod_fade);
  options.read("variant_distance", settings.variant_distance);
  options.read("variant_budget", settings.variant_budget);
  options.read("env_intensity", settings.environment_intensity);
  options.read("env_rotation", settings.environment_rotation);
  settings.environment_rotation = glm::radians(settings.environment_rotation);
  for (const render::Switch& effect : render::kSwitches) {
    std::string key(effect.name);
    std::ranges::replace(key, '-', '_');
    options.read(key.c_str(), settings.*effect.value);
  }
  return settings;
}

// All that a renderer is made from, with nothing left in Python's objects.
struct Order {
  std::string scene, environment;
  render::NeuralDecoding neural = render::NeuralDecoding::OnLoad;
  render::RendererDesc renderer;
  render::DirectorDesc director{.orbit_degrees = 0};
  std::list<PassSetup> setups;  // that `renderer` points into
};

// A "path"; or a "model" and its "options". Either may have a "point".
render::UserPassDesc read_user_pass(const nb::dict& given, std::list<PassSetup>& setups) {
  const Options options(given);
  render::UserPassDesc desc;
  if (given.contains("model")) {
    const PassSetup& setup = setups.emplace_back(nb::cast<PassOptions>(given["options"]));
    desc = {.path = setup.options().name,
            .backends = setup.options().backends,
            .options = setup.desc(),
            .load = [model = nb::cast<Held<tp::Model>>(given["model"])] { return kit::take(model->expose({})); }};
  }
  options.read_path("path", desc.path);
  if (given.contains("point")) options.choose("point", desc.point.emplace(), render::kPointNames);
  return desc;
}

std::vector<render::ShaderDesc> read_shaders(const nb::dict& given) {
  std::vector<render::ShaderDesc> shaders;
  for (const auto [name, path] : nb::cast<nb::dict>(given.get("materials", nb::dict())))
    shaders.push_back({.path = to_path(nb::cast<nb::bytes>(path)), .material = nb::cast<std::string>(name)});
  if (given.contains("ssao"))
    shaders.push_back({.kind = render::ShaderKind::Ssao, .path = to_path(nb::cast<nb::bytes>(given["ssao"]))});
  return shaders;
}

Order read_order(const nb::dict& given, const nb::list& passes) {
  const Options options(given);
  Order order{.renderer = {.settings = read_settings(options)}};
  if (order.renderer.settings.samples > 1) order.renderer.on_sample = check_signals;
  order.renderer.shaders = read_shaders(given);
  options.read_path("scene", order.scene);
  options.choose("neural", order.neural, render::kNeuralDecodingNames);
  options.read_path("env", order.environment);
  options.read("width", order.renderer.extent.width);
  options.read("height", order.renderer.extent.height);
  options.read("fps", order.director.frames_per_second);
  options.read("time", order.director.start_seconds);
  options.read("orbit", *order.director.orbit_degrees);
  options.read("animations", order.director.animations);
  options.read("camera", order.director.camera);
  options.read_path("camera_path", order.director.camera_path);
  for (const nb::handle entry : passes) {
    order.renderer.passes.push_back(read_user_pass(nb::cast<nb::dict>(entry), order.setups));
    options.read("curve", order.renderer.passes.back().curve);
  }
  return order;
}

std::shared_ptr<const render::GpuScene> open_scene(Device& device, const Order& order) {
  auto scene = std::make_shared<const render::GpuScene>(device.vulkan(), render::load_scene(order.scene), order.neural);
  for (const std::string& warning : scene->scene().warnings) device.log(TP_LOG_WARNING, order.scene + ": " + warning);
  return scene;
}

render::RendererDesc with_environment(const kit::Device& device, const Order& order) {
  render::RendererDesc desc = order.renderer;
  if (!order.environment.empty())
    desc.environment = std::make_shared<render::GpuEnvironment>(device, render::load_environment(order.environment));
  return desc;
}

struct FrameRequest {
  int64_t frame = 0;
  bool reset = false;
  std::string camera;  // a camera path's text, or empty
  std::vector<std::string> images;
  std::string bridge;  // its back end; empty for NumPy arrays
};

class Renderer {
 public:
  Renderer(const Held<Device>& device, Order order)
      : device_(device),
        order_(std::move(order)),
        scene_(open_scene(*device_, order_)),
        renderer_(scene_, with_environment(scene_->device(), order_)),
        director_(scene_->scene(), order_.director, render::aspect_of(order_.renderer.extent)),
        recorder_(scene_->device()) {}

  render::Renderer& inner() { return renderer_; }

  // Gives the images, unless they went over the bridge; each pass's time; and the jitter.
  nb::tuple render(const FrameRequest& request, nb::handle functions) {
    std::vector<kit::HostValue> images;
    std::vector<render::PassTime> times;
    glm::vec2 jitter{0};
    without_gil(functions, [&] {
      const std::vector<kit::DeviceValue> wanted = find_images(request.images);
      const render::RecordedFrame recorded = submit(request, wanted);
      times = recorded.times(recorder_.timestamps());
      jitter = recorded.jitter;
      renderer_.check_frame();
      renderer_.note_times(times);
      for (const render::UserPassInfo& pass : renderer_.passes()) device_->report_watch(*pass.pass, pass.name);
      if (request.bridge.empty()) images = download(wanted);
    });
    nb::list arrays;
    nb::list named_times;
    for (kit::HostValue& image : images) arrays.append(to_array(std::move(image)));
    for (const auto& [name, milliseconds] : times) named_times.append(nb::make_tuple(to_text(name), milliseconds));
    return nb::make_tuple(arrays, named_times, nb::make_tuple(jitter.x, jitter.y));
  }

 private:
  std::vector<kit::DeviceValue> find_images(const std::vector<std::string>& names) const {
    const render::FrameImages images = renderer_.images();
    std::vector<kit::DeviceValue> found;
    for (const std::string& name : names) {
      if (!images.contains(name)) {
        std::vector<std::string_view> known;
        for (const auto& entry : images) known.push_back(entry.first);
        kit::refuse("the frame has no image '{}'{}", name, tensorpass::suggest(name, known));
      }
      found.push_back({.image = images.at(name).image});
    }
    return found;
  }

  render::RecordedFrame submit(const FrameRequest& request, std::span<const kit::DeviceValue> wanted) {
    render::Shot shot = director_.shot(request.frame);
    if (!request.camera.empty())
      shot.camera = render::parse_camera_path(std::as_bytes(std::span(request.camera)), "the camera").at(0);
    if (!request.bridge.empty() && !bridge_) bridge_.emplace(scene_->device(), request.bridge);
    if (request.reset || director_.is_cut(request.frame)) renderer_.reset();
    recorder_.begin();
    render::RecordedFrame recorded = renderer_.record(recorder_, shot);
    if (!request.bridge.empty()) bridge_->take(recorder_, wanted);
    recorder_.submit();
    return recorded;
  }

  std::vector<kit::HostValue> download(std::span<const kit::DeviceValue> wanted) const {
    std::vector<kit::HostValue> images;
    for (const kit::DeviceValue& value : wanted) {
      const auto [width, height] = value.image->extent();
      images.push_back({.shape = {height, width, 4}, .floats = kit::download_rgba(scene_->device(), *value.image)});
    }
    return images;
  }

  Held<Device> device_;
  Order order_;
  std::shared_ptr<const render::GpuScene> scene_;
  render::Renderer renderer_;
  render::Director director_;
  std::optional<Bridge> bridge_;
  kit::Recorder recorder_;  // last, since it waits for the frame that uses the rest
};

}  // namespace

void bind_rendering(nb::module_& module) {
  nb::class_<Held<Renderer>>(module, "Renderer")
      .def("__init__",
           [](Held<Renderer>* self, const Held<Device>& device, const nb::dict& options, const nb::list& passes) {
             Order order = read_order(options, passes);
             const nb::gil_scoped_release released;
             new (self) Held<Renderer>(std::in_place, device, std::move(order));
           })
      .def("channels",
           [](const Held<Renderer>& self) {
             std::map<std::string, uint32_t> channels;
             for (const auto& [name, image] : self->inner().images()) channels[name] = image.channels;
             return channels;
           })
      .def("set_parameter", [](const Held<Renderer>& self, const std::string& name,
                               const std::vector<float>& values) { self->inner().set_parameter(name, values); })
      .def("render", [](const Held<Renderer>& self, int64_t frame, bool reset, std::string camera,
                        std::vector<std::string> images, std::string bridge, nb::handle functions) {
        return self->render({frame, reset, std::move(camera), std::move(images), std::move(bridge)}, functions);
      });
}

}  // namespace python
