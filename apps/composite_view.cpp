// Hooks a compositor into the viewer's renderers.
#include "apps/composite_view.h"

#include <mutex>

#include "apps/composite_checks.h"
#include "apps/show_viewer.h"

namespace app {
namespace {

// One character on the footage. It holds the device's objects, so the renderers that show it own it.
class Playback {
 public:
  Playback(const render::GpuScene& character, const FootageOptions& options)
      : character_(character),
        options_(options),
        footage_(std::make_unique<Footage>(character.device(), options)),
        compositor_(footage_->make_compositor(character, footage_->place(character.bounds()))) {
    warn_of_depth_off_the_ground(options, *footage_);
  }

  bool shows(const render::GpuScene& character) const { return &character == &character_; }
  studio::Compositor& compositor() { return *compositor_; }

  // Takes at most one frame, so a slow device plays the video slowly.
  void pass_time(double seconds) {
    const kit::FrameRate rate = footage_->pictures().rate().value_or(kit::FrameRate{});
    frames_due_ += seconds * rate.frames / rate.seconds;
    if (footage_->pictures().is_still() || frames_due_ < 1) return;
    frames_due_ = std::min(frames_due_ - 1, 1.0);
    if (!footage_->advance()) footage_ = std::make_unique<Footage>(character_.device(), options_);
    compositor_->set_backdrop(footage_->backdrop());
  }

 private:
  const render::GpuScene& character_;
  const FootageOptions& options_;
  std::unique_ptr<Footage> footage_;
  std::unique_ptr<studio::Compositor> compositor_;
  double frames_due_ = 0;
};

glm::uvec2 first_frame_size(const std::string& path) {
  const std::optional<FrameSource::Frame> frame = FrameSource(path).next();
  if (!frame) kit::refuse("{}: it has no frames", path);
  const kit::Image image = frame->image ? *frame->image : kit::read_image(frame->name);
  return {image.width, image.height};
}

}  // namespace

void view_composite(const std::string& character, const FootageOptions& footage, const SceneOptions& scene,
                    const PassOptions& pass) {
  studio::read_light_file(footage.light);  // so that a bad one is refused before a window opens
  viewer::Options options = viewer_options(character, scene, pass);
  options.request.rendered_size = first_frame_size(footage.background);
  for (viewer::Setup& setup : options.request.setups) studio::Compositor::adapt(setup.settings);
  std::mutex mutex;
  std::weak_ptr<Playback> latest;
  options.hooks.load_scene = load_character;
  options.hooks.amend_renderer = [&](const render::GpuScene& loaded, render::RendererDesc& desc) {
    const std::scoped_lock lock(mutex);
    std::shared_ptr<Playback> playback = latest.lock();
    if (!playback || !playback->shows(loaded)) latest = playback = std::make_shared<Playback>(loaded, footage);
    desc.extensions.push_back(
        {studio::Compositor::kPoint, [playback](render::Frame& frame) { playback->compositor().add_passes(frame); }});
  };
  options.hooks.amend_shot = [&](render::Shot& shot) {
    const std::scoped_lock lock(mutex);
    const std::shared_ptr<Playback> playback = latest.lock();
    if (!playback) return;
    playback->pass_time(shot.seconds);
    playback->compositor().direct(shot);
  };
  show_viewer(options);
}

}  // namespace app
