// Builds a hierarchy from the top down (Wald, "On fast Construction of SAH-based Bounding Volume Hierarchies", 2007).
#include "render/path/bvh.h"

#include <glm/common.hpp>

#include <algorithm>

namespace render {
namespace {

constexpr int kBins = 16;
constexpr size_t kWidth = 4;

struct Item {
  Bounds box;
  uint32_t index = 0;

  float center(int axis) const { return (box.low[axis] + box.high[axis]) / 2; }
};

void grow(Bounds& bounds, const Bounds& other) {
  bounds.low = glm::min(bounds.low, other.low);
  bounds.high = glm::max(bounds.high, other.high);
}

double half_area(const Bounds& box) {
  const glm::dvec3 side(box.high - box.low);
  return side.x * side.y + side.y * side.z + side.z * side.x;
}

// Some neighbouring items, and their box.
struct Part {
  std::span<Item> items;
  Bounds box;

  explicit Part(std::span<Item> members) : items(members) {
    for (const Item& item : items) grow(box, item.box);
  }
};

struct Bin {
  Bounds box;
  size_t count = 0;

  void add(const Bounds& other, size_t items) {
    grow(box, other);
    count += items;
  }
  double cost() const { return half_area(box) * static_cast<double>(count); }
};

// Sorts centres along one axis into bins.
struct Ruler {
  int axis = 0;
  float start = 0;
  double bins_per_unit = 0;

  int bin(const Item& item) const {
    return std::min(static_cast<int>((item.center(axis) - start) * bins_per_unit), kBins - 1);
  }
};

struct Cut {
  Ruler ruler;
  int first_right_bin = 0;  // 0 if nothing separates the items
  double cost = std::numeric_limits<double>::max();
};

void find_cut(std::span<const Item> items, const Ruler& ruler, Cut& best) {
  std::array<Bin, kBins> bins;
  for (const Item& item : items) bins[ruler.bin(item)].add(item.box, 1);
  std::array<Bin, kBins> right = bins;
  for (int i = kBins - 2; i > 0; --i) right[i].add(right[i + 1].box, right[i + 1].count);
  Bin left;
  for (int i = 1; i < kBins; ++i) {
    if (bins[i - 1].count == 0 || right[i].count == 0) continue;
    left.add(bins[i - 1].box, bins[i - 1].count);
    if (const double cost = left.cost() + right[i].cost(); cost < best.cost) best = {ruler, i, cost};
  }
}

// Reorders the items, and returns how many go to the left.
size_t split(std::span<Item> items, bool evenly) {
  Bounds centers;
  for (const Item& item : items) {
    const glm::vec3 center(item.center(0), item.center(1), item.center(2));
    grow(centers, {center, center});
  }
  const glm::vec3 side = centers.high - centers.low;
  Cut best;
  for (int axis = 0; axis < 3 && !evenly; ++axis) {
    if (side[axis] > 0) find_cut(items, {axis, centers.low[axis], kBins / static_cast<double>(side[axis])}, best);
  }
  if (best.first_right_bin > 0) {
    const auto goes_left = [&](const Item& item) { return best.ruler.bin(item) < best.first_right_bin; };
    return std::partition(items.begin(), items.end(), goes_left) - items.begin();
  }
  const int axis = side.x > side.y && side.x > side.z ? 0 : side.y > side.z ? 1 : 2;
  const auto middle = items.begin() + std::ssize(items) / 2;
  std::ranges::nth_element(items, middle, {}, [&](const Item& item) { return item.center(axis); });
  return items.size() / 2;
}

// Splits the largest part until there are four, or all are leaves.
std::vector<Part> divide(const Part& whole, uint32_t leaf_size, bool evenly) {
  std::vector<Part> parts{whole};
  const auto size = [&](const Part& part) {
    return part.items.size() <= leaf_size ? -1 : evenly ? static_cast<double>(part.items.size()) : half_area(part.box);
  };
  while (parts.size() < kWidth) {
    Part& largest = *std::ranges::max_element(parts, {}, size);
    if (size(largest) < 0) break;
    const std::span<Item> items = largest.items;
    const size_t left = split(items, evenly);
    largest = Part(items.first(left));
    parts.emplace_back(items.subspan(left));
  }
  return parts;
}

}  // namespace

BvhNode::BvhNode() {
  for (int child = 0; child < 4; ++child) set_box(child, {});
}

void BvhNode::set_box(int child, const Bounds& box) {
  for (int axis = 0; axis < 3; ++axis) {
    planes[2 * axis][child] = box.low[axis];
    planes[2 * axis + 1][child] = box.high[axis];
  }
}

Bvh build_bvh(std::span<const Bounds> boxes, uint32_t leaf_size, uint32_t max_levels) {
  std::vector<Item> items;
  for (uint32_t index = 0; index < boxes.size(); ++index) {
    if (!boxes[index].empty()) items.push_back({boxes[index], index});
  }
  Bvh bvh;
  for (std::vector<Part> level{Part(items)}; !level.empty();) {
    const size_t level_end = bvh.nodes.size() + level.size();
    bvh.level_ends.push_back(static_cast<uint32_t>(level_end));
    // A part that the levels below might not hold is quartered.
    const int levels_below = static_cast<int>(max_levels) - static_cast<int>(bvh.level_ends.size());
    const double room_below = std::ldexp(leaf_size, 2 * levels_below);
    std::vector<Part> next;
    for (const Part& whole : level) {
      BvhNode& node = bvh.nodes.emplace_back();
      int child = 0;
      for (const Part& part : divide(whole, leaf_size, static_cast<double>(whole.items.size()) > room_below)) {
        const size_t count = part.items.size();
        const auto first = static_cast<size_t>(part.items.data() - items.data());
        node.set_box(child, part.box);
        node.links[child++] = static_cast<uint32_t>(count > leaf_size ? level_end + next.size()
                                                                      : kLeaf | count << kLeafCountShift | first);
        if (count > leaf_size) next.push_back(part);
      }
    }
    level = std::move(next);
  }
  for (const Item& item : items) bvh.order.push_back(item.index);
  return bvh;
}

}  // namespace render
