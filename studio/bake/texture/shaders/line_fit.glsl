// What all BC formats share: some texels of a 4x4 block become even steps along a line with quantised ends.
// Define `float step_weight(float index, float steps)`, from 0 to 1, first. Values run from 0 to 255.
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_control_flow_attributes : require

layout(local_size_x = 64) in;

layout(buffer_reference, std430, buffer_reference_align = 4) buffer Words { uint at[]; };
layout(push_constant) uniform Job {
  Words plain_blocks, coded_blocks;
  uint block_count;
};

const uint kAllTexels = 0xffff;
const float kNoFit = 1e30;

vec4 texels[16];
uvec4 block = uvec4(0);
uint block_bits = 0;

// Threads past the end repeat the last block.
uint block_index() { return min(gl_GlobalInvocationID.x, block_count - 1); }

void load_block() {
  for (uint i = 0; i < 16; ++i) texels[i] = round(unpackUnorm4x8(plain_blocks.at[16 * block_index() + i]) * 255);
}

void put_bits(uint value, uint count) {
  const uvec4 word = uvec4(0, 1, 2, 3);
  const uint shift = block_bits % 32;
  value &= (1u << count) - 1;
  block |= uvec4(equal(word, uvec4(block_bits / 32))) * (value << shift);
  block |= uvec4(equal(word, uvec4(block_bits / 32 + 1))) * (value >> 1 >> (31 - shift));
  block_bits += count;
}

void store_block(uint words) {
  if (gl_GlobalInvocationID.x >= block_count) return;
  for (uint i = 0; i < words; ++i) coded_blocks.at[words * block_index() + i] = block[i];
}

struct Moments {
  float count;
  vec4 sum;
  mat4 products;
};

// `members` has a bit for each texel.
Moments moments_of(uint members) {
  Moments moments = Moments(bitCount(members), vec4(0), mat4(0));
  for (uint i = 0; i < 16; ++i) {
    const vec4 texel = (members >> i & 1) != 0 ? texels[i] : vec4(0);
    moments.sum += texel;
    moments.products += outerProduct(texel, texel);
  }
  return moments;
}

mat4 scatter_of(Moments moments) { return moments.products - outerProduct(moments.sum, moments.sum) / moments.count; }

// By power iteration from the widest channel. It is zero if there is no scatter.
vec4 principal_axis(mat4 scatter) {
  vec4 axis = scatter[0];
  float widest = scatter[0][0];
  for (int c = 1; c < 4; ++c) {
    axis = scatter[c][c] > widest ? scatter[c] : axis;
    widest = max(widest, scatter[c][c]);
  }
  const mat4 scaled = scatter / max(widest, 1e-3);
  axis = scaled * (scaled * (scaled * axis));
  return axis * inversesqrt(max(dot(axis, axis), 1e-12));
}

struct LineFormat {
  vec4 bits;      // of each channel of an end, with its low bit; 0 leaves the channel out
  uint low_bits;  // 0; or a lowest bit is common to the channels, and there is 1 for the line or 2 for its ends
  float steps;
};

struct Line {
  uvec2 ends;     // a byte for each channel
  uvec2 indices;  // four bits for each texel; 0 if it is not a member
  float error;
};

uint index_of(uvec2 indices, uint texel) { return (texel < 8 ? indices.x : indices.y) >> texel % 8 * 4 & 15; }

// A code's bits are repeated to fill a byte.
vec4 widen(vec4 code, vec4 bits) { return floor(code * (exp2(8 - bits) + exp2(8 - 2 * bits)) + 1e-3); }

mat2x4 quantize_ends(mat2x4 ends, LineFormat format, vec4 used) {
  const vec4 top = round(exp2(format.bits)) - 1;
  mat2x4 even, odd;
  vec2 odd_gain;
  for (int e = 0; e < 2; ++e) {
    const vec4 code = clamp(ends[e], 0, 255) * top / 255;
    even[e] = (format.low_bits == 0 ? round(code) : min(2 * round(code / 2), top - 1)) * used;
    odd[e] = (2 * floor(code / 2) + 1) * used;
    odd_gain[e] = dot(even[e] - code, even[e] - code) - dot(odd[e] - code, odd[e] - code);
  }
  if (format.low_bits < 2) odd_gain = vec2(format.low_bits * (odd_gain.x + odd_gain.y));
  return mat2x4(odd_gain.x > 0 ? odd[0] : even[0], odd_gain.y > 0 ? odd[1] : even[1]);
}

// The ends of the members' extent along their principal axis.
mat2x4 first_ends(uint members, Moments moments, vec4 used) {
  const vec4 mean = moments.sum / moments.count * used;
  const vec4 axis = principal_axis(matrixCompMult(scatter_of(moments), outerProduct(used, used)));
  const float center = dot(mean, axis);
  vec2 extent = vec2(0);
  for (uint i = 0; i < 16; ++i) {
    const float along = (members >> i & 1) != 0 ? dot(texels[i], axis) - center : 0;
    extent = vec2(min(extent.x, along), max(extent.y, along));
  }
  return mat2x4(mean + axis * extent.x, mean + axis * extent.y);
}

// Alternates between the nearest step for each texel and the least-squares ends for those steps.
Line fit_line(uint members, LineFormat format, int rounds) {
  const vec4 used = sign(format.bits);
  const Moments moments = moments_of(members);
  const vec4 sum = moments.sum * used;
  mat2x4 ends = first_ends(members, moments, used);
  Line best = Line(uvec2(0), uvec2(0), kNoFit);
  [[dont_unroll]] for (int turn = 0; turn < rounds; ++turn) {
    const mat2x4 codes = quantize_ends(ends, format, used);
    const vec4 from = widen(codes[0], format.bits), span = widen(codes[1], format.bits) - from;
    const vec4 to_index = span * format.steps / max(dot(span, span), 1e-3);
    Line line = Line(uvec2(packUnorm4x8(codes[0] / 255), packUnorm4x8(codes[1] / 255)), uvec2(0), 0);
    vec2 weights = vec2(0);  // their sum, and that of their squares
    vec4 weighted = vec4(0);
    for (uint i = 0; i < 16; ++i) {
      const bool member = (members >> i & 1) != 0;
      const vec4 texel = texels[i] * used;
      const float index = member ? clamp(round(dot(texel - from, to_index)), 0, format.steps) : 0;
      const float weight = step_weight(index, format.steps);
      const vec4 miss = floor(from + span * weight + 0.5) - texel;
      line.error += member ? dot(miss, miss) : 0;
      line.indices[i / 8] |= uint(index) << i % 8 * 4;
      weights += vec2(weight, weight * weight);
      weighted += texel * weight;
    }
    if (line.error < best.error) best = line;

    // Where all took one step, a line across a whole code has steps between the codes.
    const float spread = moments.count * weights.y - weights.x * weights.x;
    const vec4 slope = spread > 1e-3 ? (moments.count * weighted - weights.x * sum) / spread : exp2(8 - format.bits);
    const vec4 start = sum / moments.count - slope * (spread > 1e-3 ? weights.x / moments.count : 0.5);
    ends = mat2x4(start * used, (start + slope) * used);
  }
  return best;
}
