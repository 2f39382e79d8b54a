// Searches for cheaper variants of a shader, and writes the best. docs/simplify.md describes it.
#pragma once

#include <set>

#include "kit/runner.h"
#include "render/renderer.h"
#include "studio/simplify/means.h"

namespace studio::simplify {

// What frames are rendered from: the names of files, without their folders. Each is empty if there is none.
struct Setting {
  std::string scene, environment, camera_path;
};

// Frames to render. Those with odd indices are held out from the search.
struct Views {
  std::shared_ptr<const render::GpuScene> scene;
  render::RendererDesc renderer;
  std::vector<render::Shot> shots;
  Setting setting;
};

// The image inputs of a pass in one frame, each with its port's name.
using PassFrame = std::vector<kit::HostValue>;

struct Options {
  std::string shader;    // a pass file, a kernel, a material function, a version of SSAO or "builtin:ssao"
  std::string folder;    // to write to
  std::string kernel;    // the file name of the one to simplify, if a pass has several
  std::string material;  // as in render::ShaderDesc
  std::string image;     // the one to compare; by default the picture, or all of a pass's outputs
  std::map<std::string, std::vector<float>> parameters;
  std::set<Means> means{Means::Samples, Means::Mean, Means::Drop, Means::Half, Means::Polynomial, Means::Rate};
  size_t trials = 200;
  double most_flip = 0.1;

  std::function<Views()> load_views;
  // Optional, for a pass, in place of views. Those with odd indices are held out.
  std::function<std::vector<PassFrame>(const tp::Model&)> read_frames;
  std::function<void()> on_trial;  // optional
};

struct Report {
  struct Variant {
    std::string name, file;
    double milliseconds = 0, flip = 0;
    std::optional<double> held_out_flip;
    bool needs_float16 = false;
    std::vector<std::string> changes;
    std::string digest;  // of its files
  };
  struct Trial {
    double milliseconds = 0, flip = 0;
    bool failed = false;
    std::vector<std::string> changes;
    std::set<Means> means;
  };

  render::ShaderKind kind{};
  std::string shader;
  std::map<std::string, std::vector<float>> parameters;  // that were set
  Setting setting;
  std::string material, device;
  VkExtent2D extent{};
  std::vector<std::string> images;  // that were compared
  size_t frames = 0, held_out_frames = 0;
  std::vector<Variant> variants;  // the original, and then the front from the slowest
  std::vector<Trial> trials;
};

// Writes the variants, variants.json and front.svg. Of the files that are there, it replaces or deletes only those of
// an earlier search. The device's context should keep no cache on disk.
Report simplify(const kit::Device& device, const Options& options);

// The text of variants.json.
std::string format_manifest(const Report& report);
// An SVG of each trial's error against its time.
std::string format_plot(const Report& report, double most_flip);

}  // namespace studio::simplify
