// Chooses a pass's point and images, and runs it inside the frame's graph.
#include "render/user_pass.h"

#include <algorithm>

#include "base/spelling.h"
#include "embedded/adapt_comp_spv.h"

namespace render {
namespace {

// As in adapt.comp.
enum Adaptation : uint8_t { kCompress, kExpand, kRedToGrey };

Resource add_adapter(Frame& frame, Adaptation job, Resource source, Resource stops, Resource compressed) {
  const VkExtent2D extent = frame.graph.extent(source);
  const Resource result = frame.add_image("adapted", VK_FORMAT_R32G32B32A32_SFLOAT, extent);
  frame.add_pass({job == kRedToGrey ? "grey" : "curve",
                  embedded::adapt_comp_spv,
                  extent,
                  {nearest(source), nearest(stops), nearest(compressed), storage(result)},
                  [&frame] { return frame.state.settings.exposure; },
                  {job}});
  return result;
}

// The image that passes at a point are there to change.
const char* main_image(Point point) { return point == Point::AfterAo ? "ao" : "color"; }

bool could_be_main(const tp::Port& port, Point point) {
  return port.kind == TP_PORT_IMAGE && (point == Point::AfterAo || port.content == TP_CONTENT_COLOR);
}

bool has_port(const std::vector<tp::Port>& ports, std::string_view name) {
  return std::ranges::any_of(ports, [&](const tp::Port& port) { return port.name == name; });
}

// After AO, a pass that knows only of colour works on `ao`.
bool names_main(std::string_view name, const std::vector<tp::Port>& ports, Point point) {
  if (point == Point::AfterAo) return name == (has_port(ports, "ao") ? "ao" : "color");
  return name == "color" || (point == Point::BeforeToneMap && name == "radiance");
}

bool has_main_port(const std::vector<tp::Port>& ports, Point point) {
  return std::ranges::any_of(ports, [&](const tp::Port& port) { return names_main(port.name, ports, point); });
}

}  // namespace

// What one graph gives the pass.
struct UserPass::Wiring {
  struct Image {
    const tp::Port* port;
    Resource resource;
  };

  std::string name;  // of its time
  std::vector<Image> inputs, outputs;
  std::vector<tp::Binding> sizes;  // of the inputs
  std::vector<tp::Binding> buffers;
  std::optional<Resource> compressed;  // the picture as an LDR network gets it
};

UserPass::UserPass(const kit::Device& device, UserPassDesc desc)
    : device_(device),
      desc_(std::move(desc)),
      variants_(std::make_shared<PassVariants>(device, desc_.load ? "" : desc_.path, desc_.options, desc_.backends)),
      model_(desc_.load ? desc_.load() : kit::take(tp::Model::load({.path = variants_->original_path().c_str()}))),
      pass_(compile()),
      watcher_(pass_) {}

UserPass::UserPass(const UserPass& before, tp::Model model)
    : device_(before.device_),
      desc_(before.desc_),
      variants_(before.variants_),
      model_(std::move(model)),
      pass_(before.watcher_),
      watcher_(pass_),
      given_(before.given_) {}

std::shared_ptr<tp::Pass> UserPass::compile() const {
  tp::PassDesc options = desc_.options;
  options.backends = desc_.backends.c_str();
  return std::make_shared<tp::Pass>(kit::take(device_.context().compile(model_, options)));
}

std::shared_ptr<UserPass> UserPass::reload() const {
  std::optional<tp::Model> model = kit::take(watcher_->reload());
  return model ? std::make_shared<UserPass>(*this, std::move(*model)) : nullptr;
}

void UserPass::restore() {
  if (pass_ != watcher_) return;
  pass_ = compile();
  reserve(reserved_);
}

Point UserPass::point() const {
  if (desc_.point) return *desc_.point;
  if (has_port(outputs_, "ao")) return Point::AfterAo;
  const bool takes_hdr =
      std::ranges::any_of(inputs_, [](const tp::Port& port) { return port.dynamic_range == TP_RANGE_HIGH; });
  return takes_hdr || has_port(inputs_, "radiance") || has_port(outputs_, "radiance") ? Point::BeforeToneMap
                                                                                      : Point::AfterToneMap;
}

bool UserPass::wants_jitter() const { return model_.info().uses_jitter == VK_TRUE; }

std::string UserPass::source_of(const tp::Port& port, const Frame& frame, bool& main_is_taken) const {
  if (names_main(port.name, inputs_, point())) return main_image(point());
  if (frame.images.contains(port.name)) return port.name;
  if (port.content == TP_CONTENT_NORMAL) return "normal";
  for (const char* name : {"albedo", "depth", "motion"}) {
    if (tensorpass::ascii_lowercase(port.name).find(name) != std::string::npos) return name;
  }
  if (could_be_main(port, point()) && !std::exchange(main_is_taken, true)) return main_image(point());
  std::string names;
  for (const auto& entry : frame.images) names += (names.empty() ? "" : ", ") + entry.first;
  kit::refuse("{}: the frame has no image for the input '{}' at {}\n  in a pass file, set its 'image' to one of: {}",
              desc_.path, port.name, kPointNames[static_cast<size_t>(point())], names);
}

void UserPass::wire_inputs(Frame& frame, Resource stops, Wiring& wiring) const {
  bool main_is_taken = has_main_port(inputs_, point());
  for (const tp::Port& port : inputs_) {
    if (port.kind == TP_PORT_PARAMETER) continue;
    if (port.kind != TP_PORT_IMAGE) {
      kit::refuse(
          "{}: the input '{}' is not an image, and the renderer has only images\n"
          "  bind it or give it a value in a pass file; 'tensorpass inspect --write-pass' writes one",
          desc_.path, port.name);
    }
    const NamedImage source = frame.images.at(source_of(port, frame, main_is_taken));
    Resource image = source.resource;
    if (point() == Point::BeforeToneMap && desc_.curve && port.dynamic_range == TP_RANGE_LOW &&
        image == frame["color"]) {
      if (!wiring.compressed) wiring.compressed = add_adapter(frame, kCompress, image, stops, image);
      image = *wiring.compressed;
    } else if (source.channels == 1 && port.channel_count > 1) {
      image = add_adapter(frame, kRedToGrey, image, image, image);
    }
    if (desc_.names_inputs) frame.images[std::string("input ") + port.name] = {image};
    wiring.inputs.push_back({&port, image});
    wiring.sizes.push_back({.name = port.name, .extent = frame.graph.extent(image)});
  }
}

void UserPass::wire_outputs(Frame& frame, Wiring& wiring, UserPassInfo& info) const {
  const tp::Sizes sizes{frame.extent, wiring.sizes};
  for (uint32_t index = 0; index < outputs_.size(); ++index) {
    const tp::Port& port = outputs_[index];
    if (port.kind != TP_PORT_IMAGE) {
      const tp::Shape shape = kit::take(model_.output_shape(sizes, index));
      VkDeviceSize bytes = sizeof(float);
      for (uint32_t axis = 0; axis < shape.rank; ++axis) bytes *= std::max<int64_t>(shape.extents[axis], 1);
      const PassBuffer& output = info.buffers[port.name] = {{frame.device, bytes}, shape};
      wiring.buffers.push_back({.name = port.name, .address = output.buffer.address(), .shape = shape});
      continue;
    }
    const bool fits_halves = port.content != TP_CONTENT_DATA && point() != Point::BeforeToneMap;
    const VkFormat format = fits_halves ? VK_FORMAT_R16G16B16A16_SFLOAT : VK_FORMAT_R32G32B32A32_SFLOAT;
    wiring.outputs.push_back(
        {&port, frame.add_image(port.name, format, kit::take(model_.output_extent(sizes, index)))});
  }
  if (wiring.outputs.empty()) {
    kit::refuse("{}: the pass gives no image\n  'tensorpass inspect' shows its outputs", desc_.path);
  }
}

// Each output joins the frame under its own name. The first that suits, and replaces nothing else, is the main image.
void UserPass::name_outputs(Frame& frame, Resource stops, const Wiring& wiring) const {
  const Point at = point();
  bool main_is_taken = has_main_port(outputs_, at);
  for (const auto& [port, resource] : wiring.outputs) {
    const std::string name = port->name;
    const bool is_main =
        names_main(name, outputs_, at) ||
        (could_be_main(*port, at) && std::ranges::count(kImageNames, name) == 0 && !std::exchange(main_is_taken, true));
    NamedImage image{resource, port->content, port->channel_count};
    if (is_main && wiring.compressed) image.resource = add_adapter(frame, kExpand, resource, stops, *wiring.compressed);
    if (!names_main(name, outputs_, at)) frame.images[name] = image;
    if (is_main) frame.images[main_image(at)] = at == Point::AfterAo ? NamedImage{resource, TP_CONTENT_DATA, 1} : image;
  }
}

void UserPass::reserve(const Room& room) {
  std::vector<tp::Binding> inputs;
  for (const auto& [name, extent] : room) {
    if (!name.empty()) inputs.push_back({.name = name.c_str(), .extent = extent});
  }
  kit::check(pass_->reserve({room.at(""), inputs}));
  variants_->reserve({room.at(""), inputs});
}

// Room only grows, so the graph before this one can still run if this one fails.
void UserPass::reserve(VkExtent2D frame, const std::vector<tp::Binding>& inputs) {
  Room room = reserved_;
  bool grows = false;
  const auto grow = [&](const char* name, VkExtent2D needed) {
    VkExtent2D& extent = room[name];
    grows = grows || needed.width > extent.width || needed.height > extent.height;
    extent = {std::max(extent.width, needed.width), std::max(extent.height, needed.height)};
  };
  grow("", frame);
  for (const tp::Binding& input : inputs) grow(input.name, input.extent);
  if (grows) reserve(room);
  reserved_ = std::move(room);
}

UserPassInfo UserPass::add_to(Frame& frame, Resource stops, const std::string& name) {
  UserPassInfo info{.path = desc_.path, .name = name, .point = point(), .model = &model_};
  Wiring wiring{.name = name};
  wire_inputs(frame, stops, wiring);
  wire_outputs(frame, wiring, info);
  reserve(frame.extent, wiring.sizes);
  std::vector<Use> uses;
  for (const Wiring::Image& input : wiring.inputs) uses.push_back({input.resource, Access::ComputeRead});
  for (const Wiring::Image& output : wiring.outputs) uses.push_back({output.resource, Access::ComputeWrite});
  frame.graph.add_pass(name, std::move(uses),
                       [this, &frame, wiring](kit::Recorder& recorder) { record(recorder, frame, wiring); });
  name_outputs(frame, stops, wiring);
  info.curved = wiring.compressed.has_value();
  info.result = wiring.outputs.front().port->name;
  return info;
}

void UserPass::record(kit::Recorder& recorder, const Frame& frame, const Wiring& wiring) {
  std::vector<tp::Binding> inputs;
  std::vector<tp::Binding> outputs = wiring.buffers;
  for (const auto& [port, resource] : wiring.inputs) inputs.push_back(frame.graph[resource].binding(port->name));
  for (const auto& [port, resource] : wiring.outputs) outputs.push_back(frame.graph[resource].binding(port->name));
  const std::map<std::string, std::vector<float>> values = parameters();
  for (const auto& [name, value] : values) {
    if (value.empty())
      kit::refuse("{}: the parameter '{}' has no value\n  give it one: --set {}=1", desc_.path, name, name);
    inputs.push_back(
        {.name = name.c_str(), .values = value.data(), .value_count = static_cast<uint32_t>(value.size())});
  }
  // After AO a pass runs for each sample; later it sees a picture from which averaging has taken the jitter.
  const FrameState& state = frame.state;
  const bool per_sample = point() == Point::AfterAo;
  const glm::vec2 jitter =
      per_sample || !(state.settings.averages() || state.settings.taa) ? state.jitter : glm::vec2(0);
  const bool switched = variants_->select(state.variants->bands(wiring.name).front().variant);
  const bool reset = state.reset || switched || (per_sample && state.settings.samples > 1);
  recorder.record(pass(), {inputs, outputs, reset, {jitter.x, jitter.y}});
}

bool UserPass::accepts(const std::string& name, const std::vector<float>& values) const {
  const auto port = std::ranges::find_if(
      inputs_, [&](const tp::Port& input) { return input.kind == TP_PORT_PARAMETER && input.name == name; });
  if (port == inputs_.end()) return false;
  if (values.size() != port->channel_count) {
    kit::refuse("{}: the parameter '{}' takes {} values, and was given {}", desc_.path, name, port->channel_count,
                values.size());
  }
  return true;
}

std::map<std::string, std::vector<float>> UserPass::parameters() const {
  std::map<std::string, std::vector<float>> values;
  for (const tp::Port& port : inputs_) {
    if (port.kind != TP_PORT_PARAMETER) continue;
    if (port.name == std::string_view("jitter") && !given_.contains(port.name)) continue;  // the frame gives it
    std::vector<float>& value = values[port.name];
    if (port.default_values != nullptr) value.assign(port.default_values, port.default_values + port.channel_count);
    const auto given = given_.find(port.name);
    if (given != given_.end() && given->second.size() == port.channel_count) value = given->second;
  }
  return values;
}

}  // namespace render
