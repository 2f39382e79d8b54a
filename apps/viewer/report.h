// What the engine has made of a request, as plain values that hold nothing of its device.
#pragma once

#include "apps/viewer/picture.h"

namespace viewer {

struct SceneInfo {
  struct Clip {
    std::string name;
    double seconds = 0;
  };

  std::string path;
  std::vector<Clip> clips;
  std::vector<uint32_t> default_clips;
  std::vector<std::string> cameras;
  float radius = 1;
};

struct ParameterInfo {
  std::string name;
  std::vector<float> defaults;
  std::optional<Range> range;

  // What the set-up gives it, in the pass with that id.
  std::vector<float> values(const Setup& setup, int pass) const {
    for (const int id : {pass, kEveryPass}) {
      const auto given = setup.parameters.find({id, name});
      if (given != setup.parameters.end() && given->second.size() == defaults.size()) return given->second;
    }
    return defaults;
  }
};

struct TensorInfo {
  std::string name;
  std::vector<int64_t> shape;  // -1 where it depends on the frame's size
};

// A pass that runs.
struct PassInfo {
  int id = 0;
  std::string path, backend;
  render::Point point{};
  std::vector<ParameterInfo> parameters;
  std::vector<TensorInfo> tensors;
};

// What a set-up has to show.
struct Contents {
  std::vector<PassInfo> passes;
  std::vector<std::string> images;
};

// The GPU's milliseconds in each pass of one frame, in order.
using FrameTimes = std::vector<std::pair<std::string, double>>;

// A pointer changes when what it points to would.
struct SideReport {
  std::shared_ptr<const Contents> contents;
  std::shared_ptr<const Picture> picture;
  std::shared_ptr<const FrameTimes> times;
  glm::uvec2 rendered{0};
  uint32_t samples = 0;
  uint32_t channel_count = 0;  // of the image or tensor that is shown

  bool operator==(const SideReport&) const = default;
};

struct Report {
  std::string device;
  std::shared_ptr<const SceneInfo> scene;
  render::Camera camera;  // of the pictures
  std::array<SideReport, 2> sides;
  std::shared_ptr<const Figures> figures;
  std::string no_figures;                     // the reason, if the pictures cannot be compared
  std::vector<std::string> errors, warnings;  // an error stays for as long as its cause
  std::string activity;                       // such as "Loading fox.glb"
  bool continuous = false;
  bool settled = false;  // the pictures and figures are those of the request, and have all their samples

  bool operator==(const Report&) const = default;
};

}  // namespace viewer
