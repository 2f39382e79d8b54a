// An entry is its bytes followed by the digest of its name and those bytes.
#include "base/disk_cache.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/environment.h"
#include "base/error.h"
#include "base/file.h"

namespace tensorpass {
namespace {

// The subfolder; a change to any entry's format takes a new one.
constexpr std::string_view kFormatVersion = "v1";
constexpr size_t kDigestLength = 32;

}  // namespace

std::string digest(std::initializer_list<std::string_view> parts) {
  XXH128_hash_t hash{};
  for (const std::string_view part : parts) {
    const std::initializer_list<XXH128_hash_t> both{hash, XXH3_128bits(part.data(), part.size())};
    hash = XXH3_128bits(both.begin(), both.size() * sizeof(hash));
  }
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

std::string default_cache_directory() {
  if (const auto chosen = environment_variable("TENSORPASS_CACHE_DIR")) return *chosen;
  for (const char* variable : {"XDG_CACHE_HOME", "LOCALAPPDATA"}) {
    if (const auto root = environment_variable(variable)) return *root + "/tensorpass";
  }
  const auto home = environment_variable("HOME");
  return home ? *home + "/.cache/tensorpass" : "";
}

DiskCache::DiskCache(const std::string& directory, LogSink log)
    : directory_(directory.empty() ? "" : fmt::format("{}/{}/", directory, kFormatVersion)), log_(std::move(log)) {}

std::optional<std::string> DiskCache::load(const std::string& name) const {
  if (directory_.empty() || !file_exists(directory_ + name)) return std::nullopt;
  try {
    std::string bytes = read_file(directory_ + name);
    if (bytes.size() >= kDigestLength) {
      const std::string stored = bytes.substr(bytes.size() - kDigestLength);
      bytes.resize(bytes.size() - kDigestLength);
      if (stored == digest({name, bytes})) return bytes;
    }
    log_(LogLevel::Warning, fmt::format("{}{} is damaged, and will be made again", directory_, name));
  } catch (const Error& error) {
    log_(LogLevel::Warning, error.what());
  }
  return std::nullopt;
}

void DiskCache::store(const std::string& name, std::string_view bytes) const {
  store_note(name, std::string(bytes) + digest({name, bytes}));
}

void DiskCache::store_note(const std::string& name, std::string_view text) const {
  if (directory_.empty()) return;
  try {
    make_directories(directory_);
    write_file_atomically(directory_ + name, text);
  } catch (const Error& error) {
    if (warned_.exchange(true)) return;
    log_(LogLevel::Warning,
         fmt::format("{}\n  kernels will be compiled again next time; set TENSORPASS_CACHE_DIR to a writable folder",
                     error.what()));
  }
}

}  // namespace tensorpass
