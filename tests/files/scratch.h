// Helpers for tests that touch files.
#pragma once

#include <gtest/gtest.h>

#include <random>

#include "base/path.h"
#include "kit/files/error.h"

// A folder that is deleted with this object.
class Scratch {
 public:
  Scratch()
      : folder_(std::filesystem::temp_directory_path() / ("tensorpass-" + std::to_string(std::random_device()()))) {
    std::filesystem::create_directories(folder_);
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() {
    std::error_code ignored;
    std::filesystem::remove_all(folder_, ignored);
  }

  std::string operator/(std::string_view name) const {
    return tensorpass::utf8_path(folder_ / tensorpass::native_path(name));
  }
  ptrdiff_t file_count() const { return std::distance(std::filesystem::directory_iterator(folder_), {}); }

 private:
  std::filesystem::path folder_;
};

// Succeeds if `action` throws an InputError whose message has `words`.
template <typename Action>
testing::AssertionResult refuses(Action action, std::string_view words) {
  try {
    action();
  } catch (const kit::InputError& error) {
    if (std::string_view(error.what()).find(words) != std::string_view::npos) return testing::AssertionSuccess();
    return testing::AssertionFailure() << "refused with: " << error.what();
  }
  return testing::AssertionFailure() << "not refused";
}
