// Runs a model on a back end, with every tensor a raw buffer.
#include <fmt/ranges.h>

#include <algorithm>

#include "base/error.h"
#include "kit/runner.h"
#include "model/driver/subject.h"
#include "model/onnx/model.h"

namespace driver {
namespace {

using tensorpass::Tensor;

bool is_open(const std::vector<int64_t>& shape) {
  return std::ranges::any_of(shape, [](int64_t extent) { return extent < 0; });
}

// Only a pass file can open an extent that the model fixes.
std::string opening_pass_file(const tensorpass::Model& model, std::vector<int64_t> shape) {
  for (int64_t& extent : shape) extent = std::max<int64_t>(extent, -1);
  return fmt::format("model = '{0}'\n[inputs.'{1}']\nbuffer = '{1}'\nshape = {2}\n", model.name, model.inputs[0].name,
                     shape);
}

tp::Model load_raw(const Request& request) {
  const bool from_file = !request.path.empty();
  const auto model =
      from_file ? tensorpass::load_model(request.path) : tensorpass::parse_model(request.bytes, "model.onnx");
  const bool opens = from_file && model->inputs.size() == 1 && is_open(request.shapes.at(0));
  std::vector<tp::RawTensor> raw;
  for (size_t i = 0; i < model->inputs.size() && !opens; ++i) {
    tp::RawTensor& input =
        raw.emplace_back(tp::RawTensor{.direction = TP_INPUT, .name = model->inputs[i].name.c_str()});
    const std::vector<int64_t>& shape = request.shapes.at(i);
    if (shape.size() > TP_MAX_RANK || is_open(shape)) continue;
    input.shape.rank = static_cast<uint32_t>(shape.size());
    std::ranges::copy(shape, input.shape.extents);
  }
  for (const auto& output : model->outputs) raw.push_back({.direction = TP_OUTPUT, .name = output.name.c_str()});
  const std::string contents = opens ? opening_pass_file(*model, request.shapes[0]) : request.bytes;
  return kit::take(tp::Model::load({.path = opens ? "open.toml" : model->name.c_str(),
                                    .data = contents.empty() ? nullptr : contents.data(),
                                    .data_bytes = contents.size(),
                                    .raw_tensors = raw.data(),
                                    .raw_tensor_count = static_cast<uint32_t>(raw.size())}));
}

class Compiled : public Subject {
 public:
  Compiled(const kit::Host& host, const Request& request)
      : model_(load_raw(request)),
        runner_(host, model_,
                {.flags = request.flags | TP_PASS_DEBUG,
                 .backends = request.target.c_str(),
                 .precision = request.fp32 ? TP_PRECISION_FP32 : TP_PRECISION_FP16,
                 .tiling = request.tiling}) {}

  std::vector<Tensor> run(const std::vector<Tensor>& inputs) override {
    std::vector<kit::HostValue> given;
    for (const Tensor& input : inputs)
      given.push_back({"", input.shape, input.floats, {input.ints.begin(), input.ints.end()}});
    std::vector<Tensor> outputs;
    for (const kit::HostValue& output : runner_.run(given)) {
      const auto type = output.ints.empty() ? tensorpass::Type::Float : tensorpass::Type::Int;
      outputs.push_back({type, output.shape, output.floats, {output.ints.begin(), output.ints.end()}});
    }
    return outputs;
  }

  std::string describe() override {
    std::string text;
    for (const tp::LaunchInfo& launch : runner_.pass().launches()) {
      text += fmt::format("{} | {} | {}\n", launch.summary, launch.label, launch.tiling);
    }
    return text;
  }

 private:
  tp::Model model_;
  kit::Runner runner_;
};

}  // namespace

struct Backends::State {
  kit::Host host;
};

Backends::Backends() : state_(std::make_unique<State>()) {}

Backends::~Backends() = default;

std::string Backends::probe(const std::string& backend) const {
  kit::check(state_->host.context().probe(backend.c_str()));
  const kit::Device* device = state_->host.device();
  return backend == "cpu" || device == nullptr || device->is_software() ? "software" : "hardware";
}

std::unique_ptr<Subject> Backends::load(const Request& request) const {
  return std::make_unique<Compiled>(state_->host, request);
}

}  // namespace driver
