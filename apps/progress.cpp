// A progress bar on stderr.
#include "apps/progress.h"

#include <fmt/format.h>
#include <indicators/progress_bar.hpp>

#include <chrono>

namespace app {

using Clock = std::chrono::steady_clock;

struct Progress::State {
  uint64_t total = 0, done = 0;
  std::string unit;
  bool is_terminal = termcolor::_internal::is_atty(std::cerr);
  Clock::time_point start = Clock::now(), last_shown = start;
  indicators::ProgressBar bar{indicators::option::BarWidth{30}, indicators::option::Stream{std::cerr}};

  void show() {
    last_shown = Clock::now();
    const double rate = static_cast<double>(done) / std::chrono::duration<double>(last_shown - start).count();
    std::string text = total >= done ? fmt::format("{}/{}", done, total) : std::to_string(done);
    text += fmt::format(" {}, {:.1f} a second", unit, rate);
    if (total > done) text += fmt::format(", {:.0f} s left", static_cast<double>(total - done) / rate);
    if (!is_terminal) return fmt::print(stderr, "{}\n", text);
    bar.set_option(indicators::option::PostfixText{text});
    // A full bar would end its line, and the total may be too low.
    bar.set_progress(total == 0 ? 0 : std::min<uint64_t>(done * 100 / total, 99));
  }
};

Progress::Progress(uint64_t total, std::string unit, bool visible) {
  if (!visible) return;
  state_ = std::make_unique<State>();
  state_->total = total;
  state_->unit = std::move(unit);
}

Progress::~Progress() {
  if (!state_ || state_->done == 0) return;
  state_->show();
  if (state_->is_terminal) std::cerr << '\n';
}

void Progress::advance() {
  if (!state_) return;
  ++state_->done;
  const std::chrono::milliseconds interval(state_->is_terminal ? 100 : 10000);
  if (Clock::now() - state_->last_shown >= interval) state_->show();
}

}  // namespace app
