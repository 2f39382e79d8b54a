// From a pixel and its triangle to a Surface, and from the Surface's gradient back to the camera.

const uint kMirror = 1, kClamp = 2;

uint wrapped(int texel, uint size, uint wrap) {
  if (wrap == kClamp) return clamp(texel, 0, int(size) - 1);
  const uint period = wrap == kMirror ? 2 * size : size;
  const uint folded = texel < 0 ? period - 1 - uint(-1 - texel) % period : uint(texel) % period;
  return folded < size ? folded : period - 1 - folded;
}

vec3 fetch(Material material, uint first, uvec2 size, ivec2 texel) {
  const uvec2 halves = problem.mesh.texels.at[first + wrapped(texel.y, size.y, material.wrap_v) * size.x +
                                              wrapped(texel.x, size.x, material.wrap_u)];
  return vec3(unpackHalf2x16(halves.x), unpackHalf2x16(halves.y).x);
}

// Bilinear, from a level that is a little sharper than `uv_area`, a pixel's area in texture space: a blurrier one
// would bleed between the parts of an atlas.
vec3 sample_texture(Material material, vec2 uv, float uv_area, out mat2x3 slope) {
  slope = mat2x3(0);
  if (material.levels == 0) return vec3(1);
  uvec2 size = uvec2(material.width, material.height);
  uint first = material.first_texel;
  for (uint level = 1; level < material.levels && uv_area * size.x * size.y > 6; ++level) {
    first += size.x * size.y;
    size = max(size / 2, 1);
  }
  const vec2 position = uv * size - 0.5, f = fract(position);
  const ivec2 corner = ivec2(floor(position));
  const vec3 a = fetch(material, first, size, corner), b = fetch(material, first, size, corner + ivec2(1, 0));
  const vec3 c = fetch(material, first, size, corner + ivec2(0, 1)), d = fetch(material, first, size, corner + 1);
  slope = mat2x3(mix(b - a, d - c, f.y) * size.x, mix(c - a, d - b, f.x) * size.y);
  return mix(mix(a, b, f.x), mix(c, d, f.x), f.y);
}

struct Hit {
  uvec4 triangle;
  uvec3 sides;  // of each corner, the index of the side that is seen
  float facing;  // -1 on the back
  vec3 weights;
  vec3 ray, direction;  // in the camera's axes with z = 1, and in the mesh's
  float depth;
  vec3 plane;
  mat3 weight_slopes;  // of each weight, for a move within the plane
  Vertex at;           // interpolated
  vec3 texel;
  mat2x3 texel_slope;
  Finish finish;
};

Hit find_hit(Camera camera, ivec2 pixel, uint triangle) {
  Hit hit;
  hit.triangle = problem.mesh.triangles.at[triangle];
  const Vertex a = problem.mesh.vertices.at[hit.triangle.x], b = problem.mesh.vertices.at[hit.triangle.y],
               c = problem.mesh.vertices.at[hit.triangle.z];
  hit.ray = vec3((vec2(pixel) + 0.5 - camera.principal) / camera.focal, 1);
  hit.direction = hit.ray * camera.rotation;
  const vec3 ab = b.position - a.position, ac = c.position - a.position;
  const vec3 from_eye = a.position + camera.center * camera.rotation;
  const float area = length(cross(ab, ac));
  hit.plane = cross(ab, ac) / area;
  const float approach = dot(hit.plane, hit.direction);
  hit.facing = approach < 0 ? 1 : -1;
  hit.sides = hit.triangle.xyz * 2 + (approach < 0 ? 0 : 1);
  hit.depth = dot(hit.plane, from_eye) / (-hit.facing * max(abs(approach), 1e-6));
  hit.weight_slopes[1] = cross(ac, hit.plane) / area;
  hit.weight_slopes[2] = cross(hit.plane, ab) / area;
  hit.weight_slopes[0] = -hit.weight_slopes[1] - hit.weight_slopes[2];
  // The clamp matters only where rounding throws the ray off a triangle that is seen edge on.
  vec3 w = max(vec3(1, 0, 0) + (hit.depth * hit.direction - from_eye) * hit.weight_slopes, 0);
  hit.weights = w /= sum(w);

  hit.at.normal = mat3(a.normal, b.normal, c.normal) * w + 1e-6 * hit.plane;
  hit.at.uv = mat3x2(a.uv, b.uv, c.uv) * w;
  hit.at.color = mat3(a.color, b.color, c.color) * w;
  hit.at.roughness = dot(vec3(a.roughness, b.roughness, c.roughness), w);
  hit.at.metalness = dot(vec3(a.metalness, b.metalness, c.metalness), w);
  const Material material = problem.mesh.materials.at[hit.triangle.w];
  const float uv_area = abs(determinant(mat2(b.uv - a.uv, c.uv - a.uv))) / area * camera.footprint * camera.footprint;
  hit.texel = sample_texture(material, hit.at.uv, uv_area, hit.texel_slope);
  hit.finish = Finish(material.specular, problem.bounce);
  return hit;
}

Surface load_surface(Hit hit) {
  const uint first = first_of_material(hit.triangle.w);
  Surface s;
  s.normal = hit.facing * normalize(hit.at.normal);
  s.to_eye = -normalize(hit.direction);
  s.albedo = parameter3(first + kAlbedo) * hit.at.color * hit.texel;
  s.roughness = parameter(first + kRoughness) * hit.at.roughness;
  s.metalness = parameter(first + kMetalness) * hit.at.metalness;
  s.sunlit = 0;
  [[unroll]] for (int k = 0; k < 9; ++k) s.blocked[k] = 0;
  [[unroll]] for (int corner = 0; corner < 3; ++corner) {
    s.sunlit += hit.weights[corner] * problem.sunlit.at[hit.sides[corner]].share;
    [[unroll]] for (int k = 0; k < 9; ++k) {
      s.blocked[k] += hit.weights[corner] * problem.mesh.blocked.at[hit.sides[corner] * 9 + k];
    }
  }
  return s;
}

// The gradient for the interpolation weights, from that for the surface.
vec3 weights_backward(Hit hit, Surface g) {
  const uint first = first_of_material(hit.triangle.w);
  const vec3 g_tinted = g.albedo * parameter3(first + kAlbedo);
  const vec3 g_normal = hit.facing * normalize_backward(hit.at.normal, g.normal);
  const vec2 g_uv = (g_tinted * hit.at.color) * hit.texel_slope;
  vec3 g_weights;
  [[unroll]] for (int corner = 0; corner < 3; ++corner) {
    const Vertex v = problem.mesh.vertices.at[hit.triangle[corner]];
    float total = dot(g_normal, v.normal) + dot(g_uv, v.uv - hit.at.uv) + dot(g_tinted * hit.texel, v.color) +
                  g.roughness * parameter(first + kRoughness) * v.roughness +
                  g.metalness * parameter(first + kMetalness) * v.metalness +
                  g.sunlit * problem.sunlit.at[hit.sides[corner]].share;
    [[unroll]] for (int k = 0; k < 9; ++k) total += g.blocked[k] * problem.mesh.blocked.at[hit.sides[corner] * 9 + k];
    g_weights[corner] = total;
  }
  return g_weights;
}

// As the camera moves, the hit slides over its triangle, and the direction to the eye turns.
CameraGradient camera_backward(Camera camera, Hit hit, Surface g) {
  const vec3 g_hit = hit.weight_slopes * weights_backward(hit, g);
  // The slide grows without bound as the triangle turns edge on.
  const float approach = -hit.facing * max(abs(dot(hit.plane, hit.direction)), 0.05);
  const vec3 g_point = camera.rotation * (g_hit - hit.plane * dot(g_hit, hit.direction) / approach);
  const vec3 g_direction = camera.rotation * normalize_backward(hit.direction, -g.to_eye);
  return CameraGradient(cross(g_point, hit.depth * hit.ray - camera.center) + cross(g_direction, hit.ray), -g_point,
                        -dot(hit.ray.xy, (hit.depth * g_point + g_direction).xy));
}

// How much of each channel the loss takes from the render. A clipped sample says only that the light was at least so
// bright: it counts for less, and for nothing once the render is brighter.
vec3 render_share(Target target, vec3 color) {
  return target.weight * mix(vec3(1), 0.25 * vec3(lessThan(color, target.color)), target.clipped);
}
