// Sums the gradient along the stand-in's contour, and adds the prior, which keeps its triangles in shape.
#version 460
#extension GL_GOOGLE_include_directive : require
#include "outline_problem.glsl"

layout(local_size_x = 64) in;

void add(uint point, vec3 gradient) {
  [[unroll]] for (int i = 0; i < 3; ++i) atomicAdd(gradients.at[3 * point + i], int64_t(gradient[i] * kSumUnit));
}

bool is_covered(vec2 place) {
  const ivec2 ray = clamp(ivec2(floor(place * kRaysAcross)), 0, side * kRaysAcross - 1);
  return bitfieldExtract(rays.at[word_of(0, ray)], ray.x & 31, 1) != 0;
}

// Of the loss, for more coverage at that place.
float slope_at(vec2 place) {
  const ivec2 pixel = ivec2(floor(place));
  float slope = slopes.at[pixel_index(pixel)].y;
  [[unroll]] for (int tap = 0; tap < kBlurTaps; ++tap) {
    slope += blur_weight(blur_offset(tap)) * slopes.at[pixel_index(pixel + blur_offset(tap))].x;
  }
  return slope;
}

// As the edge moves outwards it covers more, but only where nothing else does.
void add_contour(uvec4 edge) {
  const vec2 a = on_screen(moved(edge.x)), along = on_screen(moved(edge.y)) - a;
  const vec2 across = vec2(along.y, -along.x);
  const vec2 sides = vec2(dot(on_screen(moved(edge.z)) - a, across), dot(on_screen(moved(edge.w)) - a, across));
  if (sides.x * sides.y <= 0) return;
  const vec2 outward = -sign(sides.x) * across;
  const vec2 beyond = normalize(outward) * (0.75 / kRaysAcross);
  const int count = int(length(along)) + 1;
  vec2 sums = vec2(0);
  for (int i = 0; i < count; ++i) {
    const float share = (i + 0.5) / count;
    const vec2 place = a + share * along;
    if (!is_covered(place + beyond)) sums += vec2(1 - share, share) * slope_at(place) / count;
  }
  if (sums == vec2(0)) return;
  const vec3 direction = outward.x * VIEW.right + outward.y * VIEW.down;
  add(edge.x, sums.x * direction);
  add(edge.y, sums.y * direction);
}

// A short edge resists more, so that a thin piece may grow or shrink, and does not turn inside out.
void add_prior(uvec2 ends) {
  const float kStiffness = 0.08, kAnchor = 0.005;
  const vec3 first = moves.at[ends.x], second = moves.at[ends.y];
  const vec3 pull = kStiffness * (first - second) / (distance(points.at[ends.x], points.at[ends.y]) + 0.05);
  add(ends.x, kAnchor * first + pull);
  add(ends.y, kAnchor * second - pull);
}

void main() {
  FOR_EACH(index, edge_count) {
    add_contour(edges.at[index]);
    if (gl_WorkGroupID.z == 0) add_prior(edges.at[index].xy);
  }
}
