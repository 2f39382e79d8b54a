// Carries out the user's actions, and keeps time.
#include "apps/viewer/session.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "apps/viewer/background.h"
#include "apps/viewer/files.h"
#include "apps/viewer/navigation.h"
#include "base/path.h"

namespace viewer {
namespace {

constexpr double kFlipSeconds = 0.5, kNoticeSeconds = 4, kPatienceSeconds = 0.5;

kit::Image wiped(const kit::Image& a, const kit::Image& b, float share) {
  kit::Image result = resized(b, std::max(a.width, b.width), std::max(a.height, b.height));
  const kit::Image left = resized(a, result.width, result.height);
  const size_t bytes = static_cast<size_t>(std::lround(share * static_cast<float>(result.width))) * result.channels;
  for (size_t row = 0; row < result.data.size(); row += result.row_bytes())
    std::copy_n(&left.data[row], bytes, &result.data[row]);
  return result;
}

// Gives the path of the first file.
std::string write_screenshot(const Report& report, const Controls& controls, size_t visible,
                             const std::string& folder) {
  const auto &a = report.sides[kA].picture, &b = report.sides[kB].picture;
  if (!report.sides[visible].picture) kit::refuse("there is no picture to save yet");
  const std::string stem = next_screenshot_stem(folder);
  const auto write = [&](const std::string& suffix, const kit::Image& image) {
    kit::write_image(stem + suffix + (kit::is_float(image.type) ? ".exr" : ".png"), kit::convert(image, 3, image.type));
  };
  if (controls.display == Display::Wipe && a && b) {
    write("", wiped(a->shown, b->shown, controls.wipe));
  } else {
    write("", controls.display == Display::HeatMap && report.figures ? report.figures->heat_map
                                                                     : report.sides[visible].picture->shown);
  }
  if (a && (b || !a->is_result())) write("-a", exported(*a));
  if (b && (a || !b->is_result())) write("-b", exported(*b));
  return stem + ".png";
}

}  // namespace

Session::Session(const Options& options, const std::function<void()>& on_change)
    : request(options.request),
      screenshot_folder_(options.screenshot_folder),
      new_pass_{.backends = options.backends, .precision = options.pass.precision},
      engine_(options, on_change) {
  if (request.setups[kA] != request.setups[kB]) controls.display = Display::Wipe;
}

void Session::update(double seconds) {
  clock_ += seconds;
  take_report();
  play(seconds);
  finish_screenshot();
  announce_messages();
  for (const size_t side : {kA, kB})
    request.shown[side] = controls.display != Display::Single || side == controls.front;
  if (request.size.x > 0 && request.size.y > 0) engine_.post(request);
}

void Session::take_report() {
  std::optional<Report> report = engine_.take();
  if (report || engine_.answered()) waiting_since_ = clock_;
  if (!report) return;
  report_ = std::move(*report);
  if (report_.scene && report_.scene->path != request.view.scene) {
    request.view = {.scene = report_.scene->path, .clips = report_.scene->default_clips};
    const auto accumulates = [](const Setup& setup) { return setup.settings.progressive; };
    controls.playing = report_.continuous && duration() > 0 && std::ranges::none_of(request.setups, accumulates);
  }
  for (const size_t side : {kA, kB}) {
    const std::shared_ptr<const FrameTimes>& latest = report_.sides[side].times;
    if (latest && (times_[side].empty() || times_[side].back() != latest)) times_[side].push_back(latest);
    if (times_[side].size() > kKeptFrames) times_[side].pop_front();
  }
}

double Session::duration() const {
  double longest = 0;
  for (const uint32_t clip : request.view.clips) {
    if (report_.scene && clip < report_.scene->clips.size())
      longest = std::max(longest, report_.scene->clips[clip].seconds);
  }
  return longest;
}

// A looping time is not wrapped, since clips of different lengths each have their own loop.
void Session::play(double seconds) {
  const bool was_playing = std::exchange(was_playing_, controls.playing);
  if (!controls.playing || !was_playing) return;  // the time before it was started does not count
  View& view = request.view;
  if (!view.loop && view.seconds >= duration()) view.seconds = 0;
  view.seconds += seconds * controls.playing_speed;
  if (duration() == 0 || (!view.loop && view.seconds >= duration())) {
    view.seconds = duration();
    controls.playing = false;
  }
}

void Session::finish_screenshot() {
  if (!is_ready(screenshot_)) return;
  try {
    notice_ = "Saved " + screenshot_.get();
    notice_until_ = clock_ + kNoticeSeconds;
  } catch (const std::exception&) {
    own_error_ = current_error();
  }
}

// A message that goes away is new again when it comes back.
void Session::announce_messages() {
  std::set<std::string> current(report_.errors.begin(), report_.errors.end());
  current.insert(report_.warnings.begin(), report_.warnings.end());
  current.insert(own_error_);
  std::erase_if(dismissed_, [&](const std::string& text) { return !current.contains(text); });
  for (const auto& [text, is_error] : messages()) {
    if (!announced_.contains(text)) fmt::print(stderr, "{}: {}\n", is_error ? "error" : "warning", text);
  }
  announced_ = std::move(current);
}

bool Session::animated() const { return controls.playing || (controls.display == Display::Flip && controls.alternate); }

bool Session::settled() const { return engine_.answered() && report_.settled && !screenshot_.valid(); }

size_t Session::visible_side() const {
  if (controls.display != Display::Flip || !controls.alternate) return controls.front;
  return static_cast<size_t>(clock_ / kFlipSeconds) % 2;
}

std::string Session::describe(size_t side) const {
  const SideReport& shown = report_.sides[side];
  const render::Settings& settings = request.setups[side].settings;
  std::vector<std::string> parts{std::string(render::kModeNames[static_cast<size_t>(settings.mode)])};
  if (settings.progressive || settings.mode == render::Mode::Path)
    parts.push_back(fmt::format("{} spp", shown.samples));
  if (shown.contents) {
    for (const PassInfo& pass : shown.contents->passes)
      parts.push_back(fmt::format("{} on {}", tensorpass::file_name(pass.path), pass.backend));
  }
  if (shown.picture && shown.picture->texels->name != "color") parts.push_back(shown.picture->texels->name);
  return fmt::format("{}", fmt::join(parts, ", "));
}

std::string Session::figures() const {
  if (!report_.figures) return report_.no_figures.substr(0, report_.no_figures.find('\n'));
  return kit::summarize(report_.figures->comparison, "   ") + (report_.figures->resized ? "   (resized)" : "");
}

std::vector<Message> Session::messages() const {
  std::vector<Message> messages;
  const auto add = [&](const std::string& text, bool is_error) {
    if (!text.empty() && !dismissed_.contains(text)) messages.push_back({text, is_error});
  };
  add(own_error_, true);
  for (const std::string& error : report_.errors) add(error, true);
  for (const std::string& warning : report_.warnings) add(warning, false);
  return messages;
}

std::string Session::status() const {
  if (clock_ < notice_until_) return notice_;
  if (!report_.activity.empty()) return report_.activity + (report_.settled ? "" : "...");
  return clock_ - waiting_since_ > kPatienceSeconds ? "Rendering..." : "";
}

void Session::open(const std::vector<std::string>& paths, bool append) {
  own_error_.clear();
  Setup& setup = request.setups[controls.front];
  for (const std::string& path : paths) {
    try {
      const FileKind kind = kind_of(path);
      if (kind == FileKind::Scene) request.scene = path;
      if (kind == FileKind::Environment) request.environment = path;
      if (kind != FileKind::Pass) continue;
    } catch (const kit::InputError& error) {
      own_error_ = error.what();
      continue;
    }
    if (!std::exchange(append, true)) {
      setup.passes.clear();
      setup.parameters.clear();
    }
    const int id = setup.passes.empty() ? 0 : std::ranges::max(setup.passes, {}, &PassChoice::id).id + 1;
    std::erase_if(setup.parameters, [&](const auto& entry) { return entry.first.first >= id; });
    setup.passes.push_back(new_pass_);
    setup.passes.back().id = id;
    setup.passes.back().path = path;
    if (controls.display == Display::Single) controls.display = Display::Wipe;
  }
}

void Session::switch_side() {
  controls.front = 1 - visible_side();
  controls.alternate = false;
  if (controls.display != Display::Single) controls.display = Display::Flip;
}

void Session::make_reference(size_t side) {
  request.setups[side] = reference_for(request.setups[1 - side].settings);
  controls.playing = false;
  if (controls.display == Display::Single) controls.display = Display::Wipe;
}

void Session::move_camera(const std::function<render::Camera(const render::Camera&)>& move) {
  View& view = request.view;
  if (!report_.scene || !report_.sides[visible_side()].picture) return;
  view.camera =
      move(with_focus(view.camera && !view.scene_camera ? *view.camera : report_.camera, report_.scene->radius));
  view.scene_camera.reset();
}

void Session::reset_camera() {
  request.view.camera.reset();
  request.view.scene_camera.reset();
}

void Session::step_animation() {
  controls.playing = false;
  if (duration() > 0) request.view.seconds += 1.0 / 30;
}

void Session::step_pick(int step) {
  Pick& pick = request.pick;
  const auto wrapped = [step](size_t index, size_t count) { return (index + count + step) % count; };
  for (const size_t index : {controls.front, 1 - controls.front}) {
    const SideReport& side = report_.sides[index];
    if (!side.picture) continue;
    if (pick.pass.empty()) {
      const std::vector<std::string>& names = side.contents->images;
      pick = {names[wrapped(std::ranges::find(names, pick.name) - names.begin(), names.size())]};
      return;
    }
    if (side.picture->texels->name != pick.name) continue;
    pick.channel = static_cast<uint32_t>(wrapped(pick.channel.value_or(0), side.channel_count));
    return;
  }
}

void Session::restart() {
  ++request.restarts;
  own_error_.clear();
  dismissed_.clear();
}

void Session::save_screenshot() {
  if (screenshot_.valid()) return;
  own_error_.clear();
  screenshot_ = std::async(std::launch::async, write_screenshot, report_, controls, visible_side(), screenshot_folder_);
}

void Session::dismiss(const std::string& text) { dismissed_.insert(text); }

}  // namespace viewer
