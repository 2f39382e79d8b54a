#version 460
// Where a smooth surface mirrors something that is on the screen, shows that in place of the sky.
#extension GL_GOOGLE_include_directive : require
#include "render/passes/ambient.glsl"
#include "render/passes/gbuffer.glsl"

layout(local_size_x = 8, local_size_y = 8) in;

layout(binding = 0) uniform sampler2D lit_image;
layout(binding = 1, rgba16f) uniform writeonly image2D radiance_image;

const int kSteps = 64, kRefinements = 6;

// A ray whose parameter moves evenly over the screen. Both ends are (pixels, depth / w, 1 / w).
struct Line {
  vec4 from, to;
};

vec4 line_end(vec3 position) {
  const float w = (frame.clip_from_relative * vec4(position, 1)).w;
  return vec4(project(position), vec2(dot(position, frame.forward), 1) / w);
}

// It stops at the near plane, and at the edge of the screen.
Line screen_line(vec3 origin, vec3 direction, float length) {
  const float approach = -dot(direction, frame.forward);
  if (approach > 0) length = min(length, 0.99 * (dot(origin, frame.forward) - frame.near_plane) / approach);
  const vec4 from = line_end(origin), to = line_end(origin + direction * length);
  const vec2 move = to.xy - from.xy;
  const vec2 room = abs(mix(vec2(0), vec2(frame.size), greaterThan(move, vec2(0))) - from.xy) / max(abs(move), 1e-6);
  return Line(from, mix(from, to, min(min(room.x, room.y), 1)));
}

// How far the ray is behind what the screen shows there.
float behind(Line line, float t) {
  const vec4 point = mix(line.from, line.to, t);
  const float depth = textureLod(depth_image, point.xy / vec2(frame.size), 0).r;
  return depth > 0 ? point.z / point.w - depth : -1e30;
}

// The light that the ray meets, and how far it is to be trusted.
vec4 trace(Line line, vec3 direction, float thickness, float phase) {
  const int steps = int(min(distance(line.from.xy, line.to.xy), kSteps));
  float before = 0;
  bool in_front = true;
  [[dont_unroll]] for (int i = 0; i < steps; ++i) {
    float low = before, high = (i + phase) / steps;
    const bool was_in_front = in_front;
    in_front = behind(line, high) <= 0;
    before = high;
    if (in_front || !was_in_front) continue;
    [[dont_unroll]] for (int j = 0; j < kRefinements; ++j) {
      const float middle = (low + high) / 2;
      if (behind(line, middle) > 0) high = middle; else low = middle;
    }
    const vec2 uv = mix(line.from.xy, line.to.xy, high) / vec2(frame.size);
    if (behind(line, high) > thickness || dot(textureLod(face_image, uv, 0).xyz, direction) >= 0) continue;
    const vec2 margin = min(uv, 1 - uv);
    return vec4(textureLod(lit_image, uv, 0).rgb, smoothstep(0, 0.05, min(margin.x, margin.y)));
  }
  return vec4(0);
}

vec3 correction(ivec2 pixel, Texel texel) {
  const float smoothness = 1 - smoothstep(0.2, 0.5, texel.finish.roughness);
  if (!texel.lit || smoothness == 0) return vec3(0);
  const vec3 v = -normalize(pixel_ray(pixel).direction);
  const Lobes lobes = lobes_of(texel.finish, dot(texel.normal, v));
  vec3 direction = reflect(-v, texel.normal);
  float phase = 1;
  if (frame.averaged) {  // a point of the lobe, which the average turns into a blur
    phase = 1 - gradient_noise(pixel, frame.noise_index);
    const float z = 2 * gradient_noise(pixel.yx, 3 * frame.noise_index) - 1, angle = 2 * kPi * phase;
    direction = normalize(direction + 2 * lobes.alpha * vec3(sqrt(1 - z * z) * vec2(cos(angle), sin(angle)), z));
  }
  if (dot(direction, texel.face_normal) <= 0) return vec3(0);
  const float pixel_width = distance(position_at(pixel + ivec2(0, 1), texel.depth), texel.position);
  const Line line = screen_line(texel.position + texel.face_normal * pixel_width, direction,
                                8 * pixel_width * frame.size.y);
  const vec4 hit = trace(line, direction, pixel_width * max(4, frame.size.y / 40.0), phase);
  return hit.a * smoothness * lobes.specular * (hit.rgb - reflected_sky(lobes, texel.normal, v, texel.occlusion));
}

void main() {
  const ivec2 pixel = ivec2(gl_GlobalInvocationID.xy);
  if (any(greaterThanEqual(pixel, frame.size))) return;
  const vec4 lit = texelFetch(lit_image, pixel, 0);
  imageStore(radiance_image, pixel, vec4(storable(lit.rgb + correction(pixel, read_gbuffer(pixel))), lit.a));
}
