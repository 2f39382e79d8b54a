// A cache's entries as files. There is no index and no lock: a file appears or goes in one step, and its time of
// writing stands for its last use.
#include <algorithm>
#include <atomic>
#include <chrono>
#include <memory>
#include <vector>

#include "base/cache.h"
#include "base/environment.h"
#include "base/error.h"
#include "base/file.h"
#include "base/path.h"

namespace tensorpass {
namespace {

namespace fs = std::filesystem;

constexpr uint32_t kDefaultLimitMegabytes = 1000;
// The folder is measured at the first write, and then whenever this fraction of its limit has been written.
constexpr uint64_t kChecksPerLimit = 8;

struct Entry {
  fs::path path;
  fs::file_time_type used;
  uint64_t bytes = 0;
};

// Nothing else in the folder is counted or removed.
bool is_ours(const std::string& name) {
  return name.starts_with(kTemporaryPrefix) ||
         (name.find_first_not_of("0123456789abcdef") == kDigestLength && name[kDigestLength] == '.');
}

class CacheFolder {
 public:
  CacheFolder(std::string folder, LogSink log)
      : folder_(std::move(folder)),
        log_(std::move(log)),
        limit_bytes_(uint64_t{environment_number("TENSORPASS_CACHE_LIMIT_MB").value_or(kDefaultLimitMegabytes)} *
                     1'000'000),
        unchecked_bytes_(limit_bytes_) {}

  std::optional<std::string> load(const std::string& name) const {
    const std::string path = folder_ + name;
    if (!file_exists(path)) return std::nullopt;
    try {
      std::string bytes = read_file(path);
      std::error_code read_only;
      fs::last_write_time(native_path(path), fs::file_time_type::clock::now(), read_only);
      return bytes;
    } catch (const Error& error) {
      if (file_exists(path)) log_(LogLevel::Warning, error.what());  // or else another process has just removed it
      return std::nullopt;
    }
  }

  void store(const std::string& name, std::string_view bytes) {
    try {
      make_directories(folder_);
      write_file_atomically(folder_ + name, bytes);
    } catch (const Error& error) {
      if (warned_.exchange(true)) return;
      log_(LogLevel::Warning,
           fmt::format("{}\n  kernels will be compiled again next time; set TENSORPASS_CACHE_DIR to a writable folder",
                       error.what()));
    }
    unchecked_bytes_ += bytes.size();
    if (unchecked_bytes_ < limit_bytes_ / kChecksPerLimit) return;
    unchecked_bytes_ = 0;
    trim();
  }

 private:
  std::vector<Entry> entries() const {
    std::vector<Entry> found;
    for (const std::string& name : list_folder(folder_)) {
      const fs::path path = native_path(folder_ + name);
      std::error_code no_time;
      std::error_code no_size;
      Entry entry{path, fs::last_write_time(path, no_time), fs::file_size(path, no_size)};
      if (!no_time && !no_size && is_ours(name)) found.push_back(std::move(entry));
    }
    return found;
  }

  // Leaves room for what will be written before the next check.
  void trim() const {
    std::vector<Entry> newest_first = entries();
    std::ranges::sort(newest_first, std::greater(), &Entry::used);
    uint64_t total = 0;
    for (const Entry& entry : newest_first) {
      total += entry.bytes;
      std::error_code gone;
      if (total > limit_bytes_ - limit_bytes_ / kChecksPerLimit) fs::remove(entry.path, gone);
    }
  }

  std::string folder_;
  LogSink log_;
  uint64_t limit_bytes_;
  std::atomic<uint64_t> unchecked_bytes_;
  std::atomic<bool> warned_ = false;
};

}  // namespace

std::string default_cache_directory() {
  if (const auto chosen = environment_variable("TENSORPASS_CACHE_DIR")) return *chosen;
  for (const char* variable : {"XDG_CACHE_HOME", "LOCALAPPDATA"}) {
    if (const auto root = environment_variable(variable)) return *root + "/tensorpass";
  }
  const auto home = environment_variable("HOME");
  return home ? *home + "/.cache/tensorpass" : "";
}

CacheStorage folder_storage(const std::string& directory, LogSink log) {
  if (directory.empty()) return {};
  const std::string place = fmt::format("{}/{}/", directory, kCacheVersion);
  const auto folder = std::make_shared<CacheFolder>(place, std::move(log));
  const auto store = [folder](const std::string& name, std::string_view bytes) { folder->store(name, bytes); };
  return {place, [folder](const std::string& name) { return folder->load(name); }, store, store};
}

}  // namespace tensorpass
