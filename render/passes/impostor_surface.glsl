// The surface of an impostor, at a depth that impostor.frag has found.
#include "render/passes/impostor.glsl"
#include "render/passes/surface.glsl"

// Normals that disagree have a short mean, which would be lit too brightly. This is one of the unit vectors that have
// that mean. A mean that is short only by rounding is taken as it is.
vec3 sample_normal(vec3 mean, ivec2 pixel) {
  const float turn = 2 * kPi * gradient_noise(pixel * ivec2(3, -2), frame.averaged ? 3 * frame.noise_index : 0);
  const mat3 axes = view_axes(unit_or(mean, vec3(0, 0, 1)));
  return mean + axes * vec3(cos(turn), sin(turn), 0) * sqrt(max(0.96 - dot(mean, mean), 0));
}

// `displacement` leads to where the point was in the frame before.
Surface impostor_surface(uint instance, ivec2 pixel, float depth, out vec3 displacement) {
  const Impostor impostor = load_impostor(instance);
  const vec3 position = position_at(pixel, depth), to_viewer = -normalize(pixel_ray(pixel).direction);
  const vec3 point = towards(impostor, vec4(position, 1));
  const bool parallel = frame.ray_direction[0] == vec3(0);
  const Views views = nearest_views(impostor, towards(impostor, parallel ? vec4(to_viewer, 0) : vec4(0, 0, 0, 1)));
  const float level =
      impostor_level(impostor, length(impostor.own_from_world * (position_at(pixel + ivec2(1, 0), depth) - position)));
  vec4 base = vec4(0), finish = vec4(0);
  vec3 normal = vec3(0), glow = vec3(0);
  [[dont_unroll]] for (int view = 0; view < 3; ++view) {
    const Sight sight = sight_of(impostor, views, view, point);
    base += read_sight(impostor, kBaseColorMap, sight, level);
    normal += read_sight(impostor, kNormalMap, sight, level).xyz;
    finish += read_sight(impostor, kMetallicRoughnessMap, sight, level);
    if (impostor_map(impostor, kEmissiveMap) >= 0) glow += read_sight(impostor, kEmissiveMap, sight, level).rgb;
  }
  const float coverage = max(base.a, 1e-4);
  finish = clamp(finish / coverage, 0, 1);

  Surface surface;
  surface.position = position;
  surface.normal = unit_or(sample_normal(normal / coverage, pixel) * impostor.own_from_world, to_viewer);
  const vec3 face = unit_or(normal * impostor.own_from_world, to_viewer);
  surface.face_normal = normalize(face + to_viewer * max(0.1 - dot(face, to_viewer), 0));
  surface.curvature = 0;
  surface.finish = Finish(min(base.rgb / coverage, 1), finish.b, finish.g, finish.a);
  surface.alpha = 1;
  surface.occlusion = finish.r;
  surface.unlit = (frame.materials.at[impostor.material].flags & kUnlit) != 0;
  surface.emission =
      surface.unlit ? surface.finish.base_color : frame.materials.at[impostor.material].emissive * glow / coverage;

  const vec3 in_model = impostor.center + point * impostor.radius;
  displacement = relative_position(frame.instances.at[instance].previous_world_from_model, in_model) -
                 relative_position(frame.instances.at[instance].world_from_model, in_model);
  return surface;
}
