// Hands workspaces from the thread that reserves to the thread that records, and frees them on a third.
#pragma once

#include <condition_variable>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "pass/bands.h"
#include "pass/history.h"

namespace tensorpass {

struct Reservation {
  std::shared_ptr<Build> build;  // which the workspace must not outlive
  std::vector<int64_t> symbols;  // of the largest frame
  std::optional<Bands> bands;
  std::unique_ptr<Workspace> workspace;
  std::optional<History> history;
  uint64_t end_frame = 0;  // once it is replaced: the first frame that did not use it
};

class Reservations {
 public:
  // Any thread. Replaces an earlier offer that no frame has taken.
  void offer(Reservation reservation);

  // The reservation for `frame`, or null if there has been no offer. Allocates and frees nothing.
  Reservation* take(uint64_t frame, uint32_t frames_in_flight);

 private:
  void free_discarded(const std::stop_token& stop);

  std::mutex mutex_;  // held only to move list nodes
  std::list<Reservation> offered_, discarded_;
  std::list<Reservation> in_use_;  // the newest is last
  std::condition_variable_any wake_;
  std::jthread janitor_;  // started when there is first something to replace
};

}  // namespace tensorpass
