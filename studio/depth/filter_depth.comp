// Fills the holes of registered depth, and averages it with the frames before.
#version 460
#extension GL_GOOGLE_include_directive : require
#include "pinhole.glsl"
#include "filtered.glsl"

layout(local_size_x = 8, local_size_y = 8) in;
layout(binding = 0) uniform sampler2D photo;

layout(push_constant, scalar) uniform Arguments {
  DepthBits measured;
  FilteredDepth history, result;
  Intrinsics camera;
  mat4x3 previous_from_camera;
};

const float kFillReach = 0.06;  // of the image's width
const float kRememberedFrames = 4, kNewShare = 0.25;

float measured_at(ivec2 texel) {
  const uint bits = inside(camera, texel) ? measured.at[texel.y * camera.size.x + texel.x] : kUnmeasured;
  return bits == kUnmeasured ? 0 : uintBitsToFloat(bits);
}

vec3 color_at(ivec2 texel) { return textureLod(photo, (vec2(texel) + 0.5) / camera.size, 0).rgb; }

// Takes one neighbour's depth whole, since a mean would float between two surfaces: the nearest in colour and place,
// and of equals the farther, as most holes are the shadow that an edge throws behind it.
float fill(ivec2 texel) {
  const vec3 color = color_at(texel);
  const float reach = max(kFillReach * camera.size.x, 4);
  float best = 1e9, depth = 0;
  [[dont_unroll]] for (int way = 0; way < 9; ++way) {
    const ivec2 step = ivec2(way % 3, way / 3) - 1;
    for (int away = 1; away <= reach && way != 4; away += 1 + away / 4) {
      const float found = measured_at(texel + away * step);
      if (found == 0) continue;
      const float cost = color_distance(color, color_at(texel + away * step)) + 0.15 * away / reach - 0.05 * log(found);
      if (cost < best) depth = found;
      best = min(best, cost);
      break;
    }
  }
  return depth;
}

// What the last frame had where this depth lies, as a depth from this camera.
vec2 remembered(ivec2 texel, float depth) {
  const vec3 before = previous_from_camera * vec4(point_at(camera, vec2(texel) + 0.5, depth), 1);
  const ivec2 place = ivec2(floor(pixel_of(camera, before)));
  if (uvec2(history) == uvec2(0) || before.z >= 0 || !inside(camera, place)) return vec2(0);
  const vec2 old = history.at[place.y * camera.size.x + place.x];
  return old.x > 0 ? vec2(old.x + depth + before.z, old.y) : vec2(0);
}

void main() {
  const ivec2 texel = ivec2(gl_GlobalInvocationID.xy);
  if (!inside(camera, texel)) return;
  const float seen = measured_at(texel), depth = seen > 0 ? seen : fill(texel);
  const vec2 old = remembered(texel, depth > 0 ? depth : 2);
  vec2 now = vec2(depth, seen > 0 ? 0 : kRememberedFrames);
  if (seen == 0 && old.x > 0 && old.y < kRememberedFrames) {
    now = vec2(old.x, old.y + 1);
  } else if (abs(old.x - depth) < 3 * kDepthNoise * depth) {
    now.x = mix(old.x, depth, kNewShare);
  }
  result.at[texel.y * camera.size.x + texel.x] = now;
}
