// What the commands print: a table for people, or JSON. docs/cli.md lists the fields.
#pragma once

#include <tensorpass/tensorpass.h>

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace kit {
struct Comparison;
}

namespace app {

struct RunReport {
  struct Refusal {
    std::string backend, reason;
  };
  struct Output {
    std::string name, path;
    std::vector<int64_t> shape;
    bool is_image = false;
  };
  std::string pass, device, backend;
  std::vector<Refusal> refusals;
  uint64_t frames = 0;
  std::vector<tp_watch_report> non_finite;
  std::vector<Output> outputs;
};

struct RenderReport {
  struct Pass {
    std::string path, backend, point;
    bool curved = false;
    double milliseconds = 0;
    std::vector<tp_watch_report> non_finite;
  };
  struct Output {
    std::string name, path;
    uint32_t width = 0, height = 0;
  };
  std::string scene, device;
  int frames = 0;
  uint32_t samples = 0;
  double frame_ms = 0;
  std::vector<std::pair<std::string, double>> times;  // on the GPU, of each pass of the graph
  std::map<std::string, std::vector<std::string>> variants;
  std::vector<Pass> passes;
  std::vector<Output> outputs;
};

struct LayerTime {
  std::string label, summary, tiling;
  uint64_t flops = 0, bytes = 0;
  double milliseconds = 0;
};

struct BenchResult {
  std::string backend;
  std::string error;  // if not empty, nothing else is set
  double median_ms = 0, p99_ms = 0, record_ms = 0, resize_ms = 0, compile_ms = 0, reserve_ms = 0;
  uint64_t arena_bytes = 0;
  uint32_t splits = 0, bands = 0;
  std::vector<LayerTime> layers;
};

struct BenchReport {
  std::string pass, device, precision;
  uint32_t width = 0, height = 0;
  int frames = 0;
  uint64_t flops = 0;
  double peak_teraflops = 0, peak_gigabytes_per_second = 0;  // 0 if unknown
  std::vector<BenchResult> results;
};

// What `bench` needs from the library's inspection.
struct Inspection {
  std::string precision;
  uint64_t flops = 0;
  std::vector<std::vector<int64_t>> input_shapes;  // as kit::HostValue's; none if the network could not be planned
};

Inspection parse_inspection(const std::string& json);

std::string format_run(const RunReport& report, bool as_json);
std::string format_render(const RenderReport& report, bool as_json);
std::string format_bench(const BenchReport& report, bool as_json);
// Each result is a track, with its kernels' median times laid end to end.
std::string format_chrome_trace(const BenchReport& report);
std::string format_inspection(const std::string& json);
std::string format_compare(const std::string& reference, const std::string& test, const kit::Comparison& result,
                           bool as_json);

}  // namespace app
