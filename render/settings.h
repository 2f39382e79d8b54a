// How a renderer draws. docs/renderer.md describes each effect.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace render {

enum class Mode : uint8_t { Raster, Path };
enum class Ao : uint8_t { None, Screen, Traced };
enum class ToneMapper : uint8_t { None, Reinhard, Aces, Agx, Neutral };
// Where a user's pass goes.
enum class Point : uint8_t { AfterAo, BeforeToneMap, AfterToneMap };

// As users spell them, in the order of each enumeration.
inline constexpr std::array<std::string_view, 2> kModeNames{"raster", "path"};
inline constexpr std::array<std::string_view, 3> kAoNames{"none", "screen", "traced"};
inline constexpr std::array<std::string_view, 5> kToneMapperNames{"none", "reinhard", "aces", "agx", "neutral"};
inline constexpr std::array<std::string_view, 3> kPointNames{"after-ao", "before-tone-map", "after-tone-map"};

struct Settings {
  Mode mode = Mode::Raster;
  uint32_t samples = 1;      // for each pixel in each frame, spread over its area
  bool progressive = false;  // go on averaging over frames, while the shot stays the same
  uint32_t bounces = 8;      // of a traced path
  uint32_t seed = 0;         // of all noise

  bool shadows = true;
  uint32_t shadow_map_side = 2048;  // of a directional light's; others are smaller
  bool culling = true;
  float lod_error = 1;   // pixels that a simpler level of a mesh may be off by; 0 keeps full detail
  bool lod_fade = true;  // cross-fade from one level to the next
  Ao ao = Ao::None;
  float ao_radius = 0;       // in the scene's units; 0 is a tenth of the scene's radius
  uint32_t ao_rays = 1;      // for each pixel and sample, if traced
  bool reflections = false;  // in screen space
  bool taa = false;
  bool jitter = false;  // move the sample in its pixel from frame to frame, which TAA does anyway

  // These choose among shaders' variants, as docs/simplify.md says. 0 turns each off.
  float variant_distance = 0;  // beyond which cheaper ones are used
  float variant_budget = 0;    // milliseconds, for all the shaders that have variants
  uint32_t first_variant = 0;  // none dearer than the one with this index is used

  float environment_intensity = 1;
  float environment_rotation = 0;  // radians about +Y, counter-clockwise as seen from above
  bool background = true;          // without it the picture's alpha is coverage, and its colour is premultiplied

  bool auto_exposure = false;
  float exposure = 0;  // stops, on top of the automatic exposure
  bool bloom = false;
  float bloom_strength = 0.04F;  // the share of the light that is scattered
  ToneMapper tone_mapper = ToneMapper::Neutral;

  bool averages() const { return samples > 1 || progressive; }
  bool operator==(const Settings&) const = default;
};

struct Switch {
  std::string_view name, purpose;
  bool Settings::* value;
};

// For options and check boxes.
inline constexpr std::array<Switch, 7> kSwitches{{
    {"shadows", "shadow maps", &Settings::shadows},
    {"culling", "frustum culling", &Settings::culling},
    {"reflections", "screen-space reflections", &Settings::reflections},
    {"taa", "temporal anti-aliasing", &Settings::taa},
    {"jitter", "TAA's jitter alone", &Settings::jitter},
    {"bloom", "bloom", &Settings::bloom},
    {"auto-exposure", "automatic exposure", &Settings::auto_exposure},
}};

}  // namespace render
