// Reads ranges of weight files, none of which may lie outside the model's folder.
#include "model/onnx/external_data.h"

#include <algorithm>
#include <charconv>
#include <fstream>

#include "base/error.h"
#include "base/limits.h"
#include "base/path.h"

namespace tensorpass::onnx {
namespace {

namespace fs = std::filesystem;

// Tensors may share bytes, but a small model must not be able to fill memory with copies of one file.
constexpr uint64_t kMaxReadsOfFile = 8;

uint64_t number_or(const std::map<std::string, std::string>& keys, const char* key, uint64_t otherwise) {
  const auto found = keys.find(key);
  if (found == keys.end()) return otherwise;
  const std::string& text = found->second;
  uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) {
    fail(ErrorCode::InvalidInput, "the {} of its external weights is '{}'", key, text);
  }
  return number;
}

bool is_inside(const fs::path& path, const fs::path& folder) {
  return std::ranges::mismatch(folder, path).in1 == folder.end();
}

fs::path locate(const std::string& folder, const std::string& location) {
  const fs::path relative = native_path(location).lexically_normal();
  const bool leaves = relative.empty() || relative.has_root_path() || *relative.begin() == "..";
  std::error_code error;
  const fs::path root = fs::canonical(native_path(folder), error);
  const fs::path path = fs::weakly_canonical(root / relative, error);
  if (leaves || location.find('\0') != std::string::npos || (!error && !is_inside(path, root))) {
    fail(ErrorCode::InvalidInput,
         "its weight file '{}' lies outside the model's folder\n  put a copy, not a link, beside the model", location);
  }
  if (error || root.empty() || !fs::is_regular_file(path, error)) {
    fail(ErrorCode::InvalidInput, "its weight file '{}' is missing\n  put it beside the model",
         utf8_path(native_path(folder) / relative));
  }
  return path;
}

}  // namespace

std::string ExternalData::read(const std::map<std::string, std::string>& keys) {
  const std::string location = keys.contains("location") ? keys.at("location") : "";
  if (folder_.empty()) {
    fail(ErrorCode::InvalidInput, "its weights lie in the file '{}'\n  load the model from its path", location);
  }
  const fs::path path = locate(folder_, location);
  std::ifstream file(path, std::ios::binary | std::ios::ate);
  if (!file) fail(ErrorCode::InvalidInput, "its weight file '{}' cannot be read", location);
  const auto size = static_cast<uint64_t>(file.tellg());
  const uint64_t offset = number_or(keys, "offset", 0);
  const uint64_t length = number_or(keys, "length", size - std::min(offset, size));
  if (offset > size || length > size - offset) {
    fail(ErrorCode::InvalidInput, "its weight file '{}' is truncated: it has {} bytes, and {} are needed from byte {}",
         location, size, length, offset);
  }
  if (length > limits::kModelBytes) {
    fail(ErrorCode::InvalidInput, "its {} bytes in '{}' are past the limit of {} MiB", length, location,
         limits::kModelBytes >> 20);
  }
  uint64_t& total = bytes_read_[utf8_path(path)];
  total += length;
  if (total / kMaxReadsOfFile > size) fail(ErrorCode::InvalidInput, "too many tensors overlap in '{}'", location);
  std::string bytes(static_cast<size_t>(length), '\0');
  if (!file.seekg(static_cast<std::streamoff>(offset)).read(bytes.data(), std::ssize(bytes))) {
    fail(ErrorCode::InvalidInput, "its weight file '{}' cannot be read", location);
  }
  return bytes;
}

}  // namespace tensorpass::onnx
