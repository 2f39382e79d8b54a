// A pass with a GLSL kernel, which runs through the library as it would in any host.
#include <algorithm>
#include <cmath>
#include <deque>
#include <random>

#include "base/parallel.h"
#include "embedded/kernel_rate_glsl.h"
#include "render/scene/camera.h"
#include "render/variants/glsl.h"
#include "render/variants/screen_shaders.h"
#include "studio/simplify/kernel_pass.h"
#include "studio/simplify/subject.h"

namespace studio::simplify {
namespace {

VkExtent2D extent_of(const kit::HostValue& image) {
  return {static_cast<uint32_t>(image.shape[1]), static_cast<uint32_t>(image.shape[0])};
}

VkFormat format_for(const tp::Port& port) {
  return port.content == TP_CONTENT_DATA ? VK_FORMAT_R32G32B32A32_SFLOAT : VK_FORMAT_R16G16B16A16_SFLOAT;
}

// What the renderer gives the pass in each shot.
std::vector<PassFrame> render_inputs(const kit::Device& device, const Options& options, const KernelPass& pass,
                                     Views views) {
  constexpr std::string_view kInput = "input ";
  views.renderer.passes = {{.path = options.shader, .load = [&] { return pass.load(); }, .names_inputs = true}};
  render::Renderer renderer(views.scene, views.renderer);
  std::vector<PassFrame> frames;
  for (const render::Shot& shot : views.shots) {
    constexpr float kTurnInAFrame = 0.01F;  // so that there is motion
    renderer.reset();
    renderer.render({render::orbit(shot.camera, -kTurnInAFrame), shot.pose});
    renderer.render(shot);
    PassFrame& frame = frames.emplace_back();
    for (const auto& [name, each] : renderer.images()) {
      const VkExtent2D size = each.image->extent();
      if (name.starts_with(kInput))
        frame.push_back(
            {name.substr(kInput.size()), {size.height, size.width, 4}, kit::download_rgba(device, *each.image)});
    }
  }
  return frames;
}

// Each value is at one end of the range that its channel has, or is 0: flat in the top half, and noise below.
PassFrame harsh_version(PassFrame frame) {
  std::minstd_rand random;
  for (kit::HostValue& image : frame) {
    std::array<std::array<float, 3>, 4> choices{};
    for (size_t at = 0; at < image.floats.size(); ++at) {
      auto& [zero, least, most] = choices[at % 4];
      least = std::min(least, image.floats[at]);
      most = std::max(most, image.floats[at]);
    }
    for (size_t at = 0; at < image.floats.size(); ++at) {
      const size_t sixth = at * 6 / image.floats.size();
      image.floats[at] = choices[at % 4][sixth < 3 ? sixth : random() % 3];
    }
  }
  return frame;
}

class PassSubject : public Subject {
 public:
  PassSubject(const kit::Device& device, const Options& options)
      : device_(device), pass_(options), model_(pass_.load()), recorder_(device) {
    kind = render::ShaderKind::Pass;
    text = render::read_glsl(pass_.kernel_path(), false);
    prelude = pass_.prelude();
    entries = {"pixel", "run"};
    if (!pass_.pixel_outputs().empty()) stages = {"pixel"};
    check_ports(options);
    kit::take(device.context().compile(model_));
    other_files = pass_.other_files();
    Views views = options.read_frames ? Views() : options.load_views();
    setting = views.setting;
    const std::vector<PassFrame> frames =
        options.read_frames ? options.read_frames(model_) : render_inputs(device, options, pass_, std::move(views));
    for (const PassFrame& frame : frames) add_frame(frame);
    add_frame(harsh_version(frames.front()));
    frame_count = frames.size();
    has_harsh_frame = true;
    extent = frames_.front().outputs.front().extent;
  }

  std::string write(const Candidate& candidate, const std::string& folder, const std::string& name) const override {
    const bool is_coarse = !candidate.rates.empty();
    kit::write_text(folder + "/" + name + ".comp",
                    with_heading(candidate, candidate.code + (is_coarse ? coarse_entry(candidate.rates[0]) : "")));
    kit::write_text(
        folder + "/" + name + ".toml",
        pass_.format(folder, name + ".comp", is_coarse ? render::coarse_tile(candidate.rates[0].spacing) : 0));
    return name + ".toml";
  }

  void load(std::span<const std::string> paths) override {
    std::vector<tp::Pass> passes(paths.size());
    tensorpass::parallel_for(paths.size(), [&](size_t i) {
      const tp::Model model = kit::take(tp::Model::load({.path = paths[i].c_str()}));
      passes[i] = kit::take(device_.context().compile(model, {.flags = TP_PASS_NO_SANITIZE}));
    });
    passes_ = std::move(passes);
    reserved_.assign(paths.size(), {});
  }

  Run run(size_t variant, size_t frame_index) override {
    const Frame& frame = frames_[frame_index];
    tp::Pass& pass = passes_[variant];
    if (reserved_[variant] != frame.sizes) kit::check(pass.reserve({frame.inputs.front().extent, frame.inputs}));
    reserved_[variant] = frame.sizes;
    Run result{.images = frame.compared};
    const int repeats = model_.info().has_history == VK_TRUE ? 3 : 1;
    for (int repeat = 0; repeat < repeats; ++repeat) {
      recorder_.begin();
      recorder_.timestamp();
      recorder_.record(pass, {frame.inputs, frame.outputs, repeat == 0});
      recorder_.timestamp();
      recorder_.submit();
      result.milliseconds = recorder_.timestamps().back();
      kit::check(pass.collect());
    }
    while (const std::optional<tp::WatchReport> report = pass.poll_watch()) result.faults += report->count;
    return result;
  }

 private:
  struct Frame {
    std::list<kit::GpuImage> images;
    std::vector<tp::Binding> inputs, outputs;
    std::vector<std::pair<uint32_t, uint32_t>> sizes;  // of the inputs
    std::vector<render::FrameImage> compared;
  };

  void check_ports(const Options& options) {
    for (const std::vector<tp::Port>* ports : {&inputs_, &outputs_}) {
      const auto buffer = std::ranges::find(*ports, TP_PORT_BUFFER, &tp::Port::kind);
      if (buffer != ports->end())
        kit::refuse("{}: '{}' is a buffer, and FLIP can judge only a pass of images", options.shader, buffer->name);
    }
    if (std::ranges::count(inputs_, TP_PORT_IMAGE, &tp::Port::kind) == 0)
      kit::refuse("{}: it reads no image", options.shader);
    for (const tp::Port& port : outputs_) {
      if (options.image.empty() || options.image == port.name) image_names.emplace_back(port.name);
    }
    if (image_names.empty()) kit::refuse("{}: it has no output '{}'", options.shader, options.image);
  }

  void add_frame(const PassFrame& values) {
    Frame& frame = frames_.emplace_back();
    for (const tp::Port& port : inputs_) {
      const auto value = std::ranges::find(values, port.name, &kit::HostValue::name);
      if (port.kind != TP_PORT_IMAGE) continue;
      const kit::GpuImage& image =
          frame.images.emplace_back(device_, kit::ImageDesc{extent_of(*value), format_for(port)});
      kit::upload_rgba(device_, image, value->floats);
      frame.inputs.push_back(image.binding(port.name));
      frame.sizes.emplace_back(image.extent().width, image.extent().height);
    }
    for (uint32_t index = 0; index < outputs_.size(); ++index) {
      const tp::Port& port = outputs_[index];
      const VkExtent2D size = kit::take(model_.output_extent({frame.inputs.front().extent, frame.inputs}, index));
      const kit::GpuImage& image = frame.images.emplace_back(device_, kit::ImageDesc{size, format_for(port)});
      frame.outputs.push_back(image.binding(port.name));
      if (std::ranges::count(image_names, port.name) != 0)
        frame.compared.push_back({&image, port.content, port.channel_count});
    }
  }

  std::string coarse_entry(const Rate& rate) const {
    const std::vector<std::string>& outputs = pass_.pixel_outputs();
    std::string each;
    for (size_t i = 0; i < outputs.size(); ++i) each += fmt::format(" DO({}, {})", i, outputs[i]);
    return fmt::format(
        "\n#define TP_RATE {}\n#define TP_TOLERANCE {}\n#define TP_VALUES {}\n#define TP_FIRST_OUTPUT {}\n#define "
        "TP_OUTPUTS(DO){}\n\n"
        "{}\n{}\nvoid run(Pass pass) {{ tp_shade_coarsely(pass); }}\n",
        rate.spacing, rate.tolerance, outputs.size(), outputs[0], each, embedded::kernel_rate_glsl,
        *render::own_shader("render/variants/coarse.glsl"));
  }

  const kit::Device& device_;
  KernelPass pass_;
  tp::Model model_;
  std::vector<tp::Port> inputs_ = kit::take(model_.ports(TP_INPUT));
  std::vector<tp::Port> outputs_ = kit::take(model_.ports(TP_OUTPUT));
  std::deque<Frame> frames_;
  std::vector<tp::Pass> passes_;
  std::vector<std::vector<std::pair<uint32_t, uint32_t>>> reserved_;  // for each pass
  kit::Recorder recorder_;
};

}  // namespace

std::unique_ptr<Subject> make_pass_subject(const kit::Device& device, const Options& options) {
  return std::make_unique<PassSubject>(device, options);
}

}  // namespace studio::simplify
