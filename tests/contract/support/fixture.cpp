// The shared device and helpers.
#include "contract/support/fixture.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "base/environment.h"
#include "files/scratch.h"
#include "kit/files/file.h"

namespace {

// GoogleTest tears this down before the drivers' own exit handlers run.
class SharedHost : public testing::Environment {
 public:
  const kit::Host& get() {
    if (!host_) {
      cache_.emplace();
      host_.emplace(
          kit::DeviceOptions{.validation = true, .minimal_features = true, .cache_directory = *cache_ / "cache"});
    }
    return *host_;
  }
  void TearDown() override {
    host_.reset();
    cache_.reset();
  }

 private:
  std::optional<Scratch> cache_;
  std::optional<kit::Host> host_;
};

auto* const shared = static_cast<SharedHost*>(testing::AddGlobalTestEnvironment(new SharedHost));

void set_variable(const char* name, const std::string& value) {
#ifdef _WIN32
  _putenv_s(name, value.c_str());
#else
  value.empty() ? unsetenv(name) : setenv(name, value.c_str(), 1);
#endif
}

}  // namespace

const kit::Host& shared_host() { return shared->get(); }

tp::Model load(const std::string& onnx) { return *tp::Model::load({.data = onnx.data(), .data_bytes = onnx.size()}); }

void save(const std::string& path, const std::string& bytes) { kit::write_file(path, std::as_bytes(std::span(bytes))); }

kit::HostValue random_image(VkExtent2D extent) {
  kit::HostValue image{.shape = {extent.height, extent.width, 4}};
  image.floats.resize(size_t{extent.width} * extent.height * 4);
  std::mt19937 random;
  for (float& value : image.floats) value = std::uniform_real_distribution<float>(0, 1)(random);
  return image;
}

kit::GpuImage filled_image(VkExtent2D extent, float value) {
  kit::GpuImage image(device(), {.extent = extent, .format = VK_FORMAT_R32G32B32A32_SFLOAT});
  kit::upload_rgba(device(), image, std::vector<float>(size_t{extent.width} * extent.height * 4, value));
  return image;
}

float largest_difference(const std::vector<float>& a, const std::vector<float>& b) {
  if (a.size() != b.size()) return INFINITY;
  float largest = 0;
  for (size_t index = 0; index < a.size(); ++index) {
    if (std::isnan(a[index] - b[index])) return INFINITY;
    largest = std::max(largest, std::abs(a[index] - b[index]));
  }
  return largest;
}

std::vector<float> reference(const tp::Model& model, const kit::HostValue& input) {
  const VkExtent2D extent{static_cast<uint32_t>(input.shape[1]), static_cast<uint32_t>(input.shape[0])};
  const VkExtent2D room = *model.output_extent({extent});
  std::vector<float> pixels = input.floats;
  std::vector<float> result(size_t{room.width} * room.height * 4);
  const tp::Binding in{.extent = extent, .host_data = pixels.data()};
  const tp::Binding out{.extent = room, .host_data = result.data()};
  tp::Context::create({})->compile(model)->run_on_host({{&in, 1}, {&out, 1}}).check();
  return result;
}

void run_frame(tp::Pass& pass, const tp::Frame& frame) {
  kit::Recorder recorder(device());
  recorder.begin();
  recorder.record(pass, frame);
  recorder.submit();
  recorder.wait();
  pass.collect().check();
}

void run_frame(tp::Pass& pass, tp::Binding input, tp::Binding output) { run_frame(pass, {{&input, 1}, {&output, 1}}); }

testing::AssertionResult fails_with(const tp::Status& status, tp_error_code code, std::string_view words) {
  const tp::Error* error = status.error();
  if (error == nullptr) return testing::AssertionFailure() << "it succeeded";
  if (error->code() == code && std::string_view(error->what()).find(words) != std::string_view::npos) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "it failed with code " << error->code() << ": " << error->what();
}

ScopedVariable::ScopedVariable(const char* name, const std::string& value)
    : name_(name), old_(tensorpass::environment_variable(name)) {
  set_variable(name, value);
}

ScopedVariable::~ScopedVariable() { set_variable(name_, old_.value_or("")); }

void OnBackend::SetUp() {
  const tp::Status status = shared_host().context().probe(GetParam());
  if (status) return;
  const std::string_view reason = status.error()->what();
  GTEST_SKIP() << GetParam() << " does not run here: " << reason.substr(0, reason.find('\n'));
}

tp::PassDesc OnBackend::desc(tp::PassDesc given) {
  given.backends = GetParam();
  given.flags |= TP_PASS_DEBUG;
  return given;
}

tp::Pass OnBackend::compile(const tp::Model& model, VkExtent2D reserved, const tp::PassDesc& given) {
  tp::Pass pass = *shared_host().context().compile(model, desc(given));
  pass.reserve({reserved}).check();
  return pass;
}

bool OnBackend::splits() {
  return GetParam() == std::string_view("cpu") || GetParam() == std::string_view("cuda-interop");
}

std::string backend_test_name(const testing::TestParamInfo<const char*>& info) {
  std::string name = info.param;
  std::ranges::replace(name, '-', '_');
  return name;
}
