// A shader and its cheaper variants, as `tensorpass simplify` lists them in variants.json. See docs/simplify.md.
#pragma once

#include <array>

#include "kit/files/file.h"

namespace render {

inline constexpr int kVariantsVersion = 1;
inline constexpr const char* kVariantsFileName = "variants.json";

enum class ShaderKind : uint8_t { Pass, Material, Ssao };
inline constexpr std::array<std::string_view, 3> kShaderKindNames{"pass", "material", "ssao"};

struct Variant {
  std::string name;
  std::string path;  // of a pass file, or else of GLSL
  double milliseconds = 0;
  double flip = 0;  // the larger of the search's and the held-out figure
  bool needs_float16 = false;
  std::string digest;  // of its files as they were written; may be empty
};

struct VariantSet {
  ShaderKind kind = ShaderKind::Pass;
  std::vector<Variant> variants;  // the original, and then ever faster ones
  double pixels = 1;              // of the frames that were timed
};

// Whether the path is that of a manifest or of its folder, and not of a shader.
bool names_variants(const std::string& path);

// Files are taken from the folder of `path`, which also labels errors.
VariantSet parse_variants(std::span<const std::byte> bytes, const std::string& path);

// From a manifest or its folder, which must be of that kind. Any other file is a shader that has no variants.
VariantSet read_variants(const std::string& path, ShaderKind kind);

}  // namespace render
