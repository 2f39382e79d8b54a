// Notes each file's contents, or its size and time, as it is read.
#include "pass/pass_files.h"

#include <algorithm>
#include <array>
#include <fstream>

#include "base/error.h"
#include "base/file.h"
#include "base/limits.h"
#include "base/path.h"
#include "base/spelling.h"
#include "model/onnx/conversions.h"
#include "pass/builtin_passes.h"

namespace tensorpass {
namespace {

constexpr const char* kMainEntry = "pass";
// Where the main file lay. A package has it only if a file names that folder in full.
constexpr const char* kFolderEntry = "folder";

// What follows the folder in the path, or else the whole path.
std::string from_folder(const std::string& folder, const std::string& path) {
  const std::string prefix = path_within(folder, "");
  if (prefix.empty() || !path.starts_with(prefix)) return path;
  return path.substr(std::min(path.find_first_not_of('/', prefix.size()), path.size()));
}

// The same on every system.
std::string file_entry(std::string name) {
  std::ranges::replace(name, '\\', '/');
  const std::u8string normal = native_path(name).lexically_normal().generic_u8string();
  return "files/" + std::string(normal.begin(), normal.end());
}

}  // namespace

bool is_package(const std::string& path, const std::optional<std::string_view>& contents) {
  if (ascii_lowercase(path).ends_with(Package::kExtension)) return true;
  if (contents) return Package::is_package(*contents);
  std::array<char, 8> start{};
  if (file_exists(path)) std::ifstream(native_path(path), std::ios::binary).read(start.data(), start.size());
  return Package::is_package({start.data(), start.size()});
}

std::string folder_of(const std::string& path) { return utf8_path(native_path(path).parent_path()); }

std::string path_within(const std::string& folder, const std::string& path) {
  return utf8_path(native_path(folder) / native_path(path));
}

PassFiles::State PassFiles::state_of(const std::string& path, bool by_contents) {
  std::error_code error;
  const std::uintmax_t bytes = std::filesystem::file_size(native_path(path), error);  // fails on a pipe
  if (error) return {by_contents};
  if (!by_contents || bytes > limits::kTextBytes) {
    const auto time = std::filesystem::last_write_time(native_path(path), error);
    return {by_contents, fmt::format("{} {}", bytes, time.time_since_epoch().count())};
  }
  try {
    return {by_contents, read_file(path)};
  } catch (const Error&) {
    return {by_contents};  // reading it for use reports the cause
  }
}

bool PassFiles::exists(const std::string& path) {
  if (package_) return package_->find(entry_of(path)).has_value();
  if (file_exists(path)) return true;
  states_[path] = {};
  return false;
}

std::string PassFiles::read_text(const std::string& path) {
  if (!package_) states_[path] = state_of(path, true);
  std::string text = package_ ? std::string(package_->require(entry_of(path))) : read_file(path, limits::kTextBytes);
  if (text.size() > limits::kTextBytes) {
    fail(ErrorCode::InvalidInput, "{}: it is past the limit of {} MiB", path, limits::kTextBytes >> 20);
  }
  read_[path] = {.text = text};
  return text;
}

std::shared_ptr<const Model> PassFiles::read_model(const std::string& path) {
  if (!package_) states_[path] = state_of(path, false);
  auto model = package_           ? parse_model(std::string(package_->require(entry_of(path))), path)
               : is_builtin(path) ? parse_model(std::string(builtin_model(path)), path)
                                  : load_model(path);
  read_[path] = {.model = model};
  return model;
}

std::string PassFiles::open_package(const std::string& path, const std::optional<std::string_view>& contents) {
  if (!contents) states_[path] = state_of(path, false);
  package_ = std::make_shared<const Package>(contents ? std::string(*contents) : read_file(path), path);
  return path_within(path, std::string(package_->require(kMainEntry)));
}

std::string PassFiles::entry_of(const std::string& path) const {
  const std::string inside = from_folder(package_->name(), path);
  return file_entry(inside != path ? inside
                                   : from_folder(std::string(package_->find(kFolderEntry).value_or("")), path));
}

PackageEntries PassFiles::pack(const std::string& main, const PackedFile& main_file) const {
  const std::string folder = folder_of(main);
  PackageEntries entries{{kMainEntry, from_folder(folder, main)}};
  std::map<std::string, PackedFile> files = read_;
  files.emplace(main, main_file);
  const std::string full_folder = package_ ? std::string(package_->find(kFolderEntry).value_or("")) : folder;
  for (const auto& [path, file] : files) {
    const std::string entry =
        package_ ? entry_of(path)
                 : file_entry(from_folder(folder, stand_ins_.contains(path) ? stand_ins_.at(path) : path));
    entries[entry] = file.model ? onnx::with_weights_inside(*file.model) : file.text;
    if (native_path(full_folder).is_absolute() && file.text.find(full_folder) != std::string::npos) {
      entries[kFolderEntry] = full_folder;
    }
  }
  return entries;
}

bool PassFiles::have_changed() const {
  return std::ranges::any_of(states_, [](const auto& entry) {
    return state_of(entry.first, entry.second.by_contents).signature != entry.second.signature;
  });
}

void PassFiles::also_watch(const PassFiles& other) {
  for (const auto& [path, state] : other.states_) {
    if (!states_.contains(path)) states_[path] = state_of(path, state.by_contents);
  }
}

}  // namespace tensorpass
