// One set-up's renderer: keeps it in step with the request, and reads back what is picked.
#pragma once

#include <map>

#include "apps/viewer/background.h"
#include "apps/viewer/options.h"
#include "apps/viewer/report.h"

namespace viewer {

// What cannot change without compiling.
struct SideKey {
  std::shared_ptr<const render::GpuScene> scene;
  std::vector<PassChoice> passes;   // those that are enabled
  std::string tensor, tensor_pass;  // the one to bring out, and the path of its pass
  uint64_t retry_stamp = 0;         // changes when passes that failed are worth another try

  bool operator==(const SideKey&) const = default;
};

// All else that a frame depends on.
struct SideInputs {
  Setup setup;
  View view;
  glm::uvec2 extent{0};
  std::shared_ptr<const render::GpuEnvironment> environment;  // null means the scene's own sky

  bool operator==(const SideInputs&) const = default;
};

// Is made on any thread, and then used on one. A fault of a pass or of a frame is kept in errors(), not thrown.
class Side {
 public:
  // Slow. If the passes cannot be compiled, it renders without them.
  Side(SideKey key, const render::Settings& settings, const Options& options);

  const SideKey& key() const { return key_; }
  // How many times wider than its input the passes' result is.
  uint32_t magnification() const { return magnification_; }
  // A new SideKey::retry_stamp, if the passes could not be compiled and their files have changed since.
  std::optional<uint64_t> retry_stamp() const;

  // Compiles again, on another thread, the passes whose files have changed.
  void start_reload();
  // False while that goes on, when nothing else may be called.
  bool finish_reload();

  void follow(const SideInputs& inputs);
  // Whether another frame would improve the picture.
  bool unsettled() const;
  void render(const render::Shot& shot);
  // Null if there is no frame to read. The pointer stays the same for as long as the values do.
  std::shared_ptr<const Texels> read(const Pick& pick);

  // All but the picture.
  const SideReport& report() const { return report_; }
  std::vector<std::string> errors() const;
  // Of values that are not finite, since the set-up or a pass last changed.
  const std::string& warning() const { return warning_; }

 private:
  using ReloadErrors = std::map<size_t, std::string>;  // by the pass's index; empty for one that has reloaded well

  void build(const render::Settings& settings);
  uint64_t stamp() const;
  void describe();
  void apply_parameters();
  void restart();
  void run_frame(const render::Shot& shot);
  void poll_watches();
  Texels read_image(const std::string& name);
  std::optional<Texels> read_tensor(const Pick& pick);
  std::span<const std::byte> download(size_t bytes, const std::function<void(VkCommandBuffer)>& copy);

  SideKey key_;
  const Options& options_;
  const kit::Device& device_;
  std::vector<PassChoice> running_;  // in the order of the renderer's passes
  uint64_t stamp_at_build_ = 0;
  uint32_t magnification_ = 1;
  bool has_history_ = false;

  std::optional<SideInputs> inputs_;
  std::shared_ptr<const render::GpuEnvironment> environment_;  // that the renderer has
  int frames_left_ = 0;
  bool has_frame_ = false;
  std::optional<Pick> pick_read_;  // since the latest frame
  std::shared_ptr<const Texels> texels_;
  SideReport report_;
  std::string build_error_, parameter_error_, frame_error_, warning_;
  ReloadErrors reload_errors_;

  // In this order, so that the reload and then the frame are waited for before what they use is destroyed.
  std::unique_ptr<render::Renderer> renderer_;
  kit::Buffer staging_;
  kit::Recorder recorder_;
  std::future<ReloadErrors> reload_;
};

}  // namespace viewer
