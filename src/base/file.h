// Whole files, by UTF-8 path. Failures are InvalidInput, or Unavailable for a full disk, and name the file and the
// cause.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/limits.h"

namespace tensorpass {

// Refuses a file of more than `limit` bytes.
std::string read_file(const std::string& path, uint64_t limit = limits::kModelBytes);

// Readers see the old file or the new one, never a part, even if the process is killed. The folder must exist.
void write_file_atomically(const std::string& path, std::string_view bytes);

inline constexpr std::string_view kTemporaryPrefix = ".tensorpass-";
// A name beside `path`, with the same extension, that no other thread or process will choose.
std::string temporary_path_beside(const std::string& path);

// Moves `from` over `to` in one step. Removes `from` if that fails.
void replace_file(const std::string& from, const std::string& to);

// Makes the folder and any missing parents.
void make_directories(const std::string& path);

bool file_exists(const std::string& path);

// The names in a folder, in no order; none if it cannot be read.
std::vector<std::string> list_folder(const std::string& path);

}  // namespace tensorpass
