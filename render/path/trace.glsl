// Finds what a ray hits, in the two levels of trees that TracedScene keeps.
#ifndef TRACE_GLSL
#define TRACE_GLSL
#include "render/passes/surface.glsl"
#include "render/path/bvh.glsl"
#include "render/path/sampling.glsl"

layout(constant_id = 0) const bool kHasAlpha = true;

const uint kNothing = ~0u;
const uint kStackSize = 3 * (18 + 14);
const float kFar = 1e30;

struct Hit {
  uint instance;  // kNothing if there is none
  uint triangle;
  vec2 weights;  // of the second and third corners
};

Place exactly_at(vec2 weights) { return Place(vec3(1 - weights.x - weights.y, weights), vec3(0), vec3(0)); }

// The chance that a ray stops at this place.
float coverage(Triangle triangle, Place place) {
  const float alpha = saturate(base_color_at(triangle, place).a);
  if (alpha < MATERIAL(triangle).alpha_cutoff) return 0;
  return (MATERIAL(triangle).flags & kBlend) != 0 ? alpha : 1;
}

// A point just off the triangle, on the side of `normal`, from which no ray hits it by rounding.
// It also moves in from the edges, where it would look past a wall that meets the triangle.
vec3 lift(Triangle triangle, Place place, vec3 normal) {
  const vec3 position = triangle.corners * mix(place.weights, vec3(1.0 / 3), 1e-6);
  const vec3 origin = frame.instances.at[triangle.instance].world_from_model[3] - frame.eye;
  const vec3 reach =
      max(abs(triangle.corners[0]), max(abs(triangle.corners[1]), abs(triangle.corners[2]))) + abs(origin);
  return position + normal * (1e-6 * dot(abs(normal), reach) + 5e-7 * peak(reach));
}

vec3 reciprocal(vec3 direction) { return 1 / mix(direction, vec3(1e-20), lessThan(abs(direction), vec3(1e-20))); }

// How far along the ray each child's box begins; kFar if the ray misses it.
vec4 enter_children(Nodes nodes, uint node, vec3 origin, vec3 inverse, float near, float far) {
  vec4 enter = vec4(near), leave = vec4(far);
  for (int axis = 0; axis < 3; ++axis) {
    const int side = inverse[axis] < 0 ? 1 : 0;
    enter = max(enter, (nodes.at[node].planes[2 * axis + side] - origin[axis]) * inverse[axis]);
    leave = min(leave, (nodes.at[node].planes[2 * axis + 1 - side] - origin[axis]) * inverse[axis]);
  }
  return mix(vec4(kFar), enter, lessThanEqual(enter, leave + abs(leave) * 1e-6));
}

void put_in_order(inout float near, inout uint near_link, inout float far, inout uint far_link) {
  const uvec2 links = far < near ? uvec2(far_link, near_link) : uvec2(near_link, far_link);
  const float least = min(near, far);
  far = max(near, far);
  near = least;
  near_link = links.x;
  far_link = links.y;
}

void sort_children(inout vec4 distances, inout uvec4 links) {
  put_in_order(distances.x, links.x, distances.y, links.y);
  put_in_order(distances.z, links.z, distances.w, links.w);
  put_in_order(distances.x, links.x, distances.z, links.z);
  put_in_order(distances.y, links.y, distances.w, links.w);
  put_in_order(distances.y, links.y, distances.z, links.z);
}

// As seen along the ray. A corner lands in the same place for every triangle that has it.
vec2 flatten(vec3 corner, mat2x3 across) {
  precise const vec2 flat_corner =
      fma(corner.xx, vec2(across[0].x, across[1].x),
          fma(corner.yy, vec2(across[0].y, across[1].y), corner.z * vec2(across[0].z, across[1].z)));
  return flat_corner;
}

// Unscaled, and positive if the ray meets the back. Two triangles get exactly opposite values for the edge that they
// share, so no ray slips between them (Woop, Benthin and Wald, "Watertight Ray/Triangle Intersection", 2013).
vec3 corner_weights(mat3 corners, mat2x3 across) {
  const vec2 a = flatten(corners[0], across), b = flatten(corners[1], across), c = flatten(corners[2], across);
  precise const vec3 weights = vec3(b.x, c.x, a.x) * vec3(c.y, a.y, b.y) - vec3(b.y, c.y, a.y) * vec3(c.x, a.x, b.x);
  return weights;
}

struct Query {
  Ray ray;
  float near, far;  // in lengths of the ray's direction
  bool cull;        // pass through the backs of single-sided triangles, as the rasteriser does
  uint noise;       // decides where blended surfaces stop it
};

// The ray in one mesh's own space.
struct LocalRay {
  vec3 origin, direction;
  mat2x3 across;
  uint first_instance;
};

LocalRay to_local(Ray ray, Placement placement) {
  const mat3x4 rows = mat3x4(placement.rows[0], placement.rows[1], placement.rows[2]);
  precise const vec3 offset = vec3(rows[0].w, rows[1].w, rows[2].w) - frame.eye;
  precise const vec3 origin = ray.origin - offset;
  const vec3 direction = ray.direction * mat3(rows);
  return LocalRay(origin * mat3(rows), direction, mat2x3(axes_about(unit_or(direction, vec3(0, 0, 1)))),
                  placement.first_instance);
}

// Shortens the query to the triangle, if that stops it.
void try_triangle(Corners all, uint triangle, LocalRay ray, inout Query query, inout Hit hit) {
  const uvec4 a = all.at[3 * triangle], b = all.at[3 * triangle + 1], c = all.at[3 * triangle + 2];
  const mat3 corners = mat3(uintBitsToFloat(a.xyz), uintBitsToFloat(b.xyz), uintBitsToFloat(c.xyz));
  precise const mat3 relative = corners - mat3(ray.origin, ray.origin, ray.origin);
  const vec3 weights = corner_weights(relative, ray.across);
  const bool front = peak(weights) <= 0, back = peak(-weights) <= 0;
  if (front == back) return;
  if (query.cull && (c.w & kOneSided) != 0 && ((c.w & kInsideOut) != 0 ? front : back)) return;

  const vec3 normal = cross(corners[1] - corners[0], corners[2] - corners[0]);
  const float distance = dot(relative[0], normal) / dot(ray.direction, normal);
  if (!(distance > query.near && distance < query.far)) return;
  const Hit found = Hit(ray.first_instance + a.w, b.w, weights.yz / (weights.x + weights.y + weights.z));
  if (kHasAlpha && (c.w & kSeeThrough) != 0) {
    const float chance = to_fraction(uvec2(hash_bits(hash_bits(query.noise + found.instance) + found.triangle))).x;
    if (chance >= coverage(load_triangle(found.instance, found.triangle), exactly_at(found.weights))) return;
  }
  query.far = distance;
  hit = found;
}

uint stack[kStackSize];

// The nearest hit, or with `any_will_do` the first that is found.
Hit trace(Trees trees, Query query, const bool any_will_do) {
  Hit hit = Hit(kNothing, 0, vec2(0));
  LocalRay local;
  vec3 origin = query.ray.origin + frame.eye, inverse = reciprocal(query.ray.direction);
  uint height = 0, mesh_floor = kNothing;  // the stack's entries below this are the upper level's
  // Each turn takes one step of each kind. An inner loop over nodes alone was five times slower on an H200.
  for (uint link = 0;;) {
    if (link >= kPlacement) {
      const Placement placement = trees.placements.at[leaf_first(link)];
      local = to_local(query.ray, placement);
      origin = local.origin;
      inverse = reciprocal(local.direction);
      mesh_floor = height;
      link = placement.root;
    }
    if (link < kLeaf) {
      vec4 distances = enter_children(trees.nodes, link, origin, inverse, query.near, query.far);
      uvec4 links = trees.nodes.at[link].links;
      if (!any_will_do) sort_children(distances, links);
      link = kLeaf;
      for (int child = 3; child >= 0; --child) {
        if (distances[child] >= kFar) continue;
        if (link != kLeaf) stack[height++] = link;
        link = links[child];
      }
      if (link == kLeaf && height != 0 && height != mesh_floor) link = stack[--height];
    }
    if (link < kLeaf || link >= kPlacement) continue;

    for (uint i = 0; i < leaf_count(link); ++i) try_triangle(trees.corners, leaf_first(link) + i, local, query, hit);
    if (height == 0 || (any_will_do && hit.instance != kNothing)) return hit;
    if (height == mesh_floor) {
      origin = query.ray.origin + frame.eye;
      inverse = reciprocal(query.ray.direction);
      mesh_floor = kNothing;
    }
    link = stack[--height];
  }
}

bool is_clear(Trees trees, Ray ray, float far, uint noise) {
  return trace(trees, Query(ray, 0, far, false, noise), true).instance == kNothing;
}

#endif
