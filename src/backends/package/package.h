// The file that `tensorpass compile` writes: named entries under one checksum. docs/packages.md gives the format.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace tensorpass {

using PackageEntries = std::map<std::string, std::string>;

std::string encode_package(const PackageEntries& entries);

// Immutable.
class Package {
 public:
  // Whether a file that starts so is meant to be one.
  static bool is_package(std::string_view start);
  static constexpr std::string_view kExtension = ".tpk";

  // `name` opens each message. Fails with InvalidInput if the bytes are damaged, or are of a later format.
  Package(std::string bytes, std::string name);
  Package(const Package&) = delete;
  Package& operator=(const Package&) = delete;
  ~Package() = default;

  const std::string& name() const { return name_; }
  const std::map<std::string_view, std::string_view>& entries() const { return entries_; }
  std::optional<std::string_view> find(std::string_view entry) const;
  // Fails with InvalidInput if there is no such entry.
  std::string_view require(std::string_view entry) const;

 private:
  std::string bytes_, name_;
  std::map<std::string_view, std::string_view> entries_;
};

}  // namespace tensorpass
