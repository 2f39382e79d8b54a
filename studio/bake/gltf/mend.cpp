// Mends a glTF file's keywords, bounds and lists.
#include "studio/bake/gltf/mend.h"

#include <algorithm>
#include <set>

#include "base/spelling.h"

namespace studio {
namespace {

using render::Json;
using Route = std::span<const std::string_view>;

// Calls `visit` with each value at the end of a route of keys, passing through every item of a list on the way.
template <typename Visit>
void for_each_at(Json& json, Route route, const Visit& visit) {
  if (route.empty()) return visit(json);
  if (json.is_array()) {
    for (Json& item : json) for_each_at(item, route, visit);
  } else if (const auto found = json.find(route.front()); found != json.end()) {
    for_each_at(*found, route.subspan(1), visit);
  }
}

void mend_keywords(Json& root) {
  const auto respell = [&](std::initializer_list<std::string_view> route, bool capitals) {
    for_each_at(root, route, [&](Json& value) {
      if (!value.is_string()) return;
      std::string word = tensorpass::ascii_lowercase(value.get<std::string>());
      for (char& letter : word) {
        if (capitals && letter >= 'a' && letter <= 'z') letter = static_cast<char>(letter - 'a' + 'A');
      }
      value = word;
    });
  };
  respell({"accessors", "type"}, true);
  respell({"materials", "alphaMode"}, true);
  respell({"animations", "samplers", "interpolation"}, true);
  respell({"animations", "channels", "target", "path"}, false);
  respell({"cameras", "type"}, false);
  respell({"extensions", "KHR_lights_punctual", "lights", "type"}, false);
}

void add_missing_bounds(Json& root, render::GltfFile& file) {
  const auto bound = [&](std::initializer_list<std::string_view> route) {
    for_each_at(root, route, [&](const Json& reference) {
      const size_t index = render::natural(reference);
      const bool lacks = file.with("accessors", index, [](const Json& json) {
        return json.contains("bufferView") && !json.value("normalized", false);
      }) && !(root["accessors"][index].contains("min") && root["accessors"][index].contains("max"));
      if (!lacks) return;
      const render::Values values = file.accessor(index);
      if (values.numbers.empty()) return;
      std::vector<double> low(values.components, HUGE_VAL), high(values.components, -HUGE_VAL);
      for (size_t i = 0; i < values.numbers.size(); ++i) {
        low[i % values.components] = std::min(low[i % values.components], values.numbers[i]);
        high[i % values.components] = std::max(high[i % values.components], values.numbers[i]);
      }
      root["accessors"][index].update({{"min", low}, {"max", high}});
    });
  };
  bound({"meshes", "primitives", "attributes", "POSITION"});
  bound({"meshes", "primitives", "targets", "POSITION"});
  bound({"animations", "samplers", "input"});
}

// Drops empty lists and nulls, and notes the extensions. What extras and extensions hold is not ours to judge.
void tidy(Json& json, std::set<std::string>& extensions) {
  if (json.is_array()) {
    for (Json& item : json) tidy(item, extensions);
  }
  if (!json.is_object()) return;
  for (auto item = json.begin(); item != json.end();) {
    if (item.key() == "extensions" && item->is_object()) {
      for (const auto& extension : item->items()) extensions.insert(extension.key());
    } else if (item.key() != "extras") {
      if (item->is_null() || (item->is_array() && item->empty())) {
        item = json.erase(item);
        continue;
      }
      if (item.key() == "extensions") kit::refuse("its 'extensions' is not an object");
      tidy(*item, extensions);
    }
    ++item;
  }
}

// Without a scene we show every tree, and other viewers show nothing.
void add_missing_scene(Json& root) {
  if (root.contains("scenes")) return;
  std::set<size_t> roots;
  for (size_t index = 0; index < render::member(root, "nodes").size(); ++index) roots.insert(index);
  for (const Json& node : render::member(root, "nodes")) {
    for (const Json& child : render::member(node, "children")) roots.erase(render::natural(child));
  }
  root["scenes"] = Json::array({{{"nodes", roots}}});
  root["scene"] = 0;
}

}  // namespace

void mend(Json& root, render::GltfFile& file) {
  mend_keywords(root);
  add_missing_bounds(root, file);
  std::set<std::string> extensions;
  tidy(root, extensions);
  for (const char* list :
       {"accessors", "extensionsUsed", "images", "materials", "meshes", "nodes", "samplers", "textures"}) {
    if (root.contains(list) && !root[list].is_array()) kit::refuse("its '{}' is not a list", list);
  }
  add_missing_scene(root);
  for (const Json& name : render::member(root, "extensionsUsed")) extensions.erase(name.get<std::string>());
  for (const std::string& name : extensions) root["extensionsUsed"].push_back(name);
}

}  // namespace studio
