// A device and all that is loaded on it, brought one step at a time towards a request.
#pragma once

#include <mutex>

#include "apps/viewer/side.h"
#include "base/stopwatch.h"

namespace viewer {

// Loading, compiling and measuring go on between steps, on other threads.
class Stage {
 public:
  // `options` must outlive it.
  explicit Stage(const Options& options);

  // Renders what is due, and says how things stand.
  const Report& step(const Request& request);
  // Whether the next step has a frame to render.
  bool has_work() const { return has_work_; }

 private:
  struct FileKey {
    std::string path;
    uint64_t stamp = 0;
    bool operator==(const FileKey&) const = default;
  };
  struct LoadedScene {
    std::shared_ptr<const render::GpuScene> gpu;
    std::shared_ptr<const SceneInfo> info;
  };
  struct Framing {
    std::shared_ptr<const SceneInfo> scene;
    glm::uvec2 size{0};
    render::Camera camera;
  };
  using Pictures = std::array<std::shared_ptr<const Picture>, 2>;
  using Sides = std::array<Side*, 2>;  // null where one is not shown, or not ready

  kit::DeviceOptions device_options();
  void load_files(const Request& request, bool look_again);
  Side* load_side(size_t index, const Request& request, bool look_again);
  render::Shot make_shot(const View& view, glm::uvec2 size);
  void render(const Request& request, const Sides& sides);
  void paint_sides(const Request& request, const Sides& sides);
  void measure_sides(const Request& request);
  void gather_messages(const Request& request);

  const Options& options_;
  std::mutex log_mutex_;
  std::vector<std::string> logged_warnings_;
  kit::Device device_;

  Background<FileKey, const LoadedScene> scene_;
  Background<FileKey, const render::GpuEnvironment> environment_;
  std::array<Background<SideKey, Side>, 2> sides_;
  Background<Pictures, const Figures> figures_;

  Framing framing_;
  tensorpass::Stopwatch since_look_, since_frame_;
  bool has_work_ = false;
  Report report_;
};

}  // namespace viewer
