// Warps, ages and zooms.
#include "pass/pass_file_history.h"

#include <fmt/format.h>

#include <charconv>
#include <cmath>

#include "base/limits.h"

namespace tensorpass {
namespace {

constexpr int kLargestZoom = 64;

}  // namespace

Warp read_warp(const Setting& setting) {
  if (setting.kind != Setting::Kind::Table) return {.image = setting.as_text()};
  setting.allow_only(Keys{"image", "units", "direction", "flip_y", "jitter", "filter", "outside"});
  Warp warp{.image = setting.require("image").as_text()};
  read_choice(setting, "units", kMotionUnitNames, warp.units);
  read_choice(setting, "direction", kDirectionNames, warp.forward);
  read_flag(setting, "flip_y", warp.flip_y);
  read_choice(setting, "jitter", kJitterUseNames, warp.jitter);
  read_choice(setting, "filter", kFilterNames, warp.cubic);
  read_choice(setting, "outside", kOutsideNames, warp.zero_outside);
  return warp;
}

int read_age(const Setting& image) {
  const std::string& name = image.as_text();
  const size_t mark = name.rfind("@-");
  if (mark == std::string::npos || mark == 0) return 0;
  int age = 0;
  const auto [end, error] = std::from_chars(name.data() + mark + 2, name.data() + name.size(), age);
  if (end != name.data() + name.size() || error == std::errc::invalid_argument) return 0;
  if (age < 1 || age > limits::kPastFrames) {
    image.refuse(fmt::format("'{}' must look back by 1 to {} frames", name, limits::kPastFrames));
  }
  return age;
}

Zoom read_zoom(const Setting& setting) {
  const float zoom = setting.as_positive();
  const float factor = zoom >= 1 ? zoom : 1 / zoom;
  if (factor > kLargestZoom || std::abs(factor - std::round(factor)) > (zoom >= 1 ? 0 : 0.01F * factor)) {
    setting.refuse(fmt::format("'zoom' must be a whole number up to {}, or one over that, such as 0.5", kLargestZoom));
  }
  const int whole = static_cast<int>(std::round(factor));
  return zoom >= 1 ? Zoom{.up = whole} : Zoom{.down = whole};
}

std::optional<Zoom> zoom_between(const std::array<int64_t, 2>& frame, const std::array<int64_t, 2>& tensor) {
  if (tensor[0] * tensor[1] == 1) return std::nullopt;  // a global state
  for (int factor = 1; factor <= kLargestZoom; ++factor) {
    for (const Zoom zoom : {Zoom{.up = factor}, Zoom{.down = factor}}) {
      if (zoom(frame[0]) == tensor[0] && zoom(frame[1]) == tensor[1]) return zoom;
    }
  }
  return std::nullopt;
}

}  // namespace tensorpass
