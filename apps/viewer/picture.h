// An image or a tensor's channel in host memory: how it is shown, saved and compared.
#pragma once

#include <memory>

#include "apps/viewer/request.h"
#include "kit/metrics/metrics.h"

namespace viewer {

// As they were read from the device.
struct Texels {
  std::string name;
  kit::Image stored;  // its channels are R, G, B and A in turn, whatever their count
  tp_content content = TP_CONTENT_DATA;
  uint32_t channels = 3;  // that mean something

  float at(size_t pixel, uint32_t channel) const;
  bool same_as(const Texels& other) const;
};

struct Picture {
  std::shared_ptr<const Texels> texels;
  std::optional<uint32_t> channel;  // the one shown as grey
  Range range;
  kit::Image shown;  // 8-bit RGBA; magenta where a value is not finite

  // Whether this is a set-up's result as a screen shows it, and not a look at its data.
  bool is_result() const { return texels->name == "color" && !channel && range == Range{}; }
};

// 0 to 1 for colour, -1 to 1 for normals, and for other data the least and the greatest finite values.
Range natural_range(const Texels& texels, std::optional<uint32_t> channel);
Picture paint(std::shared_ptr<const Texels> texels, std::optional<uint32_t> channel, Range range);

// What a screenshot keeps and the figures judge: the 8-bit picture of a result, or else the values as floats.
kit::Image exported(const Picture& picture);
// Bilinear, with any channels and sample type.
kit::Image resized(const kit::Image& image, uint32_t width, uint32_t height);

struct Figures {
  kit::Comparison comparison;  // without its map
  kit::Image heat_map;
  bool resized = false;  // the smaller picture was enlarged first
};

// Of B against A. Refuses pictures of different things, and values that are not finite.
Figures measure(const Picture& a, const Picture& b);

}  // namespace viewer
