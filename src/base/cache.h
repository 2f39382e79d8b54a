// Things that are slow to make, kept by content in a folder or by the host. Several processes may share them.
#pragma once

#include <functional>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

#include "base/log.h"

namespace tensorpass {

inline constexpr size_t kDigestLength = 32;

// Hexadecimal digits that depend on every part, and on where one ends and the next begins. Packages store them, so the
// function must never change.
std::string digest(std::initializer_list<std::string_view> parts);

// Where a cache's bytes are. A function that is empty keeps nothing. All may be called from several threads.
struct CacheStorage {
  std::string place;  // what messages put before an entry's name
  std::function<std::optional<std::string>(const std::string& name)> load;
  std::function<void(const std::string& name, std::string_view bytes)> store, store_note;
};

// An entry's name is the digest of all that it depends on, and an extension. Thread-safe.
class Cache {
 public:
  Cache(CacheStorage storage, LogSink log) : storage_(std::move(storage)), log_(std::move(log)) {}

  // For messages: the folder, or empty if nothing is kept.
  const std::string& place() const { return storage_.place; }

  // Nothing if the entry is missing or damaged.
  std::optional<std::string> load(const std::string& name) const;
  void store(const std::string& name, std::string_view bytes) const;
  // A file for people to read, such as a kernel's source. It is never loaded.
  void store_note(const std::string& name, std::string_view text) const;

 private:
  CacheStorage storage_;
  LogSink log_;
};

// The entries' format; a change to any takes a new one. It names the subfolder, and each entry's checksum covers it.
inline constexpr std::string_view kCacheVersion = "v1";

// $TENSORPASS_CACHE_DIR, or else a folder in the user's cache; empty if there is none.
std::string default_cache_directory();

// Files in a folder, of which the least recently used go once it passes $TENSORPASS_CACHE_LIMIT_MB. A failure to write
// is a warning, given once. With an empty `directory` nothing is kept.
CacheStorage folder_storage(const std::string& directory, LogSink log);

}  // namespace tensorpass
