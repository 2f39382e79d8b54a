// The viewer's state, and all that a user can do to it. Knows nothing of windows, and never waits.
#pragma once

#include <deque>
#include <future>
#include <set>

#include "apps/viewer/engine.h"

namespace viewer {

enum class Display : uint8_t { Single, Wipe, Flip, HeatMap };

constexpr float kSlowestFlight = 0.001F, kFastestFlight = 10;

// What the engine need not know.
struct Controls {
  Display display = Display::Single;
  size_t front = kB;       // the set-up that is edited, and that is shown alone or in a flip
  float wipe = 0.5F;       // the share of the width that is A's
  bool alternate = false;  // a flip changes sides by itself
  bool magnifier = false;
  bool flying = false;
  float flying_speed = 0.5F;  // in radii of the scene, each second
  bool playing = false;
  float playing_speed = 1;
};

struct Message {
  std::string text;
  bool is_error = false;
};

class Session {
 public:
  static constexpr size_t kKeptFrames = 240;

  // `on_change` is called on other threads, when update() has something new to take in.
  Session(const Options& options, const std::function<void()>& on_change);

  // Both may be edited freely between updates.
  Request request;
  Controls controls;

  // Lets the time pass, takes in what the engine has done, and tells it what is wanted.
  void update(double seconds);
  // Whether the passing of time alone changes what is shown.
  bool animated() const;
  // Whether all that was asked for has been done.
  bool settled() const;

  const Report& report() const { return report_; }
  // The side that the display shows, where it shows one.
  size_t visible_side() const;
  // Oldest first.
  const std::deque<std::shared_ptr<const FrameTimes>>& times(size_t side) const { return times_[side]; }
  // Such as "upscaler.onnx on cuda".
  std::string describe(size_t side) const;
  // "PSNR 31.20 dB  SSIM 0.9412  FLIP 0.0521", or why there are none; empty for a single set-up.
  std::string figures() const;
  // Those that have not been dismissed, errors first.
  std::vector<Message> messages() const;
  // What goes on, or what has just been done.
  std::string status() const;
  // Of the longest clip that is chosen.
  double duration() const;

  // Opens scenes and environments. The passes among them go to the front set-up, in place of its own unless `append`.
  void open(const std::vector<std::string>& paths, bool append = false);
  // Shows the other side, in a flip unless one set-up is shown alone.
  void switch_side();
  // Makes a set-up the path-traced picture that the other should approach.
  void make_reference(size_t side);
  // Applies `move` to the camera in use.
  void move_camera(const std::function<render::Camera(const render::Camera&)>& move);
  void reset_camera();
  // Pauses, a thirtieth of a second later.
  void step_animation();
  // Shows a neighbouring channel of the tensor, or else a neighbouring image.
  void step_pick(int step);
  // Loads everything again on a new device.
  void restart();
  // Writes what is shown and, beside it, each side as the figures take it.
  void save_screenshot();
  // Until the next file is opened or saved.
  void show_error(const std::string& text) { own_error_ = text; }
  void dismiss(const std::string& text);

 private:
  void take_report();
  void play(double seconds);
  void finish_screenshot();
  void announce_messages();

  std::string screenshot_folder_;
  PassChoice new_pass_;  // but for its id and path
  Report report_;
  std::array<std::deque<std::shared_ptr<const FrameTimes>>, 2> times_;
  double clock_ = 0, notice_until_ = 0, waiting_since_ = 0;
  bool was_playing_ = false;
  std::string notice_, own_error_;
  std::set<std::string> dismissed_, announced_;
  std::future<std::string> screenshot_;
  Engine engine_;
};

}  // namespace viewer
