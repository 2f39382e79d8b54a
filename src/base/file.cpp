// Reads and atomically writes whole files.
#include "base/file.h"

#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <random>

#include "base/error.h"
#include "base/path.h"

#ifdef __linux__
#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>
#endif

namespace tensorpass {
namespace {

struct FileCloser {
  void operator()(std::FILE* file) const { static_cast<void>(std::fclose(file)); }
};
using File = std::unique_ptr<std::FILE, FileCloser>;

File open_file(const std::string& path, bool writing) {
#ifdef _WIN32
  return File(_wfopen(native_path(path).c_str(), writing ? L"wb" : L"rb"));
#else
  return File(std::fopen(path.c_str(), writing ? "wb" : "rb"));
#endif
}

std::string last_file_error() { return std::generic_category().message(errno); }

void remove_quietly(const std::string& path) {
  std::error_code ignored;
  std::filesystem::remove(native_path(path), ignored);
}

bool write_all(const File& file, std::string_view bytes) {
  return file && (bytes.empty() || std::fwrite(bytes.data(), 1, bytes.size(), file.get()) == bytes.size()) &&
         std::fflush(file.get()) == 0;
}

// Names the file only once it is whole, so that a killed process leaves nothing. False if that fails or cannot be done.
bool write_unnamed([[maybe_unused]] const std::string& path, [[maybe_unused]] std::string_view bytes) {
#ifdef __linux__
  const int descriptor = open((native_path(path).parent_path() / ".").c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
  if (descriptor < 0) return false;
  const File file(fdopen(descriptor, "wb"));
  if (!file) close(descriptor);
  return write_all(file, bytes) && linkat(AT_FDCWD, fmt::format("/proc/self/fd/{}", descriptor).c_str(), AT_FDCWD,
                                          path.c_str(), AT_SYMLINK_FOLLOW) == 0;
#else
  return false;
#endif
}

}  // namespace

std::string read_file(const std::string& path, uint64_t limit) {
  const File file = open_file(path, false);
  if (!file) fail(ErrorCode::InvalidInput, "{}: cannot open the file: {}", path, last_file_error());
  std::string bytes;
  std::error_code no_size;  // a pipe has none
  const auto size = std::filesystem::file_size(native_path(path), no_size);
  const auto check_size = [&](uint64_t count) {
    if (count > limit)
      fail(ErrorCode::InvalidInput, "{}: it is past the limit of {} MiB for such a file", path, limit >> 20);
  };
  if (!no_size) {
    check_size(size);
    bytes.reserve(size);
  }
  std::array<char, 16384> block{};
  while (std::feof(file.get()) == 0) {
    const size_t count = std::fread(block.data(), 1, block.size(), file.get());
    if (std::ferror(file.get()) != 0)
      fail(ErrorCode::InvalidInput, "{}: cannot read the file: {}", path, last_file_error());
    check_size(bytes.size() + count);
    bytes.append(block.data(), count);
  }
  return bytes;
}

void write_file_atomically(const std::string& path, std::string_view bytes) {
  const std::string temporary = temporary_path_beside(path);
  if (write_unnamed(temporary, bytes)) return replace_file(temporary, path);
  File file = open_file(temporary, true);
  if (!write_all(file, bytes) || std::fclose(file.release()) != 0) {
    const bool is_full = errno == ENOSPC || errno == EFBIG;
    const std::string cause = last_file_error();
    file.reset();
    remove_quietly(temporary);
    fail(is_full ? ErrorCode::Unavailable : ErrorCode::InvalidInput, "{}: cannot write the file: {}", path, cause);
  }
  replace_file(temporary, path);
}

std::string temporary_path_beside(const std::string& path) {
  std::random_device random;
  const std::filesystem::path target = native_path(path);
  const std::string name =
      fmt::format("{}{:08x}{:08x}{}", kTemporaryPrefix, random(), random(), utf8_path(target.extension()));
  return utf8_path(target.parent_path() / native_path(name));
}

void replace_file(const std::string& from, const std::string& to) {
  std::error_code error;
  std::filesystem::rename(native_path(from), native_path(to), error);
  if (!error) return;
  remove_quietly(from);
  fail(ErrorCode::InvalidInput, "{}: cannot write the file: {}", to, error.message());
}

void make_directories(const std::string& path) {
  std::error_code error;
  std::filesystem::create_directories(native_path(path), error);
  if (error) fail(ErrorCode::InvalidInput, "{}: cannot make the folder: {}", path, error.message());
}

std::vector<std::string> list_folder(const std::string& path) {
  std::vector<std::string> names;
#ifdef __linux__
  // libstdc++'s directory_iterator ends the process if memory runs out.
  const auto close_folder = [](DIR* opened) { closedir(opened); };
  const std::unique_ptr<DIR, decltype(close_folder)> folder(opendir(path.c_str()), close_folder);
  while (const dirent* entry = folder ? readdir(folder.get()) : nullptr) names.emplace_back(entry->d_name);
  std::erase_if(names, [](const std::string& name) { return name == "." || name == ".."; });
#else
  std::error_code error;
  for (std::filesystem::directory_iterator entry(native_path(path), error);
       !error && entry != std::filesystem::directory_iterator(); entry.increment(error)) {
    names.push_back(utf8_path(entry->path().filename()));
  }
#endif
  return names;
}

bool file_exists(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::is_regular_file(native_path(path), ignored);
}

}  // namespace tensorpass
