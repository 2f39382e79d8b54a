// A value that is made on first use.
#pragma once

#include <memory>
#include <mutex>
#include <optional>

#include "base/error.h"

namespace tensorpass {

// Thread-safe. An Error from making the value is kept and thrown each time, unless it was a lack of memory.
template <typename T>
class Lazy {
 public:
  template <typename Make>
  const T& get(Make make) const {
    const std::scoped_lock lock(mutex_);
    if (error_) throw Error(*error_);
    try {
      if (!value_) value_.reset(new T(make()));  // NOLINT(modernize-make-unique): T need not be movable
    } catch (const Error& error) {
      if (error.code() != ErrorCode::OutOfMemory) error_ = error;
      throw;
    }
    return *value_;
  }

  // Whether get() will make nothing.
  bool is_settled() const {
    const std::scoped_lock lock(mutex_);
    return value_ || error_;
  }

 private:
  mutable std::mutex mutex_;
  mutable std::unique_ptr<const T> value_;
  mutable std::optional<Error> error_;
};

}  // namespace tensorpass
