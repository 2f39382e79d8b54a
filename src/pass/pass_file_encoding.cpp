// Channels, curves, scales, exposure, depth and motion.
#include "pass/pass_file_encoding.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/spelling.h"
#include "model/bindings/defaults.h"

namespace tensorpass {
namespace {

DepthLinearization read_depth(const Setting& table) {
  table.allow_only(Keys{"range", "near", "far", "limit"});
  DepthLinearization depth{.near_plane = table.require("near").as_positive()};
  read_choice(table, "range", kDepthRangeNames, depth.range);
  if (const Setting* far_plane = table.find("far")) {
    depth.far_plane = far_plane->as_positive();
    if (*depth.far_plane <= depth.near_plane) far_plane->refuse("'far' must be beyond 'near'");
  }
  const Setting* limit = table.find("limit");
  if (limit == nullptr && !depth.far_plane) table.refuse("with no 'far' plane, 'limit' must give the sky's distance");
  depth.limit = limit != nullptr ? limit->as_positive() : *depth.far_plane;
  return depth;
}

MotionUnits read_motion(const Setting& table) {
  table.allow_only(Keys{"from", "to"});
  MotionUnits units;
  read_choice(table, "from", kMotionUnitNames, units.image);
  read_choice(table, "to", kMotionUnitNames, units.tensor);
  return units;
}

std::optional<float> read_exposure(const Setting& setting) {
  if (setting.kind != Setting::Kind::Text) return setting.as_positive();
  setting.as_choice(Keys{"auto"});
  return std::nullopt;
}

}  // namespace

std::vector<float> read_numbers(const Setting& setting, size_t count) {
  std::vector<float> numbers;
  for (const Setting& item : setting.as_list()) numbers.push_back(item.as_number());
  if (numbers.size() != 1 && numbers.size() != count) {
    setting.refuse(fmt::format("'{}' has {} numbers, and must have 1 or {}", setting.key, numbers.size(), count));
  }
  return numbers;
}

std::string read_channels(const Setting& setting) {
  const std::string channels = ascii_lowercase(setting.as_text());
  const auto is_single = [&](char letter) { return std::ranges::count(channels, letter) == 1; };
  if (channels != "y" &&
      (channels.find_first_not_of("rgba") != std::string::npos || !std::ranges::all_of(channels, is_single))) {
    setting.refuse(fmt::format("'channels' cannot be \"{}\"\n  use r, g, b and a, each at most once, or \"y\" for luma",
                               channels));
  }
  return channels;
}

int64_t count_channels(const Setting& table, int64_t otherwise) {
  const Setting* channels = table.find("channels");
  return channels != nullptr ? std::ssize(read_channels(*channels)) : otherwise;
}

void read_encoding(const Setting& table, Encoding& encoding) {
  if (const Setting* channels = table.find("channels")) encoding.channels = read_channels(*channels);
  read_choice(table, "transfer", kTransferNames, encoding.transfer);
  if (const Setting* offset = table.find("offset")) encoding.offset = read_numbers(*offset, encoding.channels.size());
  if (const Setting* scale = table.find("scale")) {
    encoding.scale = read_numbers(*scale, encoding.channels.size());
    if (std::ranges::count(encoding.scale, 0.0F) > 0) scale->refuse("'scale' cannot be 0");
  }
}

ImageSource read_source(const Setting& table, const std::string& image, const TensorSignature& tensor, int64_t share,
                        bool is_main) {
  ImageSource source{.image = image};
  if (const Setting* depth = table.find("depth")) source.depth = read_depth(*depth);
  if (const Setting* motion = table.find("motion")) source.motion = read_motion(*motion);
  if (const Setting* exposure = table.find("exposure")) source.exposure = read_exposure(*exposure);
  read_flag(table, "resample", source.resample);

  const int64_t usual = source.depth ? 1 : source.motion ? 2 : guess_channels(image);
  const int64_t channels = count_channels(table, share >= 1 && share <= 4 ? share : usual);
  Content content = source.depth || source.motion ? Content::Data : guess_content(image, channels, is_main);
  const Setting* letters = table.find("channels");
  if (letters != nullptr && read_channels(*letters) == "y") content = Content::Color;
  read_choice(table, "content", kContentNames, content);
  source.encoding = default_encoding(content, channels, tensor);
  read_encoding(table, source.encoding);
  if (source.motion && source.encoding.channels.find_first_not_of("rg") != std::string::npos) {
    table.refuse("motion vectors have the channels r, along x, and g, along y");
  }
  return source;
}

}  // namespace tensorpass
