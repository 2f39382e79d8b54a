#version 460
// Turns each pixel's triangle into its material, normals, depth and motion.
#extension GL_GOOGLE_include_directive : require
#include "render/passes/impostor_surface.glsl"

layout(constant_id = 0) const bool kImpostors = false;

layout(local_size_x = 8, local_size_y = 8) in;

layout(binding = 0) uniform usampler2D visibility_image;
layout(binding = 1, rgba16f) uniform writeonly image2D albedo_image;
layout(binding = 2, rgba16f) uniform writeonly image2D normal_image;
layout(binding = 3, rgba16f) uniform writeonly image2D emission_image;
layout(binding = 4, rgba16f) uniform writeonly image2D material_image;
layout(binding = 5, rgba16f) uniform writeonly image2D face_image;
layout(binding = 6, r32f) uniform writeonly image2D depth_image;
layout(binding = 7, rg32f) uniform writeonly image2D motion_image;

// `now` and `before` are points, or directions if w is 0. What was behind the camera has no previous place.
vec2 motion(vec4 now, vec4 before) {
  const vec4 clip = frame.clip_from_relative * now, previous = frame.previous_clip_from_relative * before;
  if ((now == before && !frame.camera_moved) || previous.w <= 0 || clip.w <= 0) return vec2(0);
  return (previous.xy / previous.w - clip.xy / clip.w) * vec2(frame.size) / 2;
}

// Exactly zero for a triangle that stands still.
vec3 displacement(Triangle triangle, vec3 weights) {
  const mat4x3 world_from_model = frame.instances.at[triangle.instance].previous_world_from_model;
  Vertices vertices = frame.instances.at[triangle.instance].previous_vertices;
  const mat3 before = mat3(relative_position(world_from_model, vertices.at[triangle.vertices.x].position),
                           relative_position(world_from_model, vertices.at[triangle.vertices.y].position),
                           relative_position(world_from_model, vertices.at[triangle.vertices.z].position));
  return (before - triangle.corners) * weights;
}

void main() {
  const ivec2 pixel = ivec2(gl_GlobalInvocationID.xy);
  if (any(greaterThanEqual(pixel, frame.size))) return;
  const uvec2 seen = texelFetch(visibility_image, pixel, 0).xy;
  const vec3 direction = pixel_ray(pixel).direction;

  Surface surface = Surface(vec3(0), vec3(0), vec3(0), 0, Finish(vec3(0), 0, 0, 0), 0, 0, vec3(0), false);
  vec4 now = vec4(direction, 0), before = now;
  if (kImpostors && seen.x != 0 && is_impostor(seen.x - 1)) {
    vec3 moved;
    surface = impostor_surface(seen.x - 1, pixel, uintBitsToFloat(seen.y), moved);
    now = vec4(surface.position, 1);
    before = vec4(surface.position + moved, 1);
  } else if (seen.x != 0) {
    const Triangle triangle = load_triangle(seen.x - 1, seen.y);
    const Place place = place_in_pixel(triangle, pixel);
    surface = surface_at(triangle, place, -normalize(direction));
    now = vec4(surface.position, 1);
    before = vec4(surface.position + displacement(triangle, place.weights), 1);
  }
  const Finish finish = surface.finish;
  imageStore(albedo_image, pixel, vec4(finish.base_color, 1));
  imageStore(normal_image, pixel, vec4(surface.normal, 1));
  imageStore(emission_image, pixel, vec4(storable(surface.emission), 1));
  imageStore(material_image, pixel, vec4(surface.occlusion, finish.roughness, finish.metallic, finish.specular));
  imageStore(face_image, pixel, vec4(surface.face_normal, surface.unlit ? -1 : filtered_roughness(surface)));
  imageStore(depth_image, pixel, vec4(seen.x != 0 ? max(dot(surface.position, frame.forward), 1e-30) : 0));
  imageStore(motion_image, pixel, vec4(motion(now, before), 0, 1));
}
