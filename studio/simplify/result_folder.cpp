// A file is an earlier search's only if its manifest lists it, under a name that a search gives.
#include "studio/simplify/result_folder.h"

#include <algorithm>

#include "base/cache.h"
#include "base/path.h"

namespace studio::simplify {
namespace {

// The first is the one that the manifest names.
std::vector<std::string> files_of_variant(render::ShaderKind kind, const std::string& name) {
  if (kind == render::ShaderKind::Pass) return {name + ".toml", name + ".comp"};
  return {name + (kind == render::ShaderKind::Ssao ? ".comp" : ".glsl")};
}

std::set<std::string> files_of_search(render::ShaderKind kind, size_t count) {
  std::set<std::string> files{render::kVariantsFileName, kPlotFileName};
  for (size_t index = 0; index < count; ++index) {
    for (const std::string& file : files_of_variant(kind, variant_name(index))) files.insert(file);
  }
  return files;
}

bool is_variant_name(std::string_view name) {
  return name == "original" || (name.size() == 10 && name.starts_with("variant-") &&
                                name.find_first_not_of("0123456789", 8) == std::string_view::npos);
}

// A link counts even if it leads nowhere.
bool is_taken(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::exists(std::filesystem::symlink_status(tensorpass::native_path(path), ignored));
}

}  // namespace

std::string variant_name(size_t index) { return index == 0 ? "original" : fmt::format("variant-{:02}", index); }

ResultFolder::ResultFolder(std::string path) : path_(std::move(path)) {
  namespace fs = std::filesystem;
  std::error_code ignored;
  // Missing folders are made, so the files of "new/.." are those that are here.
  const fs::path given = tensorpass::native_path(path_), folder = fs::weakly_canonical(given, ignored);
  if (!fs::exists(given, ignored) && fs::exists(folder, ignored)) path_ = tensorpass::utf8_path(folder);
  if (path_.empty() || (fs::exists(folder, ignored) && !fs::is_directory(folder, ignored)))
    kit::refuse("'{}' is not a folder", path_);
  const std::string manifest = path_ + "/" + render::kVariantsFileName;
  if (!is_taken(manifest)) return;
  render::VariantSet set;
  try {
    set = render::parse_variants(kit::read_file(manifest, tensorpass::limits::kTextBytes), render::kVariantsFileName);
  } catch (const kit::InputError& error) {
    kit::refuse("{}: it would be overwritten, and cannot be read as a manifest\n  {}\n  give another folder", manifest,
                error.what());
  }
  earlier_ = files_of_search(set.kind, 0);
  for (const render::Variant& variant : set.variants) {
    const std::vector<std::string> files = files_of_variant(set.kind, variant.name);
    if (!is_variant_name(variant.name) || variant.path != files[0]) continue;
    earlier_.insert(files.begin(), files.end());
    const bool is_there =
        std::ranges::any_of(files, [&](const std::string& file) { return is_taken(path_ + "/" + file); });
    if (is_there && !variant.digest.empty() && variant.digest != digest_of(set.kind, variant.name)) {
      kit::refuse(
          "{}/{}: it would be overwritten, and has been edited\n  give another folder, or remove that variant's files",
          path_, variant.name);
    }
  }
}

std::string ResultFolder::digest_of(render::ShaderKind kind, const std::string& variant) const {
  std::string text;
  for (const std::string& name : files_of_variant(kind, variant)) {
    if (is_taken(path_ + "/" + name)) text += kit::as_text(kit::read_file(path_ + "/" + name));
  }
  std::erase(text, '\r');  // which version control may add
  return tensorpass::digest({text});
}

void ResultFolder::check(render::ShaderKind kind, std::span<const std::string> inputs) const {
  for (const std::string& name : files_of_search(kind, kLongestFront)) {
    if (!earlier_.contains(name) && is_taken(path_ + "/" + name))
      kit::refuse("{}/{}: it would be overwritten, and no manifest lists it\n  give another folder", path_, name);
  }
  for (const std::string& name : earlier_) {
    const auto is_same = [&](const std::string& input) {
      std::error_code ignored;
      return std::filesystem::equivalent(tensorpass::native_path(input), tensorpass::native_path(path_ + "/" + name),
                                         ignored);
    };
    if (std::ranges::any_of(inputs, is_same))
      kit::refuse("{}/{}: it would be overwritten, and is an input\n  give another folder", path_, name);
  }
}

void ResultFolder::remove_stale(render::ShaderKind kind, size_t count) const {
  const std::set<std::string> written = files_of_search(kind, count);
  for (const std::string& name : earlier_) {
    if (!written.contains(name)) std::filesystem::remove(tensorpass::native_path(path_ + "/" + name));
  }
}

}  // namespace studio::simplify
