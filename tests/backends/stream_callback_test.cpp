// What a host's stream callback is given, and what happens when it fails.
#include <array>
#include <cstring>

#include "api/boundary.h"
#include "backends/platform.h"
#include "base/half.h"
#include "contract/support/fixture.h"
#include "gpu/cuda/driver.h"

namespace {

constexpr std::string_view kPass = R"(callback = "fill"
    scratch = "width * 100"
    inputs.given = { channels = "rg", layout = "nhwc" }
    outputs.made = { type = "float16", shape = [1, 1, "height", "width + 1"] }
    parameters = { level = 3, unused = [5, 6] })";

struct Filler {
  std::string seen;
  bool fails = false;

  static const char* call(void* self, const tp_stream_call* call) {
    Filler& filler = *static_cast<Filler*>(self);
    const tp_stream_tensor& in = call->inputs[0];
    const tp_stream_tensor& out = call->outputs[0];
    filler.seen = fmt::format("{} {}x{}x{}, {} {}, {} bytes, {} values", in.name, in.shape.extents[1],
                              in.shape.extents[2], in.shape.extents[3], out.name,
                              out.element_type == TP_ELEMENT_FLOAT16, call->scratch_bytes, call->parameter_count);
    if (filler.fails) return "it was asked to";
    const std::vector halves(out.shape.extents[2] * out.shape.extents[3], tensorpass::to_half(call->parameters[0]));
    if (call->stream == nullptr) {
      std::memset(call->scratch, 0, call->scratch_bytes);
      std::memcpy(out.data, halves.data(), 2 * halves.size());
      return nullptr;
    }
    const CUresult result = shared_host().context().get()->platform->cuda_driver().cuMemcpyHtoDAsync(
        reinterpret_cast<CUdeviceptr>(out.data), halves.data(), 2 * halves.size(), static_cast<CUstream>(call->stream));
    return result == CUDA_SUCCESS ? nullptr : "the copy was refused";
  }
};

using StreamCallback = OnBackend;
INSTANTIATE_TEST_SUITE_P(, StreamCallback, testing::Values("cuda-interop", "cpu"), backend_test_name);

TEST_P(StreamCallback, IsGivenItsTensorsAndMayFailOneFrameWithoutHangingTheQueue) {
  Filler filler;
  const tp::Callback callback{.name = "fill", .function = Filler::call, .user_data = &filler};
  const std::string text = fmt::format("{}\nbackend = \"{}\"", kPass, GetParam());
  const tp::Model model = *tp::Model::load({.path = "p.toml", .data = text.data(), .data_bytes = text.size()});
  tp::Pass pass = compile(model, {4, 3}, {.callbacks = &callback, .callback_count = 1});
  const kit::GpuImage input = filled_image({4, 3}, 0);
  const kit::GpuImage output = filled_image({5, 3}, 0);
  const std::array bindings{input.binding(), output.binding()};

  filler.fails = true;
  kit::Recorder recorder(device());
  const tp::Job job = *pass.begin(recorder.begin(), {{bindings.data(), 1}, {&bindings[1], 1}});
  recorder.submit(job.ready);
  EXPECT_TRUE(fails_with(pass.launch(job), TP_ERROR_DEVICE_FAULT, "the callback 'fill' failed: it was asked to"));
  recorder.continue_after(job.done);
  recorder.submit();
  recorder.wait();

  filler.fails = false;
  run_frame(pass, bindings[0], bindings[1]);
  EXPECT_EQ(filler.seen, "given 3x4x2, made true, 400 bytes, 3 values");
  const std::vector<float> pixels = kit::download_rgba(device(), output);
  for (size_t red = 0; red < pixels.size(); red += 4) EXPECT_EQ(pixels[red], 3);
}

}  // namespace
