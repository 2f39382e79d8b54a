// The thread that renders. Requests go in and reports come out, and neither end waits for the other.
#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "apps/viewer/options.h"
#include "apps/viewer/report.h"

namespace viewer {

class Engine {
 public:
  // `on_report` is called on the engine's thread when there is a report to take.
  Engine(Options options, std::function<void()> on_report);
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  // Waits for the frame, and for any loading.
  ~Engine();

  // Replaces a request that has not been started.
  void post(const Request& request);
  // The latest report, once. The engine renders no further ahead than one report.
  std::optional<Report> take();
  // Whether the report that was taken last answers the latest request.
  bool answered() const;

 private:
  void run();

  const Options options_;
  const std::function<void()> on_report_;
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::optional<Request> request_;
  std::optional<Report> report_;
  uint64_t posted_ = 0, reported_ = 0, taken_ = 0;  // each counts requests
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace viewer
