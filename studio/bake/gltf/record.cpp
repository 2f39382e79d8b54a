// Records a bake's additions, and takes them out again.
#include "studio/bake/gltf/record.h"

#include <algorithm>
#include <bit>
#include <cfloat>
#include <set>

namespace studio {
namespace {

using Pointer = Json::json_pointer;

constexpr const char* kBakeExtension = "TP_bake";
constexpr size_t kBakeVersion = 1;
constexpr const char* kDeclared = "extensionsUsed";

// Where a document holds indices into the lists that a bake adds to. A * is every item or key.
constexpr auto kIndexPlaces = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"accessors", "meshes/*/primitives/*/attributes/*"},
    {"accessors", "meshes/*/primitives/*/indices"},
    {"accessors", "meshes/*/primitives/*/targets/*/*"},
    {"bufferViews", "accessors/*/bufferView"},
    {"bufferViews", "images/*/bufferView"},
    {"images", "textures/*/source"},
    {"images", "textures/*/extensions/*/source"},
    {"materials", "meshes/*/primitives/*/material"},
    {"materials", "meshes/*/primitives/*/extensions/KHR_materials_variants/mappings/*/material"},
    {"meshes", "nodes/*/mesh"},
    {"meshes", "nodes/*/extensions/TP_lod/levels/*/mesh"},
    {"nodes", "animations/*/channels/*/target/node"},
    {"nodes", "nodes/*/children/*"},
    {"nodes", "nodes/*/extensions/MSFT_lod/ids/*"},
    {"nodes", "scenes/*/nodes/*"},
    {"nodes", "skins/*/joints/*"},
    {"samplers", "textures/*/sampler"},
    {"textures", "materials/*/*/index"},
    {"textures", "materials/*/pbrMetallicRoughness/*/index"},
    {"textures", "materials/*/extensions/*/*/index"},
});

[[noreturn]] void refuse_edit(const std::string& edit) {
  kit::refuse(
      "it has been edited since it was baked, and the edit cannot be told apart from that bake's additions\n"
      "  {}\n"
      "  make the edit in the original scene, and bake that\n"
      "  to get the original back, bake the unedited file with --no-lods --textures keep",
      edit);
}

// Other programs put keys of their own in these.
bool is_shared_object(const Pointer& place) {
  return !place.empty() && (place.back() == "extensions" || place.back() == "extras");
}

// FNV-1a, blind to how a program spells numbers, orders keys and lays out the buffer. It is part of the file format.
uint32_t checksum_from(const Json& items, size_t first) {
  uint32_t sum = 2166136261U;
  const Json leaves = Json(items.begin() + static_cast<ptrdiff_t>(first), items.end()).flatten();
  for (const auto& leaf : leaves.items()) {
    const Json& value = leaf.value();
    if (value.is_null() || leaf.key().ends_with("/byteOffset")) continue;
    std::string text = leaf.key() + '=';
    if (value.is_number()) {
      const auto single = static_cast<float>(std::clamp<double>(value.get<double>(), -FLT_MAX, FLT_MAX));
      text += std::to_string(single == 0 ? 0 : std::bit_cast<uint32_t>(single));
    } else {
      text += value.is_string() ? value.get<std::string>() : value.dump();
    }
    for (const char letter : text) sum = (sum ^ static_cast<uint8_t>(letter)) * 16777619U;
  }
  return sum;
}

void truncate(Json& root, const std::string& list, size_t count) {
  Json& items = root.at(list);
  items.erase(items.begin() + static_cast<ptrdiff_t>(count), items.end());
  if (count == 0) root.erase(list);
}

void erase_at(Json& root, const Pointer& place) {
  if (place.empty() || !root.contains(place)) return;
  root.patch_inplace(Json::array({{{"op", "remove"}, {"path", place.to_string()}}}));
}

// A pointer to a whole shared object stands for the keys that a bake writes there.
void take_out(Json& root, Pointer place) {
  if (place.empty()) return;
  if (is_shared_object(place)) {
    for (const char* key : {"MSFT_lod", "MSFT_screencoverage", "MSFT_texture_dds", "TP_lod", "TP_neural_texture"}) {
      erase_at(root, place / key);
    }
  } else {
    erase_at(root, place);
    place.pop_back();
  }
  if (is_shared_object(place) && root.contains(place) && root.at(place).empty()) erase_at(root, place);
}

// Takes the old and the new index, or the old one alone. An index that has been edited since stays.
void change_back(Json& root, const Pointer& place, const Json& change) {
  if (!root.contains(place) || !root.at(place).is_number()) return;
  if (!change.is_array()) {
    root.at(place) = render::natural(change);
  } else if (root.at(place) == change.at(1)) {
    root.at(place) = render::natural(change.at(0));
  }
}

void remove_added_items(Json& root, const std::string& list, const Json& lengths, const Json& checksum) {
  const Json& items = render::member(root, list.c_str());
  const size_t kept = render::natural(lengths.at(0)), total = render::natural(lengths.at(1));
  if (!items.is_array() || items.size() != total || kept > total) {
    refuse_edit(fmt::format("the bake left {} items in {:?}, and there are now {}", total, list, items.size()));
  }
  if (!checksum.is_null() && render::natural(checksum) != checksum_from(items, kept)) {
    refuse_edit(fmt::format("the items of {:?} from {} on were the bake's, and have changed", list, kept));
  }
  truncate(root, list, kept);
}

void refuse_indices_from(size_t first, std::string_view list, const Json& json, std::string_view route,
                         const std::string& place) {
  if (route.empty()) {
    if (!json.is_number_unsigned() || json.get<size_t>() < first) return;
    refuse_edit(fmt::format("{:?} names {}[{}], which the bake added", place, list, json.get<size_t>()));
  }
  if (!json.is_structured()) return;
  const std::string_view step = route.substr(0, route.find('/'));
  route.remove_prefix(std::min(step.size() + 1, route.size()));
  for (const auto& item : json.items()) {
    if (item.key() == step || (step == "*" && item.key() != "extras")) {
      refuse_indices_from(first, list, item.value(), route, place + '/' + item.key());
    }
  }
}

void note_extensions_in_use(const Json& json, std::set<Json>& names) {
  if (!json.is_structured()) return;
  for (const auto& extension : render::member(json, "extensions").items()) names.emplace(extension.key());
  for (const Json& item : json) note_extensions_in_use(item, names);
}

// Nothing holds an index into this list, so names may have been added to it, and an edit may use one of the bake's.
void undeclare_unused(Json& root, const Json& lengths) {
  const Json& required = render::member(root, "extensionsRequired");
  std::set<Json> used(required.begin(), required.end());
  note_extensions_in_use(root, used);
  Json kept;
  size_t at = 0;
  for (const Json& name : render::member(root, kDeclared)) {
    const bool added = at >= render::natural(lengths.at(0)) && at < render::natural(lengths.at(1));
    if (!added || used.contains(name)) kept.push_back(name);
    ++at;
  }
  root.erase(kDeclared);
  if (!kept.empty()) root[kDeclared] = std::move(kept);
}

// Another program may have moved the data about.
void drop_unused_tail(GltfDocument& document, size_t end) {
  document.for_each_range([&](const Json& range) {
    end = std::max(end, render::natural(range, "byteOffset", 0) + render::natural(range, "byteLength", 0));
  });
  document.binary.resize(std::min(end, document.binary.size()));
}

}  // namespace

void record_bake(const Json& original, size_t original_bytes, GltfDocument& baked) {
  baked.extend(baked.root, kBakeExtension, Json::object());
  Json record{{"version", kBakeVersion}, {"bytes", original_bytes}, {"lists", Json::object()}};
  Json rest = baked.root;
  for (const auto& item : baked.root.items()) {
    if (!item.value().is_array()) continue;
    const size_t count = render::member(original, item.key().c_str()).size();
    if (count >= item.value().size()) continue;
    record["lists"][item.key()] = {count, item.value().size()};
    if (item.key() != kDeclared) record["checksums"][item.key()] = checksum_from(item.value(), count);
    truncate(rest, item.key(), count);
  }
  for (const Json& change : Json::diff(rest, original)) {
    const Pointer place(change["path"].get<std::string>());
    if (change["op"] == "remove" && is_shared_object(place)) {
      for (const auto& item : rest.at(place).items()) record["added"].push_back((place / item.key()).to_string());
    } else if (change["op"] == "remove") {
      record["added"].push_back(place.to_string());
    } else if (change["op"] == "replace" && change["value"].is_number_unsigned()) {
      record["changed"][place.to_string()] = {change["value"], rest.at(place)};
    }
  }
  baked.root["extensions"][kBakeExtension] = std::move(record);
}

void record_final_bake(GltfDocument& baked) {
  baked.extend(baked.root, kBakeExtension, {{"version", kBakeVersion}, {"final", true}});
}

bool undo_bake(GltfDocument& document) {
  Json& root = document.root;
  const Json record = render::extension(root, kBakeExtension);
  if (record.is_null()) return false;
  if (const size_t version = render::natural(record, "version", 0); version != kBakeVersion) {
    kit::refuse("its {} is of version {}, and only {} is read\n  update tensorpass, or bake the original scene",
                kBakeExtension, version, kBakeVersion);
  }
  if (record.contains("final")) {
    kit::refuse("it was baked with --small-fallbacks, and so has lost its full images\n  bake the original scene");
  }
  take_out(root, Pointer("/extensions") / kBakeExtension);
  const Json& lists = record.at("lists");
  for (const auto& list : lists.items()) {
    if (list.key() == kDeclared) continue;
    remove_added_items(root, list.key(), list.value(),
                       render::member(render::member(record, "checksums"), list.key().c_str()));
  }
  for (const Json& place : render::member(record, "added")) take_out(root, Pointer(place.get<std::string>()));
  for (const auto& change : render::member(record, "changed").items()) {
    change_back(root, Pointer(change.key()), change.value());
  }
  for (const auto& [list, route] : kIndexPlaces) {
    if (lists.contains(list)) refuse_indices_from(render::natural(lists.at(list).at(0)), list, root, route, "");
  }
  if (lists.contains(kDeclared)) undeclare_unused(root, lists.at(kDeclared));
  drop_unused_tail(document, render::natural(record, "bytes", 0));
  return true;
}

}  // namespace studio
