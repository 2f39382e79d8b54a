// Finds the position, normals and material at a point of a triangle.
#ifndef SURFACE_GLSL
#define SURFACE_GLSL
#include "render/passes/brdf.glsl"
#include "render/texture/neural.glsl"

layout(constant_id = 3) const bool kNeural = false;  // some material has Map::neural

struct Triangle {
  uint instance;
  uvec3 vertices;  // in the instance's own array
  mat3 corners;    // their positions
};

// The weights of a triangle's corners, and how they change to the next pixel across and down.
struct Place {
  vec3 weights, dx, dy;
};

struct Surface {
  vec3 position;
  vec3 normal, face_normal;  // on the viewer's side
  float curvature;           // the squared change of the vertices' normal over a pixel
  Finish finish;
  float alpha, occlusion;
  vec3 emission;
  bool unlit;  // then it shows `emission` alone
};

Triangle load_triangle(uint instance, uint triangle) {
  const uint first = frame.instances.at[instance].first_index + 3 * triangle;
  const uvec3 index = uvec3(frame.indices.at[first], frame.indices.at[first + 1], frame.indices.at[first + 2]) -
                      frame.instances.at[instance].first_vertex;
  const mat4x3 world_from_model = frame.instances.at[instance].world_from_model;
  Vertices vertices = frame.instances.at[instance].vertices;
  return Triangle(instance, index,
                  mat3(relative_position(world_from_model, vertices.at[index.x].position),
                       relative_position(world_from_model, vertices.at[index.y].position),
                       relative_position(world_from_model, vertices.at[index.z].position)));
}

// Where the ray meets the triangle's plane.
vec3 plane_weights(mat3 corners, Ray ray) {
  const vec3 u = corners[1] - corners[0], v = corners[2] - corners[0], from = ray.origin - corners[0];
  const vec3 across = cross(ray.direction, v);
  const vec2 weights = vec2(dot(from, across), dot(ray.direction, cross(from, u))) / dot(u, across);
  return all(lessThan(abs(weights), vec2(1e9))) ? vec3(1 - weights.x - weights.y, weights) : vec3(1.0 / 3);
}

// For a triangle that covers the pixel's sample. The rasteriser snaps corners, so the ray may pass just outside.
Place place_in_pixel(Triangle triangle, ivec2 pixel) {
  const vec3 weights = plane_weights(triangle.corners, pixel_ray(pixel));
  const vec3 inside = max(weights, 0);
  const float footprint = frame.averaged ? 0.5 : 1;  // the average does the rest of the filtering
  return Place(inside / (inside.x + inside.y + inside.z),
               (plane_weights(triangle.corners, pixel_ray(pixel + ivec2(1, 0))) - weights) * footprint,
               (plane_weights(triangle.corners, pixel_ray(pixel + ivec2(0, 1))) - weights) * footprint);
}

// The three corners' values of one attribute, as columns.
#define CORNERS(type, triangle, field)                                                  \
  type(frame.instances.at[triangle.instance].vertices.at[triangle.vertices.x].field, \
       frame.instances.at[triangle.instance].vertices.at[triangle.vertices.y].field, \
       frame.instances.at[triangle.instance].vertices.at[triangle.vertices.z].field)
#define MATERIAL(triangle) frame.materials.at[frame.instances.at[triangle.instance].material]

mat3x2 map_uvs(Map map, mat3x4 sets) {
  const mat3x2 uvs = map.uv_set == 0 ? mat3x2(sets) : mat3x2(sets[0].zw, sets[1].zw, sets[2].zw);
  return map.uv_transform * mat3(uvs[0], 1, uvs[1], 1, uvs[2], 1);
}

// Anisotropic filtering, as a row of taps along the footprint's longer side. It is not left to the sampler, because
// lavapipe's ignores the gradients that it is given, and so blurs the seams of a mesh.
vec4 filter_map(Map map, vec2 uv, vec2 dx, vec2 dy) {
  const vec2 size = vec2(textureSize(textures[nonuniformEXT(map.texture)], 0));
  const Footprint footprint = footprint_of(size, dx, dy, map.most_taps);
  vec4 sum = vec4(0);
  [[dont_unroll]] for (int i = 0; i < int(footprint.taps); ++i) {
    sum += textureLod(textures[nonuniformEXT(map.texture)], uv + tap_offset(footprint, i), footprint.level);
  }
  return sum / footprint.taps;
}

// The coordinates at a place, and their changes to the next pixel across and down.
mat3x2 map_place(Map map, mat3x4 uv_sets, Place place) {
  const mat3x2 uvs = map_uvs(map, uv_sets);
  const mat2 edges = mat2(uvs[1] - uvs[0], uvs[2] - uvs[0]);
  return mat3x2(uvs[0] + edges * place.weights.yz, edges * place.dx.yz, edges * place.dy.yz);
}

// Define READ_TEXTURE(sampler, uv, dx, dy) first to read textures another way.
vec4 read_map(Map map, mat3x4 uv_sets, Place place) {
  if (map.texture < 0) return vec4(1);
  const mat3x2 at = map_place(map, uv_sets, place);
#ifdef READ_TEXTURE
  return READ_TEXTURE(textures[nonuniformEXT(map.texture)], at[0], at[1], at[2]);
#else
  return filter_map(map, at[0], at[1], at[2]);
#endif
}

// Factors on what read_map gives, for the maps in slots `first` to `last`: 1 unless they are decoded per sample. Maps
// that are placed and sampled alike share their runs of the network.
NeuralMaps read_neural_maps(Triangle triangle, Place place, int first, int last) {
  NeuralMaps maps = NeuralMaps(vec4(1), vec4(1), vec4(1)), decoded = maps;
  if (!kNeural) return maps;
  mat3x2 decoded_at = mat3x2(0);
  uint decoded_as = 0;
  [[dont_unroll]] for (int slot = first; slot <= last; ++slot) {
    const Map map = MATERIAL(triangle).maps[slot];
    if (map.neural == 0) continue;
    const mat3x2 at = map_place(map, CORNERS(mat3x4, triangle, uv_sets), place);
    if (map.neural != decoded_as || at != decoded_at) {
      decoded = filter_neural(MATERIAL(triangle).neural, map, at[0], at[1], at[2]);
    }
    decoded_at = at;
    decoded_as = map.neural;
    copy_neural_map(slot, decoded, maps);
  }
  return maps;
}

// Without a neural texture's colour, but with its alpha.
vec4 base_color_at(Triangle triangle, Place place) {
  return MATERIAL(triangle).base_color * (CORNERS(mat3x4, triangle, color) * place.weights) *
         read_map(MATERIAL(triangle).maps[kBaseColorMap], CORNERS(mat3x4, triangle, uv_sets), place);
}

// The directions in which the normal map's X and Y point. With no tangents they run with u, and against v.
mat2x3 tangent_frame(Triangle triangle, Place place, mat3x2 uvs, vec3 n) {
  const vec4 given = CORNERS(mat3x4, triangle, tangent) * place.weights;
  const mat3 world_from_model = mat3(frame.instances.at[triangle.instance].world_from_model);
  const vec3 edge1 = triangle.corners[1] - triangle.corners[0], edge2 = triangle.corners[2] - triangle.corners[0];
  const vec2 uv1 = uvs[1] - uvs[0], uv2 = uvs[2] - uvs[0];
  const float orientation = sign(uv1.x * uv2.y - uv1.y * uv2.x);
  const vec3 along_u = given.w != 0 ? world_from_model * given.xyz : (edge1 * uv2.y - edge2 * uv1.y) * orientation;
  const vec3 along_v = (edge2 * uv1.x - edge1 * uv2.x) * orientation;
  const vec3 tangent = unit_or(along_u - n * dot(n, along_u), vec3(0));
  const vec3 bitangent = cross(n, tangent);
  const float side =
      given.w != 0 ? given.w * frame.instances.at[triangle.instance].handedness : -dot(bitangent, along_v);
  return mat2x3(tangent, bitangent * sign(side));
}

void find_normals(inout Surface surface, Triangle triangle, Place place, mat3x4 uv_sets, vec3 neural,
                  vec3 to_viewer) {
  const vec3 edge1 = unit_or(triangle.corners[1] - triangle.corners[0], vec3(0));
  const vec3 edge2 = unit_or(triangle.corners[2] - triangle.corners[0], vec3(0));
  const vec3 face = unit_or(cross(edge1, edge2) * frame.instances.at[triangle.instance].handedness, to_viewer);
  const mat3 normals =
      normal_matrix(mat3(frame.instances.at[triangle.instance].world_from_model)) * CORNERS(mat3, triangle, normal);
  vec3 n = unit_or(normals * place.weights, face);
  const vec3 dx = unit_or(normals * (place.weights + place.dx), face) - n;
  const vec3 dy = unit_or(normals * (place.weights + place.dy), face) - n;
  const Map map = MATERIAL(triangle).maps[kNormalMap];
  if (map.texture >= 0 || map.neural != 0) {
    vec3 mapped = read_map(map, uv_sets, place).xyz * neural * 2 - 1;
    if ((MATERIAL(triangle).flags & kNormalsLackZ) != 0) mapped.z = sqrt(saturate(1 - dot(mapped.xy, mapped.xy)));
    const mat2x3 axes = tangent_frame(triangle, place, map_uvs(map, uv_sets), n);
    n = unit_or(axes * mapped.xy * MATERIAL(triangle).normal_scale + n * mapped.z, n);
  }
  const float side = dot(face, to_viewer) < 0 ? -1 : 1;
  surface.normal = n * side;
  surface.face_normal = face * side;
  surface.curvature = dot(dx, dx) + dot(dy, dy);
}

Surface surface_at(Triangle triangle, Place place, vec3 to_viewer) {
  const mat3x4 uv_sets = CORNERS(mat3x4, triangle, uv_sets);
  const NeuralMaps neural = read_neural_maps(triangle, place, kBaseColorMap, kOcclusionMap);
  const vec4 base = clamp(base_color_at(triangle, place) * vec4(neural[0].rgb, 1), 0, 1);
  const vec4 factors =
      read_map(MATERIAL(triangle).maps[kMetallicRoughnessMap], uv_sets, place) * vec4(1, neural[1].a, neural[2].a, 1);
  const float occlusion = read_map(MATERIAL(triangle).maps[kOcclusionMap], uv_sets, place).r * neural[0].a;
  const vec3 glow = read_map(MATERIAL(triangle).maps[kEmissiveMap], uv_sets, place).rgb * neural[2].rgb;

  Surface surface;
  surface.position = triangle.corners * place.weights;
  find_normals(surface, triangle, place, uv_sets, neural[1].xyz, to_viewer);
  surface.finish = Finish(base.rgb, saturate(MATERIAL(triangle).metallic * factors.b),
                          saturate(MATERIAL(triangle).roughness * factors.g), saturate(MATERIAL(triangle).specular));
  surface.alpha = base.a;
  surface.occlusion = mix(1, occlusion, MATERIAL(triangle).occlusion_strength);
  surface.unlit = (MATERIAL(triangle).flags & kUnlit) != 0;
  surface.emission = surface.unlit ? base.rgb : MATERIAL(triangle).emissive * glow;
  return surface;
}

// Widens a highlight that is smaller than a pixel, which would sparkle (Tokuyoshi and Kaplanyan, 2019).
float filtered_roughness(Surface surface) {
  return sqrt(sqrt(saturate(square(square(surface.finish.roughness)) + min(0.25 * surface.curvature, 0.18))));
}

#endif
