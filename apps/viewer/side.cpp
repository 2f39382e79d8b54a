// Builds, reloads and runs one set-up's renderer.
#include "apps/viewer/side.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>
#include <utility>

#include "apps/viewer/files.h"
#include "kit/runner.h"

namespace viewer {
namespace {

// Large enough for a network that crops, and small enough to cost nothing.
constexpr VkExtent2D kFirstExtent{128, 128};

tp::Model load_with_tensor(const std::string& path, const std::string& tensor) {
  const std::array<const char*, 1> names{tensor.c_str()};
  tp::Model model = kit::take(tp::Model::load({.path = path.c_str()}));
  const std::vector<tp::Port> outputs = kit::take(model.ports(TP_OUTPUT));
  const auto gives_it = [&](const tp::Port& port) { return port.kind == TP_PORT_BUFFER && tensor == port.name; };
  return std::ranges::any_of(outputs, gives_it) ? std::move(model) : kit::take(model.expose(names));
}

render::UserPassDesc pass_desc(const PassChoice& choice, const SideKey& key, const Options& options) {
  render::UserPassDesc desc{choice.path, choice.point, choice.curve, choice.backends, options.pass};
  desc.options.precision = choice.precision;
  if (choice.path == key.tensor_pass) {
    desc.load = [path = choice.path, tensor = key.tensor] { return load_with_tensor(path, tensor); };
  }
  return desc;
}

std::vector<ParameterInfo> list_parameters(const render::UserPassInfo& pass) {
  std::vector<ParameterInfo> parameters;
  for (const tp::Port& port : kit::take(pass.model->ports(TP_INPUT))) {
    if (port.kind != TP_PORT_PARAMETER || !pass.parameters.contains(port.name)) continue;
    ParameterInfo& parameter =
        parameters.emplace_back(ParameterInfo{port.name, std::vector<float>(port.channel_count)});
    if (port.default_values != nullptr)
      std::copy_n(port.default_values, port.channel_count, parameter.defaults.begin());
    if (port.min_value < port.max_value) parameter.range = {port.min_value, port.max_value};
  }
  return parameters;
}

std::vector<TensorInfo> list_tensors(const tp::Model& model) {
  std::vector<TensorInfo> tensors;
  const auto add = [&](const char* name, const tp::Shape& shape) {
    if (std::ranges::find(tensors, name, &TensorInfo::name) != tensors.end()) return;
    tensors.push_back({name, {shape.extents, shape.extents + shape.rank}});
  };
  for (const tp::TensorInfo& tensor : kit::take(model.tensors())) add(tensor.name, tensor.shape);
  for (const tp::Port& port : kit::take(model.ports(TP_OUTPUT))) {
    if (port.kind == TP_PORT_BUFFER && port.element_type == TP_ELEMENT_FLOAT32) add(port.name, port.shape);
  }
  return tensors;
}

// A tensor as planes. Any further axes in front count as channels, unless the channels come last.
struct Planes {
  size_t count = 1, width = 1, height = 1;
};

Planes as_planes(const tp::Shape& shape, bool channels_last) {
  std::vector<size_t> extents(shape.extents, shape.extents + shape.rank);
  const auto pop = [&]() -> size_t {
    if (extents.empty()) return 1;
    const size_t last = extents.back();
    extents.pop_back();
    return last;
  };
  Planes planes;
  if (channels_last) planes.count = pop();
  planes.width = pop();
  planes.height = pop();
  (channels_last ? planes.height : planes.count) *=
      std::accumulate(extents.begin(), extents.end(), size_t{1}, std::multiplies());
  return planes;
}

// A plane with a side too long for a texture is wrapped into a square.
kit::Image blank_plane(const Planes& planes) {
  constexpr size_t kLongestSide = 8192;
  size_t width = planes.width, height = planes.height;
  if (std::max(width, height) > kLongestSide) {
    width = height = static_cast<size_t>(std::ceil(std::sqrt(static_cast<double>(width * height))));
  }
  return kit::make_image(static_cast<uint32_t>(width), static_cast<uint32_t>(height), 1, kit::SampleType::F32);
}

// Passes of one name, such as the levels of the bloom, count as one.
FrameTimes sum_by_name(const std::vector<render::PassTime>& passes) {
  FrameTimes times;
  for (const auto& [name, milliseconds] : passes) {
    auto known = std::ranges::find(times, name, &FrameTimes::value_type::first);
    (known != times.end() ? *known : times.emplace_back(name, 0)).second += milliseconds;
  }
  return times;
}

}  // namespace

Side::Side(SideKey key, const render::Settings& settings, const Options& options)
    : key_(std::move(key)),
      options_(options),
      device_(key_.scene->device()),
      running_(key_.passes),
      recorder_(device_) {
  stamp_at_build_ = stamp();
  try {
    build(settings);
  } catch (const std::exception&) {
    build_error_ = current_error();
    running_.clear();
    build({});
  }
}

void Side::build(const render::Settings& settings) {
  render::RendererDesc desc{.extent = kFirstExtent, .settings = settings};
  if (build_error_.empty()) desc.shaders = options_.shaders;
  for (const PassChoice& choice : running_) desc.passes.push_back(pass_desc(choice, key_, options_));
  if (options_.hooks.amend_renderer) options_.hooks.amend_renderer(*key_.scene, desc);
  renderer_ = std::make_unique<render::Renderer>(key_.scene, std::move(desc));
  describe();
}

uint64_t Side::stamp() const {
  uint64_t sum = 0;
  for (const PassChoice& choice : key_.passes) sum += neighbourhood_stamp(choice.path);
  return sum;
}

std::optional<uint64_t> Side::retry_stamp() const {
  const uint64_t now = build_error_.empty() ? stamp_at_build_ : stamp();
  return now != stamp_at_build_ ? std::optional(now) : std::nullopt;
}

void Side::describe() {
  Contents contents;
  has_history_ = false;
  for (const render::UserPassInfo& pass : renderer_->passes()) {
    contents.passes.push_back({running_.at(contents.passes.size()).id, pass.path, pass.pass->info().backend, pass.point,
                               list_parameters(pass), list_tensors(*pass.model)});
    has_history_ = has_history_ || pass.model->info().has_history == VK_TRUE;
  }
  const render::FrameImages images = renderer_->images();
  for (const auto& entry : images) contents.images.push_back(entry.first);
  const double ratio = static_cast<double>(images.at("color").image->extent().width) / renderer_->extent().width;
  magnification_ = std::max(1U, static_cast<uint32_t>(std::lround(ratio)));
  report_.contents = std::make_shared<Contents>(std::move(contents));
}

void Side::start_reload() {
  if (running_.empty() || reload_.valid()) return;
  reload_ = std::async(std::launch::async, [this] {
    ReloadErrors changed;
    for (size_t index = 0; index < running_.size(); ++index) {
      try {
        if (renderer_->reload_pass(index)) changed[index] = "";
      } catch (const std::exception&) {
        changed[index] = current_error();
      }
    }
    return changed;
  });
  reload_.wait_for(std::chrono::milliseconds(100));  // it takes far less unless a file has changed
}

bool Side::finish_reload() {
  if (!is_ready(reload_)) return !reload_.valid();
  const ReloadErrors changed = reload_.get();
  if (changed.empty()) return true;
  for (const auto& [index, error] : changed) reload_errors_[index] = error;
  describe();
  inputs_.reset();
  has_frame_ = false;
  return true;
}

void Side::apply_parameters() {
  parameter_error_.clear();
  for (const auto& [key, values] : inputs_->setup.parameters) {
    try {
      if (key.first == kEveryPass && !running_.empty()) renderer_->set_parameter(key.second, values);
    } catch (const kit::InputError& error) {
      parameter_error_ = error.what();
    }
  }
  const std::vector<PassInfo>& passes = report_.contents->passes;
  for (size_t index = 0; index < passes.size(); ++index) {
    for (const ParameterInfo& parameter : passes[index].parameters) {
      renderer_->set_parameter(parameter.name, parameter.values(inputs_->setup, passes[index].id), index);
    }
  }
}

void Side::follow(const SideInputs& inputs) {
  if (inputs == inputs_) return;
  if (!inputs_ || inputs.setup != inputs_->setup) warning_.clear();
  inputs_ = inputs;
  restart();
  try {
    if (inputs.environment != environment_) renderer_->set_environment(inputs.environment);
    environment_ = inputs.environment;
    renderer_->set_settings(inputs.setup.settings);
    renderer_->resize({inputs.extent.x, inputs.extent.y});
    apply_parameters();
  } catch (const std::exception&) {
    frame_error_ = current_error();
  }
}

// Motion takes a second frame to die down, and what is averaged over frames takes many.
void Side::restart() {
  const render::Settings& settings = inputs_->setup.settings;
  frames_left_ = has_history_ || settings.taa || settings.auto_exposure ? 48 : 2;
  has_frame_ = false;
  frame_error_.clear();
}

bool Side::unsettled() const {
  if (!inputs_ || !frame_error_.empty()) return false;
  return frames_left_ > 0 || (inputs_->setup.settings.progressive && report_.samples < inputs_->setup.sample_limit);
}

void Side::render(const render::Shot& shot) {
  if (!inputs_ || !frame_error_.empty()) return;
  try {
    run_frame(shot);
  } catch (const std::exception&) {
    frame_error_ = current_error();
    has_frame_ = false;
  }
}

void Side::run_frame(const render::Shot& shot) {
  recorder_.begin();
  const render::RecordedFrame frame = renderer_->record(recorder_, shot);
  recorder_.submit();
  const std::vector<render::PassTime> times = frame.times(recorder_.timestamps());
  renderer_->note_times(times);
  report_.times = std::make_shared<FrameTimes>(sum_by_name(times));
  renderer_->check_frame();
  poll_watches();
  report_.samples = frame.samples;
  report_.rendered = inputs_->extent;
  frames_left_ = std::max(frames_left_ - 1, 0);
  has_frame_ = true;
  pick_read_.reset();
}

// The first report stands for the later ones, which differ in little but the frame's number.
void Side::poll_watches() {
  for (const render::UserPassInfo& pass : renderer_->passes()) {
    while (const std::optional<tp::WatchReport> seen = pass.pass->poll_watch()) {
      if (warning_.empty()) warning_ = pass.path + ": " + kit::describe(*seen);
    }
  }
}

std::span<const std::byte> Side::download(size_t bytes, const std::function<void(VkCommandBuffer)>& copy) {
  if (staging_.bytes() < bytes) staging_ = kit::Buffer(device_, bytes, 0, kit::Memory::Download);
  copy(recorder_.begin());
  recorder_.submit();
  recorder_.wait();
  return staging_.mapped().first(bytes);
}

Texels Side::read_image(const std::string& name) {
  const render::FrameImage source = renderer_->images().at(name);
  const kit::GpuImage& image = *source.image;
  const auto [channels, channel_bytes] = kit::texel_format(image.desc().format);
  using enum kit::SampleType;
  kit::Image stored{image.extent().width, image.extent().height, static_cast<uint32_t>(channels),
                    channel_bytes == 1   ? U8
                    : channel_bytes == 2 ? F16
                                         : F32};
  const auto bytes = download(stored.row_bytes() * stored.height,
                              [&](VkCommandBuffer commands) { kit::record_copy(device_, commands, image, staging_); });
  stored.data.assign(bytes.begin(), bytes.end());
  report_.channel_count = source.channels;
  return {name, std::move(stored), source.content, source.channels};
}

std::optional<Texels> Side::read_tensor(const Pick& pick) {
  const std::vector<render::UserPassInfo> passes = renderer_->passes();
  const auto pass = std::ranges::find(passes, pick.pass, &render::UserPassInfo::path);
  if (pass == passes.end() || !pass->buffers.contains(pick.name)) return std::nullopt;
  const render::PassBuffer& tensor = pass->buffers.at(pick.name);
  const Planes planes = as_planes(tensor.shape, pick.channels_last);
  const size_t pixels = planes.width * planes.height;
  if (pixels * planes.count == 0) return std::nullopt;
  const size_t channel = std::min<size_t>(pick.channel.value_or(0), planes.count - 1);
  const size_t step = (pick.channels_last ? planes.count : 1) * sizeof(float);
  const VkBufferCopy region{.srcOffset = channel * (pick.channels_last ? 1 : pixels) * sizeof(float),
                            .size = (pixels - 1) * step + sizeof(float)};
  const auto bytes = download(region.size, [&](VkCommandBuffer commands) {
    device_.vk().vkCmdCopyBuffer(commands, tensor.buffer.handle(), staging_.handle(), 1, &region);
  });
  kit::Image plane = blank_plane(planes);
  for (size_t pixel = 0; pixel < pixels; ++pixel)
    std::memcpy(&plane.data[pixel * sizeof(float)], &bytes[pixel * step], sizeof(float));
  report_.channel_count = static_cast<uint32_t>(planes.count);
  return Texels{pick.name, std::move(plane), TP_CONTENT_DATA, 1};
}

std::shared_ptr<const Texels> Side::read(const Pick& pick) {
  if (!has_frame_) return nullptr;
  if (std::exchange(pick_read_, pick) == pick) return texels_;
  try {
    std::optional<Texels> texels = pick.pass.empty() ? std::nullopt : read_tensor(pick);
    if (!texels)
      texels = read_image(pick.pass.empty() && renderer_->images().contains(pick.name) ? pick.name : "color");
    if (!texels_ || !texels_->same_as(*texels)) texels_ = std::make_shared<Texels>(std::move(*texels));
  } catch (const std::exception&) {
    frame_error_ = current_error();
  }
  return texels_;
}

std::vector<std::string> Side::errors() const {
  std::vector<std::string> all{build_error_, parameter_error_, frame_error_};
  for (const auto& entry : reload_errors_) all.push_back(entry.second);
  return all;
}

}  // namespace viewer
