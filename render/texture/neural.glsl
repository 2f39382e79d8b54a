// Decodes and filters a neural texture at one sample. neural_buffer.cpp packs what it reads.
#ifndef NEURAL_GLSL
#define NEURAL_GLSL
#extension GL_EXT_buffer_reference_uvec2 : require
#include "render/passes/hash.glsl"
#include "render/passes/scene.glsl"
#include "render/texture/footprint.glsl"

layout(buffer_reference, std430) readonly buffer NeuralTexture {
  ivec2 size;
  uint levels, latents_per_cell;
  uint first_cells[8];
  uint latent_offset;
  uvec4 weights[];  // 4x4 halves in each two
};
const uint kHiddenQuads = 8;

// Bits of Map::neural. Those from 5 and from 7 on say how u and v wrap.
const uint kMagnifyLinear = 2, kMinifyLinear = 4, kMipmapped = 8, kMipmapLinear = 16;
const uint kWrapMirror = 1, kWrapClamp = 2;

// Base colour and occlusion; the normal and roughness; emission and metalness.
#define NeuralMaps mat3x4

void copy_neural_map(int slot, NeuralMaps from, inout NeuralMaps to) {
  if (slot == kBaseColorMap) to[0].rgb = from[0].rgb;
  if (slot == kOcclusionMap) to[0].a = from[0].a;
  if (slot == kNormalMap) to[1].rgb = from[1].rgb;
  if (slot == kEmissiveMap) to[2].rgb = from[2].rgb;
  if (slot == kMetallicRoughnessMap) {
    to[1].a = from[1].a;
    to[2].a = from[2].a;
  }
}

vec3 light_from_srgb(vec3 code) {
  return mix(code / 12.92, pow((code + 0.055) / 1.055, vec3(2.4)), greaterThan(code, vec3(0.04045)));
}

// `inputs * tile` gives four outputs.
mat4 weight_tile(NeuralTexture from, uint tile) {
  const uvec4 left = from.weights[2 * tile], right = from.weights[2 * tile + 1];
  return mat4(unpackHalf2x16(left.x), unpackHalf2x16(left.y), unpackHalf2x16(left.z), unpackHalf2x16(left.w),
              unpackHalf2x16(right.x), unpackHalf2x16(right.y), unpackHalf2x16(right.z), unpackHalf2x16(right.w));
}

// One latent of each of a block's four cells.
vec4 read_latents(uvec2 address, uvec4 indices) {
  Uints words = Uints(address);
  const uvec4 word = NeuralTexture(address).latent_offset + indices / 8;
  const uvec4 bits = uvec4(words.at[word.x], words.at[word.y], words.at[word.z], words.at[word.w]);
  return vec4(bits >> indices % 8 * 4 & 15u) / 7.5 - 1;
}

NeuralMaps neural_texel(uvec2 address, uint level, uvec2 texel) {
  NeuralTexture header = NeuralTexture(address);
  const bool odd = level % 2 == 1;
  const uvec2 block = odd ? texel : texel / 2;
  const uint place = odd ? 4 : texel.y % 2 * 2 + texel.x % 2;
  const uint columns = (max(header.size.x >> (level & ~1u), 1) + 1) / 2 + 1;
  const uvec4 cells = header.first_cells[level / 2] + block.y * columns + block.x + uvec4(0, 1, columns, columns + 1);

  const uint latents = header.latents_per_cell;
  const uint hidden_row = latents + 1, output_row = hidden_row + kHiddenQuads;
  const uint outputs = kHiddenQuads * hidden_row + 3 * place * output_row;
  vec4 hidden[kHiddenQuads];
  for (uint j = 0; j < kHiddenQuads; ++j) hidden[j] = vec4(0);
  NeuralMaps maps = NeuralMaps(0);
  [[dont_unroll]] for (uint i = 0; i <= latents; ++i) {
    const vec4 x = i < latents ? read_latents(address, cells * latents + i) : vec4(1, 0, 0, 0);  // for the bias
    const uint column = i < latents ? i : i + kHiddenQuads;
    for (uint j = 0; j < kHiddenQuads; ++j) hidden[j] += x * weight_tile(header, j * hidden_row + i);
    for (uint j = 0; j < 3; ++j) maps[j] += x * weight_tile(header, outputs + j * output_row + column);
  }
  // The units move along, because an array with a varying index would leave the registers.
  [[dont_unroll]] for (uint i = 0; i < kHiddenQuads; ++i) {
    const vec4 x = max(hidden[0], 0);
    for (uint j = 1; j < kHiddenQuads; ++j) hidden[j - 1] = hidden[j];
    for (uint j = 0; j < 3; ++j) maps[j] += x * weight_tile(header, outputs + j * output_row + latents + i);
  }
  for (uint j = 0; j < 3; ++j) maps[j] = clamp(maps[j], 0, 1);
  maps[0].rgb = light_from_srgb(maps[0].rgb);
  maps[2].rgb = light_from_srgb(maps[2].rgb);
  return maps;
}

uint wrap_texel(float texel, float side, uint wrap) {
  const float period = wrap == kWrapMirror ? 2 * side : side;
  const float within = wrap == kWrapClamp ? texel : texel - period * floor((texel + 0.5) / period);
  return min(uint(clamp(wrap == kWrapMirror ? min(within, period - 1 - within) : within, 0, side)), uint(side) - 1);
}

// Trilinear, from up to 8 runs of the network. Where samples are averaged it runs once, on a texel that is drawn with
// the chance of its weight in an anisotropic filter (Pharr and others, "Filtering After Shading", 2024).
NeuralMaps filter_neural(uvec2 address, Map map, vec2 uv, vec2 dx, vec2 dy) {
  const ivec2 size = NeuralTexture(address).size;
  const bool drawn = frame.averaged;
  const uint seed = hash_bits(hash_bits(floatBitsToUint(uv.x) + frame.noise_index) + floatBitsToUint(uv.y));
  const vec4 random = unpackUnorm4x8(seed) * (255.0 / 256) + 0.5 / 256;
  const Footprint footprint = footprint_of(vec2(size), dx, dy, drawn ? map.most_taps : min(map.most_taps, 2));
  if (drawn) uv += tap_offset(footprint, floor(random.w * footprint.taps));

  const bool linear = (map.neural & (footprint.level > 0 ? kMinifyLinear : kMagnifyLinear)) != 0;
  const uint last_level = (map.neural & kMipmapped) != 0 ? NeuralTexture(address).levels - 1 : 0;
  float level = clamp(footprint.level, 0, last_level);
  if ((map.neural & kMipmapLinear) == 0) level = round(level);
  if (drawn) level = floor(level + random.z);

  NeuralMaps sum = NeuralMaps(0);
  const uint corners = drawn ? 1 : fract(level) > 0 ? 8 : 4;
  [[dont_unroll]] for (uint corner = 0; corner < corners; ++corner) {
    const uvec3 far = uvec3(corner, corner / 2, corner / 4) % 2;
    const uint own_level = min(uint(level) + far.z, last_level);
    const vec2 sides = vec2(max(size >> own_level, 1));
    vec2 place = uv * sides - 0.5;
    if (drawn || !linear) place = floor(place + (linear ? random.xy : vec2(0.5)));
    const vec3 shares = abs(1 - vec3(far) - fract(vec3(place, level)));
    const float weight = shares.x * shares.y * shares.z;
    if (!(weight > 0)) continue;
    const vec2 texel = floor(place) + vec2(far.xy);
    sum += weight * neural_texel(address, own_level,
                                 uvec2(wrap_texel(texel.x, sides.x, map.neural >> 5 & 3u),
                                       wrap_texel(texel.y, sides.y, map.neural >> 7)));
  }
  return sum;
}

#endif
