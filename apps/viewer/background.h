// Slow work that is done on another thread, and done again when what it depends on changes.
#pragma once

#include <chrono>
#include <future>
#include <memory>
#include <optional>
#include <string>

#include "base/error.h"

namespace viewer {

// The text of the exception that is being handled.
inline std::string current_error() {
  try {
    throw;
  } catch (const std::bad_alloc&) {
    return "out of memory\n  try a smaller size";
  } catch (const tensorpass::Error& error) {
    const bool faulted = error.code() == tensorpass::ErrorCode::DeviceFault;
    return error.what() + std::string(faulted ? "\n  F5 starts again on a new device" : "");
  } catch (const std::exception& error) {
    return error.what();
  }
}

template <typename T>
bool is_ready(const std::future<T>& job, std::chrono::milliseconds patience = {}) {
  return job.valid() && job.wait_for(patience) == std::future_status::ready;
}

// The latest Value that was made for a Key. A failure keeps the value before it. Waits for its job when destroyed.
template <typename Key, typename Value>
class Background {
 public:
  // Takes the result of a finished job. Then, unless one still runs or `key` was the last to be tried, calls
  // make(key), which gives a std::shared_ptr<Value>, on another thread.
  template <typename Make>
  void update(const Key& key, Make make) {
    if (is_ready(job_)) collect();
    if (busy() || key == key_) return;
    key_ = key;
    job_ = std::async(std::launch::async, std::move(make), key);
  }

  bool busy() const { return job_.valid(); }
  const std::shared_ptr<Value>& value() const { return value_; }
  // Of the latest job to finish; empty if it succeeded.
  const std::string& error() const { return error_; }
  // Of the latest job to start.
  const std::optional<Key>& key() const { return key_; }

 private:
  void collect() {
    try {
      value_ = job_.get();
      error_.clear();
    } catch (const std::exception&) {
      error_ = current_error();
    }
  }

  std::optional<Key> key_;
  std::shared_ptr<Value> value_;
  std::string error_;
  std::future<std::shared_ptr<Value>> job_;
};

}  // namespace viewer
