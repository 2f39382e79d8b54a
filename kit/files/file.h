// Whole-file reads and atomic writes. Every path in the kit is UTF-8.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/limits.h"
#include "kit/files/error.h"

namespace kit {

using Bytes = std::vector<std::byte>;

inline std::string_view as_text(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

// Refuses a file of more than `limit` bytes, unread.
Bytes read_file(const std::string& path, uint64_t limit = tensorpass::limits::kDataBytes);
// The file's first `count` bytes, or all of a shorter one.
Bytes read_file_start(const std::string& path, size_t count);

// Replaces the file at once, or leaves it as it was. Missing folders are made.
void write_file(const std::string& path, std::span<const std::byte> bytes);
inline void write_text(const std::string& path, std::string_view text) {
  write_file(path, std::as_bytes(std::span(text)));
}

// ".png" for "a/B.PNG"; empty if there is none.
std::string lowercase_extension(std::string_view path);

// A temporary name beside `destination`, with the same extension. What is written there takes the destination's place
// on commit(), and is deleted otherwise.
class PendingFile {
 public:
  explicit PendingFile(std::string destination);
  PendingFile(const PendingFile&) = delete;
  PendingFile& operator=(const PendingFile&) = delete;
  ~PendingFile();

  const std::string& path() const { return path_; }
  void commit();

 private:
  std::string destination_;
  std::string path_;
};

}  // namespace kit
