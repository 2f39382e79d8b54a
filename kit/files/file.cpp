// Whole-file reads and atomic writes.
#include "kit/files/file.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <fstream>
#include <utility>

#include "base/error.h"
#include "base/file.h"
#include "base/path.h"
#include "base/spelling.h"
#include "kit/files/interrupt.h"
#include "kit/files/read_log.h"

#ifndef _WIN32
#include <unistd.h>
#endif

namespace kit {
namespace {

namespace fs = std::filesystem;
using tensorpass::native_path;
using tensorpass::utf8_path;

std::string last_system_error() { return std::generic_category().message(errno); }

// Renaming onto a symbolic link would replace the link, and not the file that it names.
fs::path follow_link(const fs::path& path) {
  std::error_code error;
  const fs::path target = fs::is_symlink(path, error) ? fs::weakly_canonical(path, error) : path;
  return error ? path : target;
}

uintmax_t size_of_file(const std::string& path) {
  std::error_code error;
  const fs::file_status status = fs::status(native_path(path), error);
  if (fs::is_directory(status)) refuse("{}: is a folder, not a file", path);
  if (fs::exists(status) && !fs::is_regular_file(status)) refuse("{}: is not a regular file", path);
  const uintmax_t size = fs::file_size(native_path(path), error);
  if (error) refuse("{}: cannot read: {}", path, error.message());
  return size;
}

// The pending files' paths, for a signal handler. One that finds no room is left behind.
std::array<std::atomic<const char*>, 64> pending_paths;

void replace_pending_path(const char* old_path, const char* new_path) {
  for (std::atomic<const char*>& slot : pending_paths) {
    if (const char* expected = old_path; slot.compare_exchange_strong(expected, new_path)) return;
  }
}

thread_local ReadLog* innermost_log = nullptr;

}  // namespace

ReadLog::ReadLog() : outer_(std::exchange(innermost_log, this)) {}
ReadLog::~ReadLog() { innermost_log = outer_; }

// Windows does not delete a file that ffmpeg has open.
void remove_pending_files_on_interrupt() {
#ifndef _WIN32
  const auto remove_and_end = [](int number) {
    for (const std::atomic<const char*>& slot : pending_paths) {
      if (const char* path = slot) unlink(path);
    }
    std::signal(number, SIG_DFL);
    std::raise(number);
  };
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    if (std::signal(number, remove_and_end) == SIG_IGN) std::signal(number, SIG_IGN);  // as under nohup
  }
#endif
}

void throw_input_error(fmt::string_view format, fmt::format_args arguments) {
  throw InputError(fmt::vformat(format, arguments));
}

Bytes read_file(const std::string& path, uint64_t limit) {
  const uintmax_t size = size_of_file(path);
  if (size > limit) refuse("{}: its {} bytes are past the limit of {} MiB for such a file", path, size, limit >> 20);
  return read_file_start(path, size);
}

Bytes read_file_start(const std::string& path, size_t count) {
  Bytes bytes(std::min<uintmax_t>(size_of_file(path), count));
  if (innermost_log != nullptr && std::ranges::count(innermost_log->paths, path) == 0) {
    innermost_log->paths.push_back(path);
  }
  std::ifstream file(native_path(path), std::ios::binary);
  if (!file.read(reinterpret_cast<char*>(bytes.data()), static_cast<std::streamsize>(bytes.size()))) {
    refuse("{}: cannot read: {}", path, last_system_error());
  }
  return bytes;
}

void write_file(const std::string& path, std::span<const std::byte> bytes) {
  {
    const PendingFile trial(path);  // makes the folder, and refuses what the user can mend
  }
  try {
    tensorpass::write_file_atomically(utf8_path(follow_link(native_path(path))), as_text(bytes));
  } catch (const tensorpass::Error& error) {
    throw std::runtime_error(error.what());
  }
}

std::string lowercase_extension(std::string_view path) {
  return tensorpass::ascii_lowercase(utf8_path(native_path(path).extension()));
}

PendingFile::PendingFile(std::string destination) : destination_(std::move(destination)) {
  const fs::path target = follow_link(native_path(destination_));
  std::error_code error;
  const fs::file_status status = fs::status(target, error);
  if (!target.has_filename() || (fs::exists(status) && !fs::is_regular_file(status))) {
    refuse("{}: cannot write: it is a folder or a device, not a file", destination_);
  }
  error.clear();
  if (target.has_parent_path()) fs::create_directories(target.parent_path(), error);
  if (error) refuse("{}: cannot make its folder: {}", destination_, error.message());

  path_ = tensorpass::temporary_path_beside(
      utf8_path(target.parent_path() / native_path("part" + lowercase_extension(destination_))));
  if (!std::ofstream(native_path(path_))) refuse("{}: cannot write: {}", destination_, last_system_error());
  replace_pending_path(nullptr, path_.c_str());
}

PendingFile::~PendingFile() {
  replace_pending_path(path_.c_str(), nullptr);
  std::error_code ignored;
  if (!path_.empty()) fs::remove(native_path(path_), ignored);
}

void PendingFile::commit() {
  std::error_code error;
  fs::rename(native_path(path_), follow_link(native_path(destination_)), error);
  if (error) throw std::runtime_error(fmt::format("{}: cannot write: {}", destination_, error.message()));
  path_.clear();
}

}  // namespace kit
