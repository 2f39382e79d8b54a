// Records a bake's additions, and takes them out again.
#include "studio/bake/gltf/record.h"

#include <algorithm>

namespace studio {
namespace {

constexpr const char* kBakeExtension = "TP_bake";
constexpr size_t kBakeVersion = 1;

void truncate(Json& root, const std::string& list, size_t count) {
  Json& items = root.at(list);
  items.erase(items.begin() + static_cast<ptrdiff_t>(count), items.end());
  if (count == 0) root.erase(list);
}

void erase_at(Json& root, const Json::json_pointer& place) {
  if (place.empty() || !root.contains(place)) return;
  root.patch_inplace(Json::array({{{"op", "remove"}, {"path", place.to_string()}}}));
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
    truncate(rest, item.key(), count);
  }
  for (const Json& change : Json::diff(rest, original)) {
    if (change["op"] == "remove") record["added"].push_back(change["path"]);
    if (change["op"] == "replace" && change["value"].is_number()) {
      record["changed"][change["path"].get<std::string>()] = change["value"];
    }
  }
  baked.root["extensions"][kBakeExtension] = std::move(record);
}

void record_final_bake(GltfDocument& baked) {
  baked.extend(baked.root, kBakeExtension, {{"version", kBakeVersion}, {"final", true}});
}

Undone undo_bake(GltfDocument& document) {
  Json& root = document.root;
  const Json record = render::extension(root, kBakeExtension);
  if (record.is_null()) return Undone::NotBaked;
  if (const size_t version = render::natural(record, "version", 0); version != kBakeVersion) {
    kit::refuse("its {} is of version {}, and only {} is read\n  update tensorpass, or bake the original scene",
                kBakeExtension, version, kBakeVersion);
  }
  if (record.contains("final")) {
    kit::refuse("it was baked with --small-fallbacks, and so has lost its full images\n  bake the original scene");
  }
  root["extensions"].erase(kBakeExtension);
  const Json& lists = record.at("lists");
  for (const auto& list : lists.items()) {
    const Json& items = render::member(root, list.key().c_str());
    const size_t total = render::natural(list.value().at(1));
    if (!items.is_array() || items.size() != total || render::natural(list.value().at(0)) > total)
      return Undone::Edited;
  }
  for (const auto& list : lists.items()) truncate(root, list.key(), render::natural(list.value().at(0)));
  for (const Json& place : render::member(record, "added"))
    erase_at(root, Json::json_pointer(place.get<std::string>()));
  for (const auto& change : render::member(record, "changed").items()) {
    const Json::json_pointer place(change.key());
    if (root.contains(place) && root.at(place).is_number()) root.at(place) = render::natural(change.value());
  }
  drop_unused_tail(document, render::natural(record, "bytes", 0));
  return Undone::Restored;
}

}  // namespace studio
