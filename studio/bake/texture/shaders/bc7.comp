#version 460
// Encodes BC7: ranks the shapes by how well lines could fit their subsets, and tries the best in all eight modes.
#extension GL_GOOGLE_include_directive : require

float step_weight(float index, float steps) { return round(index * (64 / steps)) / 64; }
#include "line_fit.glsl"

#define uint32_t uint
#define TABLE(type, name, count) const type name[count]
#include "render/scene/bc7_tables.inc"

// The modes in the order that they are tried, and how many shapes, or rotations and selectors, each tries.
const uvec2 kTrials[8] = {{6, 1}, {1, 4}, {3, 4}, {5, 4}, {4, 8}, {2, 2}, {0, 2}, {7, 4}};

struct Encoding {
  uint mode;
  uint variant;  // an index in kBc7Shapes; or with one subset, the rotation and above it the selector
  uvec3 from, to;  // each line's ends
  uvec4 indices;   // of the subsets' lines, and of a second line through the whole block
  float error;
};

// Shapes of two subsets, of three, and of the sixteen of three that mode 0 has. Each lists its best four, as the bits
// of a cost above a shape's seven.
struct Ranking {
  uvec4 two, three, first_sixteen;
};

uint subset_members(uint shape, uint subset) {
  return subset == 0 ? ~(shape | shape >> 16) & kAllTexels : shape >> 16 * (subset - 1) & kAllTexels;
}

// The scatter away from the best line, and about what its steps leave of that along it.
float line_cost(Moments moments) {
  const mat4 scatter = scatter_of(moments);
  const vec4 axis = principal_axis(scatter);
  return scatter[0][0] + scatter[1][1] + scatter[2][2] + scatter[3][3] - 0.97 * dot(axis, scatter * axis);
}

uvec4 with_rank(uvec4 best, uint key) { return min(best, max(uvec4(0, best.xyz), key)); }

Ranking rank_shapes() {
  const Moments whole = moments_of(kAllTexels);
  Ranking ranking = Ranking(uvec4(~0u), uvec4(~0u), uvec4(~0u));
  [[dont_unroll]] for (uint shape = 0; shape < 128; ++shape) {
    Moments rest = whole;
    float cost = 0;
    [[dont_unroll]] for (uint subset = 1; subset < 2 + shape / 64; ++subset) {
      const Moments part = moments_of(subset_members(kBc7Shapes[shape], subset));
      rest = Moments(rest.count - part.count, rest.sum - part.sum, rest.products - part.products);
      cost += line_cost(part);
    }
    const uint key = floatBitsToUint(abs(cost + line_cost(rest))) & ~127u | shape;
    if (shape < 64) ranking.two = with_rank(ranking.two, key);
    if (shape >= 64) ranking.three = with_rank(ranking.three, key);
    if (shape / 16 == 4) ranking.first_sixteen = with_rank(ranking.first_sixteen, key);
  }
  return ranking;
}

// The channel that has the second line. A rotation swaps it with alpha.
uint lone_channel(uint variant) { return (variant + 3) % 4; }

// Of the subsets' lines, and of the second line.
uvec2 index_widths(Bc7Mode mode, uint variant) {
  const uvec2 widths = uvec2(mode.index_bits, mode.second_index_bits);
  return mode.selector_bits != 0 && variant >= 4 ? widths.yx : widths;
}

// Gives up once the error reaches `limit`.
Encoding try_encoding(uint number, uint variant, float error_if_opaque, float limit) {
  const Bc7Mode mode = kBc7Modes[number];
  const bool split = mode.second_index_bits != 0;
  const vec4 lone = vec4(equal(uvec4(0, 1, 2, 3), uvec4(split ? lone_channel(variant) : 3)));
  const uint low = min(mode.low_bits, 1);
  const vec4 color_bits = (1 - lone) * (mode.color_bits + low);
  const vec4 alpha_bits = lone * (mode.alpha_bits == 0 ? 0 : mode.alpha_bits + low);
  const uint shape = mode.subsets > 1 ? kBc7Shapes[variant] : 0;
  const uvec2 widths = index_widths(mode, variant);

  Encoding made = Encoding(number, variant, uvec3(0), uvec3(0), uvec4(0), mode.alpha_bits == 0 ? error_if_opaque : 0);
  [[dont_unroll]] for (uint i = 0; i < (split ? 2 : mode.subsets) && made.error < limit; ++i) {
    const bool second = split && i == 1;
    const LineFormat format = LineFormat(second ? alpha_bits : split ? color_bits : color_bits + alpha_bits,
                                         mode.low_bits, (1 << (second ? widths.y : widths.x)) - 1);
    const Line line = fit_line(split ? kAllTexels : subset_members(shape, i), format, 3);
    const uvec3 own = uvec3(equal(uvec3(0, 1, 2), uvec3(i)));
    made.from |= own * line.ends.x;
    made.to |= own * line.ends.y;
    made.indices |= second ? uvec4(0, 0, line.indices) : uvec4(line.indices, 0, 0);
    made.error += line.error;
  }
  return made;
}

// An anchor's index has no highest bit, so a line whose anchor is in its far half is turned round.
void turn_to_anchor(inout uint from, inout uint to, inout uvec2 indices, uint members, uint anchors, uint width) {
  if (index_of(indices, findLSB(members & anchors)) >> (width - 1) == 0) return;
  const uint first = from;
  from = to;
  to = first;
  for (uint i = 0; i < 16; ++i) indices[i / 8] ^= (members >> i & 1) * ((1u << width) - 1) << i % 8 * 4;
}

void put_indices(uvec2 indices, uint width, uint anchors) {
  if (width == 0) return;
  [[dont_unroll]] for (uint i = 0; i < 16; ++i) put_bits(index_of(indices, i), width - (anchors >> i & 1));
}

void put_ends(Bc7Mode mode, Encoding best) {
  const uint lone = mode.second_index_bits != 0 ? lone_channel(best.variant) : 3;
  const uint low = min(mode.low_bits, 1);
  [[dont_unroll]] for (uint place = 0; place < 4; ++place) {
    const uint shift = 8 * (place == 3 ? lone : place == lone ? 3 : place) + low;
    [[dont_unroll]] for (uint end = 0; end < 2 * mode.subsets; ++end) {
      put_bits((end % 2 == 0 ? best.from : best.to)[end / 2] >> shift, place == 3 ? mode.alpha_bits : mode.color_bits);
    }
  }
  [[dont_unroll]] for (uint end = 0; end < 2 * mode.subsets; ++end) {
    put_bits((end % 2 == 0 ? best.from : best.to)[end / 2], mode.low_bits > end % 2 ? 1 : 0);
  }
}

void put_encoding(Encoding best) {
  const Bc7Mode mode = kBc7Modes[best.mode];
  const bool split = mode.second_index_bits != 0;
  const uint shape = mode.subsets > 1 ? kBc7Shapes[best.variant] : 0;
  const uint anchors = mode.subsets > 1 ? kBc7Anchors[best.variant] : 1;
  const uvec2 widths = index_widths(mode, best.variant);
  uvec2 first = best.indices.xy, second = best.indices.zw;
  [[dont_unroll]] for (uint i = 0; i < mode.subsets; ++i) {
    turn_to_anchor(best.from[i], best.to[i], first, subset_members(shape, i), anchors, widths.x);
  }
  if (split) {
    turn_to_anchor(best.from.y, best.to.y, second, kAllTexels, 1, widths.y);
    best.from.x |= best.from.y;
    best.to.x |= best.to.y;
  }
  put_bits(1u << best.mode, best.mode + 1);
  put_bits(best.variant, mode.partition_bits + mode.rotation_bits + mode.selector_bits);
  put_ends(mode, best);
  const bool swapped = widths.x != mode.index_bits;
  put_indices(swapped ? second : first, mode.index_bits, anchors);
  put_indices(swapped ? first : second, mode.second_index_bits, 1);
}

void main() {
  load_block();
  float error_if_opaque = 0;
  for (uint i = 0; i < 16; ++i) error_if_opaque += (255 - texels[i].a) * (255 - texels[i].a);
  const Ranking ranking = rank_shapes();
  Encoding best = Encoding(0, 0, uvec3(0), uvec3(0), uvec4(0), kNoFit);
  // Mode 7, the last, is mode 3 with less precision unless there is alpha.
  [[dont_unroll]] for (uint trial = 0; trial < 8; ++trial) {
    const uint mode = kTrials[trial].x, subsets = kBc7Modes[mode].subsets;
    const uvec4 shapes = (mode == 0 ? ranking.first_sixteen : subsets == 3 ? ranking.three : ranking.two) & 127u;
    [[dont_unroll]] for (uint i = 0; i < kTrials[trial].y; ++i) {
      const float limit = mode == 7 && error_if_opaque == 0 ? 0 : best.error;
      const Encoding made = try_encoding(mode, subsets > 1 ? shapes[i % 4] : i, error_if_opaque, limit);
      if (made.error < limit) best = made;
    }
  }
  put_encoding(best);
  store_block(4);
}
