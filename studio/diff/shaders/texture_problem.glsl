// What the kernels of a texture problem's step share. studio/diff/texture_problem.cpp has the same layouts.
#include "extensions.glsl"
#include "render/passes/neutral.glsl"
#include "shading.glsl"
#include "texture_samples.glsl"

struct View {
  CapturedPixels pixels;
  CapturedSamples samples;
  Light light;
  vec3 to_eye;
};

// Gradients come in the same struct.
struct Texel {
  vec3 root_color;
  vec2 normal, finish;
};
const uint kTexelParameters = 7;

ARRAY(Views, View, 8);
ARRAY(Texels, Texel, 4);
ARRAY(Mat3s, mat3, 4);
ARRAY(Mat2x3s, mat2x3, 4);

layout(push_constant, scalar) uniform Arguments {
  Views views;
  Floats start;
  Texels texels;
  Sums gradients;
  // These two are [view of the batch][y][x].
  Mat3s shown;     // the target and the stand-in tone-mapped, and the stand-in's radiance
  Mat2x3s slopes;  // of the loss, for the blurred stand-in and for the sharp one
  ivec2 size;
  int side;
  uint first_view, batch, view_count;
  bool calibrates;
};

#define VIEW views.at[(first_view + gl_WorkGroupID.z) % view_count]

bool in_view(ivec2 pixel) { return all(lessThan(uvec2(pixel), uvec2(side))); }
uint in_batch(ivec2 pixel) { return (gl_WorkGroupID.z * side + pixel.y) * side + pixel.x; }
uint samples_of(ivec2 pixel) { return VIEW.pixels.at[pixel.y * side + pixel.x].samples; }
uint first_sample(uint samples) { return (samples & ~kNearSamples) >> kCountBits; }
uint sample_count(uint samples) { return samples & ((1u << kCountBits) - 1); }

vec3 displayed(vec3 radiance) { return neutral(max(radiance, 0)); }

// One of the four texels that a bilinear filter reads. Returns its weight.
float corner_of(vec2 uv, int corner, out uint index) {
  const vec2 position = uv * size - 0.5;
  const ivec2 step = ivec2(corner & 1, corner >> 1), texel = clamp(ivec2(floor(position)) + step, ivec2(0), size - 1);
  index = texel.y * size.x + texel.x;
  const vec2 shares = mix(1 - fract(position), fract(position), vec2(step));
  return shares.x * shares.y;
}

struct Shaded {
  Surface surface;
  Light light;
  Finish finish;
  Terms terms;
  mat3 frame;
  vec3 mapped;  // the normal in that frame
};

Shaded shade(CapturedSample point) {
  Shaded s;
  s.surface.albedo = s.mapped = vec3(0);
  vec4 finish = unpackUnorm4x8(point.finish);
  [[unroll]] for (int corner = 0; corner < 4; ++corner) {
    uint index;
    const float weight = corner_of(point.uv, corner, index);
    const Texel texel = texels.at[index];
    s.surface.albedo += weight * texel.root_color * texel.root_color;
    s.mapped.xy += weight * texel.normal;
    finish.yz += weight * texel.finish;
  }
  s.mapped.z = sqrt(1 - dot(s.mapped.xy, s.mapped.xy));
  const vec4 normal = unpack_halves(point.normal), tangent = unpack_halves(point.tangent);
  s.frame = mat3(tangent.xyz, cross(normal.xyz, tangent.xyz) * tangent.w, normal.xyz);
  s.surface.normal = normalize(s.frame * s.mapped);
  s.surface.to_eye = VIEW.to_eye;
  s.surface.roughness = clamp(finish.y, 0.15, 1);  // a narrower highlight would be missed between the samples
  s.surface.metalness = clamp(finish.z, 0, 1);
  s.surface.sunlit = normal.w;
  s.light = VIEW.light;
  [[unroll]] for (int k = 0; k < 9; ++k) {
    s.surface.blocked[k] = 0;
    s.light.ambient[k] *= finish.x;
  }
  s.finish = Finish(finish.w, vec3(0));
  s.terms = shading_terms(s.surface, s.light, s.finish);
  return s;
}
