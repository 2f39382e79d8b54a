// The folder that a search writes to, and which of the files in it are an earlier search's.
#pragma once

#include <set>

#include "render/variants/manifest.h"

namespace studio::simplify {

inline constexpr size_t kLongestFront = 13;  // with the original
inline constexpr const char* kPlotFileName = "front.svg";

// Of the variant at that place in the front, where the original is 0.
std::string variant_name(size_t index);

class ResultFolder {
 public:
  // Refuses a path that is not a folder, or one whose variants.json is not a manifest, or whose variants have been
  // edited.
  explicit ResultFolder(std::string path);

  // Refuses if results of that kind could replace a file that is no earlier result, or if an input is such a result.
  void check(render::ShaderKind kind, std::span<const std::string> inputs) const;
  std::string digest_of(render::ShaderKind kind, const std::string& variant) const;
  // Deletes the earlier results that the first `count` variants of that kind have not replaced.
  void remove_stale(render::ShaderKind kind, size_t count) const;

 private:
  std::string path_;
  std::set<std::string> earlier_;  // files' names
};

}  // namespace studio::simplify
