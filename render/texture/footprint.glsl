// A pixel's footprint in a texture, as a row of taps along its longer side.
#ifndef FOOTPRINT_GLSL
#define FOOTPRINT_GLSL

struct Footprint {
  vec2 along;
  float taps, level;
};

Footprint footprint_of(vec2 size, vec2 dx, vec2 dy, float most_taps) {
  const float x = length(dx * size), y = length(dy * size), longer = max(max(x, y), 1e-9);
  const float taps = clamp(ceil(longer / max(min(x, y), 1) - 0.25), 1, most_taps);
  return Footprint(x > y ? dx : dy, taps, log2(max(longer / taps, min(x, y))));
}

// From the footprint's centre.
vec2 tap_offset(Footprint footprint, float tap) { return footprint.along * ((tap + 0.5) / footprint.taps - 0.5); }

#endif
