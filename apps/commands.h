// The program's commands. Each prints its results on stdout, and throws if it fails.
#pragma once

#include <string>
#include <vector>

#include "apps/options.h"

namespace app {

struct RunOptions {
  std::string path;
  std::vector<std::string> inputs, outputs;  // each "[NAME=]PATH"
  int bits = 0;                              // of PNG and video samples; 0 follows the inputs
  double frames_per_second = 0;              // 0 follows the input video, or else is 30
  PassOptions pass;
};

struct RenderOptions {
  std::string scene;
  std::vector<std::string> passes;
  std::vector<std::string> outputs;  // each "[NAME=]PATH"
  Size size{1280, 720};
  int frames = 1;
  double orbit_degrees = 1;  // between frames
  PassOptions pass;
};

struct BenchOptions {
  std::string path;
  Size size;                          // zero means 1920x1080, or the only size that the network takes
  std::vector<std::string> backends;  // each is an order of preference, and gives one result
  int frames = 0;                     // 0 means enough for a 99th percentile, or a few with no GPU
  bool layers = false;
  std::string trace_path;
  double peak_teraflops = 0, peak_gigabytes_per_second = 0;  // 0 means those on record for the device, if any
  PassOptions pass;
};

struct InspectOptions {
  std::string path;
  Size size;
  bool write_pass = false;
  std::string pass_path;  // empty means beside the model, and "-" stdout
  PassOptions pass;
};

void run_command(const RunOptions& options);
void render_command(const RenderOptions& options);
void bench_command(const BenchOptions& options);
void inspect_command(const InspectOptions& options);

}  // namespace app
