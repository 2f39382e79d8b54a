// A pass's slow work: compiling, reserving and reloading. Its results wait until the recording thread takes them.
#pragma once

#include <memory>
#include <mutex>

#include "pass/reservations.h"

namespace tensorpass {

// Thread-safe. Slow calls take turns, and never hold up take().
class Preparer {
 public:
  struct Latest {
    std::shared_ptr<Build> build;
    uint64_t arena_bytes = 0, history_bytes = 0;
    uint32_t band_count = 1;
  };

  Preparer(std::shared_ptr<const Platform> platform, std::shared_ptr<const PassModel> model, PassRequest request);

  const Platform& platform() const { return *platform_; }
  uint32_t frames_in_flight() const { return request_.options.frames_in_flight; }
  Latest latest() const;

  // `read_sizes` gives the largest inputs of a model.
  void reserve(const std::function<std::vector<PortBinding>(const PassModel&)>& read_sizes);
  // Null if no file has changed since the last attempt. On failure the last good version stays.
  std::shared_ptr<const PassModel> reload();

  // The reservation for `frame`, or null if there has been none. Allocates and frees nothing.
  Reservation* take(uint64_t frame) { return reservations_.take(frame, frames_in_flight()); }

 private:
  Bands cut_into_bands(const Build& build, Symbols symbols) const;
  void offer(const std::shared_ptr<Build>& build, const std::vector<int64_t>& symbols);
  void publish(Latest latest);

  std::shared_ptr<const Platform> platform_;
  const PassRequest request_;

  mutable std::mutex latest_mutex_;
  Latest latest_;

  std::mutex slow_mutex_;  // guards what follows it
  std::optional<std::vector<int64_t>> reserved_symbols_;
  PassFiles watched_;

  Reservations reservations_;
};

}  // namespace tensorpass
