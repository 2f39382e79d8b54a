// Moves reservations between lists, which needs no allocation.
#include "pass/reservations.h"

#include <algorithm>

namespace tensorpass {

void Reservations::offer(Reservation reservation) {
  std::list<Reservation> node;
  node.push_back(std::move(reservation));
  const std::scoped_lock lock(mutex_);
  if (!in_use_.empty() && !janitor_.joinable()) {
    janitor_ = std::jthread([this](const std::stop_token& stop) { free_discarded(stop); });
  }
  offered_.swap(node);
}

Reservation* Reservations::take(uint64_t frame, uint32_t frames_in_flight) {
  const std::scoped_lock lock(mutex_);
  if (!offered_.empty()) {
    if (!in_use_.empty()) in_use_.back().end_frame = frame;
    in_use_.splice(in_use_.end(), offered_);
  }
  // Never in the call that replaces it, when the recording thread still holds its build and would be the one to free
  // it.
  while (in_use_.size() > 1 && in_use_.front().end_frame + std::max(frames_in_flight, 2U) <= frame + 1) {
    discarded_.splice(discarded_.end(), in_use_, in_use_.begin());
    wake_.notify_one();
  }
  return in_use_.empty() ? nullptr : &in_use_.back();
}

void Reservations::free_discarded(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (wake_.wait(lock, stop, [&] { return !discarded_.empty(); })) {
    std::list<Reservation> doomed;
    doomed.swap(discarded_);
    lock.unlock();
    doomed.clear();
    lock.lock();
  }
}

}  // namespace tensorpass
