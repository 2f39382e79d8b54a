// Reads an octahedral impostor, whose layout docs/lod.md gives. Its own space is the model's, scaled and moved so that
// its sphere is the unit one.
#ifndef IMPOSTOR_GLSL
#define IMPOSTOR_GLSL
#include "render/passes/scene.glsl"

struct Impostor {
  uint material;
  float views;  // across the grid
  vec3 center;  // in the model's space
  float radius;
  mat4x3 relative_from_own;
  mat3 own_from_world;
};

bool is_impostor(uint instance) { return frame.instances.at[instance].impostor_views != 0; }

Impostor load_impostor(uint instance) {
  Vertices vertices = frame.instances.at[instance].vertices;
  const uint first = frame.instances.at[instance].first_index;
  const vec3 a = vertices.at[frame.indices.at[first]].position, b = vertices.at[frame.indices.at[first + 1]].position,
             c = vertices.at[frame.indices.at[first + 2]].position;
  const vec3 low = min(a, min(b, c)), high = max(a, max(b, c));
  const vec3 center = (low + high) / 2;
  const float radius = (high.x - low.x) / 2;
  const mat4x3 world_from_model = frame.instances.at[instance].world_from_model;
  const mat3 axes = mat3(world_from_model) * radius;
  const float size = peak(abs(axes[0]) + abs(axes[1]) + abs(axes[2]));  // keeps the determinant in range
  return Impostor(frame.instances.at[instance].material, frame.instances.at[instance].impostor_views, center, radius,
                  mat4x3(axes[0], axes[1], axes[2], relative_position(world_from_model, center)),
                  inverse(axes / size) / size);
}

// From the centre to `source`, which is a point, or a direction if w is 0.
vec3 towards(Impostor impostor, vec4 source) {
  return impostor.own_from_world * (source.xyz - impostor.relative_from_own[3] * source.w);
}

// Right, up and back for a camera in that direction, as look_at has them.
mat3 view_axes(vec3 back) {
  const vec3 right = normalize(cross(abs(back.y) < 0.9999 ? vec3(0, 1, 0) : vec3(0, 0, -1), back));
  return mat3(right, cross(back, right), back);
}

// The three views round a direction.
struct Views {
  mat3x2 cells;
  vec3 weights;
};

Views nearest_views(Impostor impostor, vec3 direction) {
  const vec3 d = direction / dot(abs(direction), vec3(1));
  const vec2 unfolded = d.y >= 0 ? d.xz : (1 - abs(d.zx)) * mix(vec2(1), vec2(-1), lessThan(d.xz, vec2(0)));
  const vec2 place = (unfolded + 1) / 2 * (impostor.views - 1);
  const vec2 cell = clamp(floor(place), 0, impostor.views - 2);
  // Each cell is cut along the horizon, where most views are from.
  const vec2 side = cell + 0.5 - (impostor.views - 1) / 2;
  const vec2 way = vec2(side.x * side.y > 0 ? -1 : 1, 1), first = cell + max(-way, 0), f = (place - first) * way;
  return Views(mat3x2(first, first + way * (f.x > f.y ? vec2(1, 0) : vec2(0, 1)), first + way),
               vec3(1 - max(f.x, f.y), abs(f.x - f.y), min(f.x, f.y)));
}

// Where one of the views shows a point.
struct Sight {
  vec3 back;
  vec2 uv;
  float weight;
};

Sight sight_of(Impostor impostor, Views views, int view, vec3 point) {
  const vec2 place = views.cells[view] / (impostor.views - 1) * 2 - 1;
  const float height = 1 - abs(place.x) - abs(place.y);
  const vec2 across = place + sign(place) * min(height, 0);
  const mat3 axes = view_axes(normalize(vec3(across.x, height, across.y)));
  const vec2 seen = (point * axes).xy;
  return Sight(axes[2], (views.cells[view] + 0.5 + seen * vec2(0.5, -0.5)) / impostor.views,
               dot(seen, seen) < 1 ? views.weights[view] : 0);
}

int impostor_map(Impostor impostor, int slot) { return frame.materials.at[impostor.material].maps[slot].texture; }

// Of a view, in texels.
float view_side(Impostor impostor) {
  return textureSize(textures[nonuniformEXT(impostor_map(impostor, kBaseColorMap))], 0).x / impostor.views;
}

// The mipmap for a pixel that is `footprint` radii wide. It errs on the fine side, since the mean of surfaces is not lit
// as they are. Past the last, texels would mix the views.
float impostor_level(Impostor impostor, float footprint) {
  const float side = view_side(impostor);
  return clamp(log2(footprint * side / 2 * (frame.averaged ? 0.25 : 0.5)), 0, log2(side) - 2);
}

// Weighted, and like every map multiplied by the coverage.
vec4 read_sight(Impostor impostor, int slot, Sight sight, float level) {
  const vec4 texel = textureLod(textures[nonuniformEXT(impostor_map(impostor, slot))], sight.uv, level);
  return sight.weight * (slot == kNormalMap ? (texel * 255 - 128) / 127 : texel);
}

// Moves the point along the unit vector `back` to the surface that the views show there, and gives their coverage of
// the place where it was.
float step_to_surface(Impostor impostor, Views views, vec3 back, float level, inout vec3 point) {
  float coverage = 0, distance = 0;
  [[dont_unroll]] for (int view = 0; view < 3; ++view) {
    const Sight sight = sight_of(impostor, views, view, point);
    const float covered = read_sight(impostor, kBaseColorMap, sight, level).a;
    const float height = clamp(read_sight(impostor, kNormalMap, sight, level).a, -covered, covered);
    coverage += covered;
    distance += (height - covered * dot(point, sight.back)) / max(dot(back, sight.back), 0.5);
  }
  if (coverage > 1e-3) point += back * distance / coverage;
  return coverage;
}

#endif
