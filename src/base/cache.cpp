// An entry is its bytes followed by the digest of the cache's version, its name and those bytes.
#include "base/cache.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/error.h"

namespace tensorpass {

std::string digest(std::initializer_list<std::string_view> parts) {
  XXH128_hash_t hash{};
  for (const std::string_view part : parts) {
    const std::initializer_list<XXH128_hash_t> both{hash, XXH3_128bits(part.data(), part.size())};
    hash = XXH3_128bits(both.begin(), both.size() * sizeof(hash));
  }
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

std::optional<std::string> Cache::load(const std::string& name) const {
  std::optional<std::string> bytes = storage_.load ? storage_.load(name) : std::nullopt;
  if (!bytes) return std::nullopt;
  if (bytes->size() >= kDigestLength) {
    const std::string stored = bytes->substr(bytes->size() - kDigestLength);
    bytes->resize(bytes->size() - kDigestLength);
    if (stored == digest({kCacheVersion, name, *bytes})) return bytes;
  }
  log_(LogLevel::Warning, fmt::format("{}{} is damaged, and will be made again", storage_.place, name));
  return std::nullopt;
}

void Cache::store(const std::string& name, std::string_view bytes) const {
  if (storage_.store) storage_.store(name, std::string(bytes) + digest({kCacheVersion, name, bytes}));
}

void Cache::store_note(const std::string& name, std::string_view text) const {
  if (storage_.store_note) storage_.store_note(name, text);
}

}  // namespace tensorpass
