// Steps a stage on a thread of its own.
#include "apps/viewer/engine.h"

#include <utility>

#include "apps/viewer/stage.h"

namespace viewer {
namespace {

using namespace std::chrono_literals;

// A stage that is made again for each restart. Without one, the report gives the reason.
class Restartable {
 public:
  explicit Restartable(const Options& options) : options_(options) {}

  Report step(const Request& request) {
    try {
      if (std::exchange(restarts_, request.restarts) != request.restarts) stage_.emplace(options_);
      if (stage_) return stage_->step(request);
    } catch (const std::exception&) {
      error_ = current_error();
      stage_.reset();
    }
    return {.errors = {error_}, .activity = "Stopped: F5 starts again", .settled = true};
  }

  bool has_work() const { return stage_ && stage_->has_work(); }

 private:
  const Options& options_;
  std::optional<int> restarts_;
  std::optional<Stage> stage_;
  std::string error_;
};

}  // namespace

Engine::Engine(Options options, std::function<void()> on_report)
    : options_(std::move(options)), on_report_(std::move(on_report)), thread_([this] { run(); }) {}

Engine::~Engine() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_one();
  thread_.join();
}

void Engine::post(const Request& request) {
  const std::scoped_lock lock(mutex_);
  if (request == request_) return;
  request_ = request;
  ++posted_;
  changed_.notify_one();
}

std::optional<Report> Engine::take() {
  const std::scoped_lock lock(mutex_);
  if (!report_) return std::nullopt;
  taken_ = reported_;
  changed_.notify_one();
  return std::exchange(report_, std::nullopt);
}

bool Engine::answered() const {
  const std::scoped_lock lock(mutex_);
  return taken_ == posted_;
}

void Engine::run() {
  Restartable stage(options_);
  Report last;
  std::unique_lock lock(mutex_);
  while (true) {
    const auto pause = stage.has_work() ? 0ms : last.settled ? 250ms : 20ms;
    changed_.wait_for(lock, pause, [&] { return stopping_ || posted_ != reported_; });
    changed_.wait(lock, [&] { return stopping_ || (request_ && !report_); });
    if (stopping_) break;
    const Request request = *request_;
    const uint64_t count = posted_;
    lock.unlock();
    Report report = stage.step(request);
    lock.lock();
    if (report == last && count == reported_) continue;
    report_ = last = std::move(report);
    reported_ = count;
    on_report_();
  }
  lock.unlock();
}

}  // namespace viewer
