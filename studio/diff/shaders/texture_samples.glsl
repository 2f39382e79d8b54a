// What a view of a texture problem keeps of the renderer's two pictures.
#include "blur.glsl"

struct CapturedPixel {
  // A channel each, as two halves: the original's radiance, and that of the stand-in less what its samples give.
  uvec3 radiances;
  uint samples;  // kNearSamples, the index of the first, and how many
};

// The first marks a pixel that the blur of some sample reaches.
const uint kNearSamples = 1u << 31, kCountBits = 4;

// A point of the stand-in.
struct CapturedSample {
  vec2 uv;
  uvec2 normal;   // halves; the fourth is the share of the sun that arrives
  uvec2 tangent;  // halves; the fourth is the handedness
  uint finish;    // bytes: occlusion, roughness, metalness and specular
  float weight;   // in its pixel
};

layout(buffer_reference, scalar, buffer_reference_align = 16) buffer CapturedPixels { CapturedPixel at[]; };
layout(buffer_reference, scalar, buffer_reference_align = 16) buffer CapturedSamples { CapturedSample at[]; };

uvec2 pack_halves(vec4 v) { return uvec2(packHalf2x16(v.xy), packHalf2x16(v.zw)); }
vec4 unpack_halves(uvec2 v) { return vec4(unpackHalf2x16(v.x), unpackHalf2x16(v.y)); }

uvec3 pack_radiances(vec3 target, vec3 rest) {
  return uvec3(pack_halves(vec4(target.r, rest.r, target.g, rest.g)), packHalf2x16(vec2(target.b, rest.b)));
}

// The columns are the target and the rest.
mat2x3 unpack_radiances(uvec3 v) {
  return transpose(mat3x2(unpackHalf2x16(v.r), unpackHalf2x16(v.g), unpackHalf2x16(v.b)));
}
