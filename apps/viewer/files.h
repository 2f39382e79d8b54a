// What the viewer asks of the file system.
#pragma once

#include <cstdint>
#include <string>

namespace viewer {

// A number that changes when the file does; 0 if there is none.
uint64_t file_stamp(const std::string& path);
// A number that changes when the file does, or a pass file, model or kernel in its folder or just below.
uint64_t neighbourhood_stamp(const std::string& path);

enum class FileKind : uint8_t { Scene, Environment, Pass };

// By its extension. Refuses other files.
FileKind kind_of(const std::string& path);

// "FOLDER/tensorpass-0001", with the least number that is greater than that of every file there.
std::string next_screenshot_stem(const std::string& folder);

}  // namespace viewer
