// Reads what the renderer needs of variants.json.
#include "render/variants/manifest.h"

#include <algorithm>

#include "base/path.h"
#include "kit/files/json.h"

namespace render {
namespace {

constexpr size_t kMostVariants = 64;

bool is_variants_folder(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::is_directory(tensorpass::native_path(path), ignored);
}

double read_flip(const kit::JsonValue& value) {
  if (value.as_number() < 0 || value.as_number() > 1) value.refuse("a FLIP is from 0 to 1");
  return value.as_number();
}

Variant read_variant(const kit::JsonValue& entry, const std::string& path) {
  entry.allow_only({"name", "file", "ms", "speedup", "flip", "held_out_flip", "needs_float16", "changes", "digest"});
  Variant variant{.name = entry.require("name").as_text(),
                  .path = entry.require("file").as_path(path),
                  .milliseconds = entry.require("ms").as_number(),
                  .flip = read_flip(entry.require("flip"))};
  if (variant.milliseconds < 1e-9) entry.require("ms").refuse("a time is more than 0");
  if (const kit::JsonValue* flip = entry.find("held_out_flip")) variant.flip = std::max(variant.flip, read_flip(*flip));
  if (const kit::JsonValue* needs = entry.find("needs_float16")) variant.needs_float16 = needs->as_flag();
  if (const kit::JsonValue* digest = entry.find("digest")) variant.digest = digest->as_text();
  return variant;
}

}  // namespace

bool names_variants(const std::string& path) {
  return kit::lowercase_extension(path) == ".json" || is_variants_folder(path);
}

VariantSet parse_variants(std::span<const std::byte> bytes, const std::string& path) {
  const kit::JsonValue root = kit::parse_json(bytes, path);
  if (root.require("version").as_integer(1, INT32_MAX) > kVariantsVersion) {
    root.require("version").refuse("it was written by a later release\n  update tensorpass");
  }
  root.allow_only({"version", "kind", "shader", "parameters", "scene", "environment", "camera_path", "material",
                   "device", "width", "height", "images", "frames", "held_out_frames", "variants", "trials"});
  VariantSet set;
  set.kind = static_cast<ShaderKind>(
      root.require("kind").as_choice({kShaderKindNames[0], kShaderKindNames[1], kShaderKindNames[2]}));
  for (const char* side : {"width", "height"}) {
    set.pixels *= static_cast<double>(root.require(side).as_integer(1, tensorpass::limits::kImageSide));
  }
  const kit::JsonValue& list = root.require("variants");
  if (list.as_list().empty() || list.as_list().size() > kMostVariants) {
    list.refuse(fmt::format("there must be from 1 to {} variants", kMostVariants));
  }
  for (const kit::JsonValue& entry : list.as_list()) set.variants.push_back(read_variant(entry, path));
  std::ranges::stable_sort(set.variants, std::greater(), &Variant::milliseconds);
  return set;
}

VariantSet read_variants(const std::string& path, ShaderKind kind) {
  if (!names_variants(path)) return {kind, {{.name = "original", .path = path, .milliseconds = 1}}};
  const std::string file = is_variants_folder(path) ? path + "/" + kVariantsFileName : path;
  VariantSet set = parse_variants(kit::read_file(file, tensorpass::limits::kTextBytes), file);
  if (set.kind != kind) {
    constexpr std::array kOptions{"--pass", "--material", "--ssao"};
    const auto found = static_cast<size_t>(set.kind);
    kit::refuse("{}: its variants are of the kind '{}'\n  give it to {}", file, kShaderKindNames[found],
                kOptions[found]);
  }
  return set;
}

}  // namespace render
