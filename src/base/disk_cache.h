// A content-addressed folder of things that are slow to make. Several processes may share it.
#pragma once

#include <atomic>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

#include "base/log.h"

namespace tensorpass {

// 32 hexadecimal digits that depend on every part, and on where one ends and the next begins.
std::string digest(std::initializer_list<std::string_view> parts);

// $TENSORPASS_CACHE_DIR, or else a folder in the user's cache; empty if there is none.
std::string default_cache_directory();

// An entry's name is the digest of all that it depends on, and an extension. Thread-safe.
class DiskCache {
 public:
  // With an empty `directory` nothing is kept.
  DiskCache(const std::string& directory, LogSink log);

  // Nothing if the entry is missing or damaged.
  std::optional<std::string> load(const std::string& name) const;
  // A failure to write is a warning, given once.
  void store(const std::string& name, std::string_view bytes) const;
  // A file for people to read, such as a kernel's source. It is never loaded.
  void store_note(const std::string& name, std::string_view text) const;

 private:
  std::string directory_;
  LogSink log_;
  mutable std::atomic<bool> warned_ = false;
};

}  // namespace tensorpass
