// Writes and checks a package's framing. Every later release must read what any earlier one wrote.
#include "backends/package/package.h"

#include "base/cache.h"
#include "base/error.h"
#include "base/limits.h"
#include "model/onnx/wire.h"

namespace tensorpass {
namespace {

// A transfer that takes the file for text changes the last four bytes.
constexpr std::string_view kMagic = "\x89TPK\r\n\x1a\n";
constexpr size_t kLettersOfMagic = 4;
// A new kind of entry needs no new version: readers pass over those that they do not know.
constexpr uint64_t kVersion = 1;
constexpr size_t kNumberBytes = 8;

void append_number(std::string& bytes, uint64_t number) {
  for (size_t index = 0; index < kNumberBytes; ++index) bytes += static_cast<char>(number >> (8 * index));
}

class Cursor {
 public:
  Cursor(std::string_view bytes, const std::string& name) : rest_(bytes), name_(name) {}

  [[noreturn]] void refuse() const {
    fail(ErrorCode::InvalidInput,
         "{}: the package is damaged or cut short\n  copy it again, or make it again with `tensorpass compile`", name_);
  }

  bool at_end() const { return rest_.empty(); }
  std::string_view take(uint64_t count) {
    if (count > rest_.size()) refuse();
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }
  std::string_view take_last(size_t count) {
    if (count > rest_.size()) refuse();
    const std::string_view taken = rest_.substr(rest_.size() - count);
    rest_.remove_suffix(count);
    return taken;
  }
  uint64_t number() { return onnx::read_little_endian(take(kNumberBytes)); }
  std::string_view text() { return take(number()); }

 private:
  std::string_view rest_;
  const std::string& name_;
};

}  // namespace

std::string encode_package(const PackageEntries& entries) {
  std::string bytes(kMagic);
  append_number(bytes, kVersion);
  for (const auto& [name, contents] : entries) {
    for (const std::string* text : {&name, &contents}) {
      append_number(bytes, text->size());
      bytes += *text;
    }
  }
  bytes += digest({bytes});
  if (bytes.size() > limits::kModelBytes) {
    fail(ErrorCode::InvalidInput, "the package would be past the limit of {} MiB", limits::kModelBytes >> 20);
  }
  return bytes;
}

bool Package::is_package(std::string_view start) { return start.starts_with(kMagic.substr(0, kLettersOfMagic)); }

Package::Package(std::string bytes, std::string name) : bytes_(std::move(bytes)), name_(std::move(name)) {
  Cursor cursor(bytes_, name_);
  const std::string_view checksum = cursor.take_last(kDigestLength);
  if (checksum != digest({std::string_view(bytes_).substr(0, bytes_.size() - kDigestLength)})) cursor.refuse();
  if (cursor.take(kMagic.size()) != kMagic) cursor.refuse();
  if (const uint64_t version = cursor.number(); version > kVersion) {
    fail(ErrorCode::InvalidInput,
         "{}: this is a version {} package, and this tensorpass reads version {}\n  upgrade tensorpass", name_, version,
         kVersion);
  }
  while (!cursor.at_end()) {
    const std::string_view entry = cursor.text();
    if (!entries_.emplace(entry, cursor.text()).second) cursor.refuse();
  }
}

std::optional<std::string_view> Package::find(std::string_view entry) const {
  const auto found = entries_.find(entry);
  return found != entries_.end() ? std::optional(found->second) : std::nullopt;
}

std::string_view Package::require(std::string_view entry) const {
  const std::optional<std::string_view> contents = find(entry);
  if (!contents)
    fail(ErrorCode::InvalidInput, "{}: the package has no '{}'\n  make it again with `tensorpass compile`", name_,
         entry);
  return *contents;
}

}  // namespace tensorpass
