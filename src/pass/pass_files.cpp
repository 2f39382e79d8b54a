// Notes each file's contents, or its size and time, as it is read.
#include "pass/pass_files.h"

#include <algorithm>

#include "base/error.h"
#include "base/file.h"
#include "base/limits.h"
#include "base/path.h"

namespace tensorpass {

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
  if (file_exists(path)) return true;
  states_[path] = {};
  return false;
}

std::string PassFiles::read_text(const std::string& path) {
  states_[path] = state_of(path, true);
  return read_file(path, limits::kTextBytes);
}

std::shared_ptr<const Model> PassFiles::read_model(const std::string& path) {
  states_[path] = state_of(path, false);
  return load_model(path);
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
