// Keeps a command's outputs from replacing the files that it reads.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace app {

// Without links and dots. It need not exist.
std::filesystem::path resolved_file(const std::string& path);

// For checking many outputs against many inputs.
class InputFiles {
 public:
  // A folder stands for its frames too, and a layer for its file. Paths at which there is nothing are ignored.
  explicit InputFiles(std::span<const std::string> paths);

  // The one that the output is, under whatever name.
  std::optional<std::string> replaced_by(const std::string& output) const;
  // Refuses an output that is one of them.
  void protect_from(const std::string& output) const;

 private:
  std::map<std::filesystem::path, std::string> given_;  // by the resolved path
};

// For a command that reads a pass, whose kernels and weights only the library knows. Refuses an output that is the
// pass, or is a file of another kind than `what`: one that is not empty, and has neither that extension nor that start.
void protect_pass_from(const std::string& output, const std::string& pass, std::string_view what,
                       std::string_view extension, std::string_view start);

}  // namespace app
