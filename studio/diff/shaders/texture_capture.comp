// In the reference renderer's frame: averages a view's rays into pixels, and keeps a few of the stand-in's as samples.
#version 460
#extension GL_GOOGLE_include_directive : require
#include "render/passes/shadows.glsl"
#include "render/passes/surface.glsl"
#include "texture_samples.glsl"

layout(local_size_x = 8, local_size_y = 8) in;

layout(binding = 2) uniform usampler2D visibility_image;
layout(binding = 3) uniform sampler2D radiance_image;
layout(binding = 4) uniform sampler2D normal_image;
layout(binding = 5) uniform sampler2D material_image;

layout(buffer_reference, scalar, buffer_reference_align = 4) buffer Counter { uint value; };

layout(push_constant, scalar) uniform Arguments {
  CapturedPixels pixels;
  CapturedSamples samples;
  Counter sample_count;
  uint rays_across;
  uint most_samples;  // 0 for the original, which comes first
};

bool shows_textures(ivec2 ray) {
  const uint seen = texelFetch(visibility_image, ray, 0).x;
  return seen != 0 && (frame.materials.at[frame.instances.at[seen - 1].material].flags & (kBlend | kUnlit)) == 0;
}

CapturedSample take_sample(ivec2 ray, float weight) {
  const uvec2 seen = texelFetch(visibility_image, ray, 0).xy;
  const Triangle triangle = load_triangle(seen.x - 1, seen.y);
  const Place place = place_in_pixel(triangle, ray);
  const mat3x2 uvs = mat3x2(CORNERS(mat3x4, triangle, uv_sets));
  const vec3 normal = texelFetch(normal_image, ray, 0).xyz;
  const vec3 face = unit_or(cross(triangle.corners[1] - triangle.corners[0], triangle.corners[2] - triangle.corners[0]),
                            normal) * frame.instances.at[triangle.instance].handedness;
  // The back of a surface has the whole frame of the front, negated.
  const float side = dot(face, pixel_ray(ray).direction) > 0 ? -1 : 1;
  const mat2x3 axes = tangent_frame(triangle, place, uvs, normal * side) * side;
  const float sunlit = light_visibility(frame.lights.at[0], triangle.corners * place.weights, face * side, ray);
  return CapturedSample(uvs * place.weights, pack_halves(vec4(normal, sunlit)),
                        pack_halves(vec4(axes[0], sign(dot(cross(normal, axes[0]), axes[1])))),
                        packUnorm4x8(texelFetch(material_image, ray, 0)), weight);
}

ivec2 ray_of(ivec2 pixel, uint number) {
  return pixel * int(rays_across) + ivec2(number % rays_across, number / rays_across);
}

// Takes `count` of the rays whose bits are set, evenly.
void keep_samples(ivec2 pixel, uint rays, uint first, uint count) {
  const uint total = bitCount(rays);
  const float weight = float(total) / (count * rays_across * rays_across);
  const float offset = gradient_noise(pixel, frame.noise_index);
  uint passed = 0;
  [[dont_unroll]] for (uint i = 0; i < count; ++i) {
    for (; passed < min(uint((i + offset) * total / count), total - 1); ++passed) rays &= rays - 1;
    samples.at[first + i] = take_sample(ray_of(pixel, findLSB(rays)), weight);
  }
}

void main() {
  const ivec2 pixel = ivec2(gl_GlobalInvocationID.xy);
  const int side = frame.size.x / int(rays_across);
  if (max(pixel.x, pixel.y) >= side) return;
  vec3 mean = vec3(0);
  uint rays = 0;
  [[dont_unroll]] for (uint i = 0; i < rays_across * rays_across; ++i) {
    mean += texelFetch(radiance_image, ray_of(pixel, i), 0).rgb / (rays_across * rays_across);
    if (most_samples > 0 && shows_textures(ray_of(pixel, i))) rays |= 1u << i;
  }
  const uint index = pixel.y * side + pixel.x;
  if (most_samples == 0) {
    pixels.at[index] = CapturedPixel(pack_radiances(mean, vec3(0)), 0);
    return;
  }
  pixels.at[index].radiances = pack_radiances(unpack_radiances(pixels.at[index].radiances)[0], mean);
  if (rays == 0) return;
  const uint count = min(bitCount(rays), most_samples), first = atomicAdd(sample_count.value, count);
  keep_samples(pixel, rays, first, count);
  atomicOr(pixels.at[index].samples, first << kCountBits | count);
  const ivec2 low = max(pixel - kBlurReach, 0), high = min(pixel + kBlurReach, side - 1);
  for (int y = low.y; y <= high.y; ++y) {
    for (int x = low.x; x <= high.x; ++x) atomicOr(pixels.at[y * side + x].samples, kNearSamples);
  }
}
