// Throws each of the sensor's measurements onto the colour camera's pixels. The nearest wins.
#version 460
#extension GL_GOOGLE_include_directive : require
#include "pinhole.glsl"

layout(local_size_x = 8, local_size_y = 8) in;

layout(push_constant, scalar) uniform Arguments {
  DepthBits frame, result;
  Intrinsics sensor, camera;
  mat4x3 camera_from_sensor;
};

void main() {
  const ivec2 texel = ivec2(gl_GlobalInvocationID.xy);
  if (!inside(sensor, texel)) return;
  const float measured = uintBitsToFloat(frame.at[texel.y * sensor.size.x + texel.x]);
  const vec3 point = camera_from_sensor * vec4(point_at(sensor, vec2(texel) + 0.5, measured), 1);
  if (measured == 0 || point.z > -1e-6) return;
  // Slightly more than the measurement's own footprint, so that a slanted surface has no cracks.
  const vec2 center = pixel_of(camera, point), reach = clamp(0.6 * camera.focal / sensor.focal * measured / -point.z, 0.5, 8);
  const ivec2 low = ivec2(clamp(ceil(center - reach - 0.5), vec2(0), camera.size));
  const ivec2 high = ivec2(clamp(floor(center + reach - 0.5), vec2(-1), camera.size - 1));
  for (int y = low.y; y <= high.y; ++y) {
    for (int x = low.x; x <= high.x; ++x) atomicMin(result.at[y * camera.size.x + x], floatBitsToUint(-point.z));
  }
}
