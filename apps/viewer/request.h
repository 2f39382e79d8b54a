// What the user wants to see, as plain values that the window edits and the engine follows.
#pragma once

#include <tensorpass/tensorpass.h>
#include <glm/vec2.hpp>

#include <map>

#include "render/scene/scene.h"
#include "render/settings.h"

namespace viewer {

// Indices of the two set-ups. A is the reference of the figures.
constexpr size_t kA = 0, kB = 1;
inline constexpr std::array<const char*, 2> kSideNames{"A", "B"};

struct PassChoice {
  int id = 0;  // differs from the others' in its set-up
  std::string path;
  std::optional<render::Point> point;
  std::string backends = "auto";
  tp_precision precision = TP_PRECISION_DEFAULT;
  bool curve = true;
  bool enabled = true;

  bool operator==(const PassChoice&) const = default;
};

// In place of a pass's id: every pass that has the parameter, and no value of its own for it.
constexpr int kEveryPass = -1;

struct Setup {
  render::Settings settings;
  std::vector<PassChoice> passes;
  std::map<std::pair<int, std::string>, std::vector<float>> parameters;  // by the pass's id and the parameter's name
  uint32_t divisor = 0;          // of the picture's size, to give the rendered one; 0 is the passes' magnification
  uint32_t sample_limit = 1024;  // at which progressive rendering stops

  bool operator==(const Setup&) const = default;
};

// The path-traced picture, with no passes, that a set-up with these settings should approach.
inline Setup reference_for(render::Settings settings) {
  settings.mode = render::Mode::Path;
  settings.samples = 1;
  settings.progressive = true;
  ++settings.seed;  // so that it shares no noise with what it judges
  return {.settings = settings};
}

// The values that are shown as black and as white.
struct Range {
  float low = 0, high = 1;

  bool operator==(const Range&) const = default;
};

// One of the frame's images, or a tensor. A set-up that lacks it shows its colour.
struct Pick {
  std::string name = "color";
  std::string pass;  // the path of the pass whose tensor it is; empty for an image
  std::optional<uint32_t> channel;
  bool channels_last = false;  // of a tensor
  std::optional<Range> range;

  bool operator==(const Pick&) const = default;
};

// A place and a time.
struct View {
  std::string scene;                     // that it was made for; any other scene is shown as it opens
  std::optional<render::Camera> camera;  // by default the one that frames the scene
  std::optional<uint32_t> scene_camera;  // in place of `camera`, an index of Scene::cameras
  std::vector<uint32_t> clips;           // indices of Scene::animations
  double seconds = 0;
  bool loop = true;

  bool operator==(const View&) const = default;
};

struct Request {
  std::string scene;
  std::string environment;  // empty means the scene's own sky
  View view;
  std::array<Setup, 2> setups;
  std::array<bool, 2> shown{};
  Pick pick;
  glm::uvec2 size{0};                       // of the picture, which may fall short of it by a few pixels
  std::optional<glm::uvec2> rendered_size;  // in place of `size`: that of the set-up whose passes magnify most
  bool hot_reload = true;
  std::optional<bool> continuous;  // go on rendering when nothing changes; by default only on a GPU
  int restarts = 0;                // a change loads everything again, on a new device

  bool operator==(const Request&) const = default;
};

}  // namespace viewer
