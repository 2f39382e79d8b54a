// Runs a model on a back end, with every tensor a raw buffer.
#include <algorithm>

#include "base/error.h"
#include "kit/runner.h"
#include "model/driver/subject.h"
#include "model/onnx/model.h"

namespace driver {
namespace {

using tensorpass::Tensor;

tp::Model load_raw(const Request& request) {
  const auto parsed = request.path.empty() ? tensorpass::parse_model(request.bytes, "model.onnx")
                                           : tensorpass::load_model(request.path);
  std::vector<tp::RawTensor> raw;
  for (size_t i = 0; i < parsed->inputs.size(); ++i) {
    tp::RawTensor& input =
        raw.emplace_back(tp::RawTensor{.direction = TP_INPUT, .name = parsed->inputs[i].name.c_str()});
    const std::vector<int64_t>& shape = request.shapes.at(i);
    if (shape.size() > TP_MAX_RANK || std::ranges::any_of(shape, [](int64_t extent) { return extent < 0; })) continue;
    input.shape.rank = static_cast<uint32_t>(shape.size());
    std::ranges::copy(shape, input.shape.extents);
  }
  for (const auto& output : parsed->outputs) raw.push_back({.direction = TP_OUTPUT, .name = output.name.c_str()});
  return kit::take(tp::Model::load({.path = parsed->name.c_str(),
                                    .data = request.path.empty() ? request.bytes.data() : nullptr,
                                    .data_bytes = request.bytes.size(),
                                    .raw_tensors = raw.data(),
                                    .raw_tensor_count = static_cast<uint32_t>(raw.size())}));
}

class Compiled : public Subject {
 public:
  Compiled(const kit::Host& host, const Request& request)
      : model_(load_raw(request)),
        runner_(host, model_,
                {.flags = request.flags | TP_PASS_CHECK_MEMORY,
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
