// chain_example PASS FOLDER: runs chain.toml on the G-buffers FOLDER/N.PORT.npy, and writes each FOLDER/N.result.npy.
#include <fmt/format.h>

#include <filesystem>

#include "kit/files/npy.h"
#include "kit/runner.h"
#include "least_squares.h"

namespace {

void run_chain(const char* pass_file, const std::string& folder) {
  LeastSquares least_squares;
  const tp::Callback callback = least_squares.callback();
  const kit::Host host;
  const tp::Model model = kit::take(tp::Model::load({.path = pass_file}));
  kit::Runner runner(host, model, {.callbacks = &callback, .callback_count = 1});

  const auto path_of = [&](int frame, const char* name) { return fmt::format("{}/{}.{}.npy", folder, frame, name); };
  for (int frame = 0; std::filesystem::exists(path_of(frame, "color")); ++frame) {
    std::vector<kit::HostValue> images;
    for (const char* name : {"color", "albedo", "normal", "motion"}) {
      const kit::Array pixels = kit::read_npy(path_of(frame, name));  // [height, width, 4]
      images.push_back({name, pixels.shape, kit::to_floats(pixels)});
    }
    const kit::HostValue result = runner.run(images)[0];
    const auto bytes = std::as_bytes(std::span(result.floats));
    kit::write_npy(path_of(frame, "result"), {kit::ElementType::F32, result.shape, {bytes.begin(), bytes.end()}});
  }
  fmt::print("backend: {}, splits: {}\n", runner.pass().info().backend, runner.pass().info().split_count);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 3) {
    fmt::print(stderr, "usage: chain_example PASS FOLDER\n");
    return 2;
  }
  try {
    run_chain(argv[1], argv[2]);
  } catch (const std::exception& error) {
    fmt::print(stderr, "error: {}\n", error.what());
    return 1;
  }
}
