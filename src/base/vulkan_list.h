// Vulkan's two-call way of returning a list.
#pragma once

#include <cstdint>
#include <type_traits>
#include <vector>

#include "base/vulkan_result.h"

namespace tensorpass {

// Calls enumerate(arguments..., &count, items). Fails if that does.
template <typename Item, typename Enumerate, typename... Arguments>
std::vector<Item> list_all(Enumerate enumerate, Arguments... arguments) {
  uint32_t count = 0;
  const auto fill = [&](Item* items) {
    if constexpr (std::is_void_v<decltype(enumerate(arguments..., &count, items))>) {
      enumerate(arguments..., &count, items);
    } else {
      check_vulkan(enumerate(arguments..., &count, items), "list its devices or extensions");
    }
  };
  fill(nullptr);
  std::vector<Item> items(count);
  if (count != 0) fill(items.data());
  items.resize(count);
  return items;
}

}  // namespace tensorpass
