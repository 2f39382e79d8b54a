// Vulkan's two-call way of returning a list.
#pragma once

#include <cstdint>
#include <vector>

namespace tensorpass {

// Calls enumerate(arguments..., &count, items). The list is empty if that fails.
template <typename Item, typename Enumerate, typename... Arguments>
std::vector<Item> list_all(Enumerate enumerate, Arguments... arguments) {
  uint32_t count = 0;
  enumerate(arguments..., &count, nullptr);
  std::vector<Item> items(count);
  if (count != 0) enumerate(arguments..., &count, items.data());
  items.resize(count);
  return items;
}

}  // namespace tensorpass
