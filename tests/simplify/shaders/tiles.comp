// A kernel with a grid: shared memory, barriers, unsigned counters, branches of the preprocessor and two outputs.
#define FANCY 1
#define RADIUS \
  3  // pixels
const uint kSide = 8u + 2u * RADIUS;
shared vec3 tile[kSide * kSide];

struct Tap { vec3 color; float weight; };

Tap tap(ivec2 at, float falloff);

float curve(float v) { return v < 0.04 ? v / 12.92 : pow((v + 0.055) / 1.055, 2.4); }
vec3 curve(vec3 v) { return vec3(curve(v.r), curve(v.g), curve(v.b)); }

void run(Pass pass) {
  const ivec2 corner = ivec2(gl_WorkGroupID.xy * gl_WorkGroupSize.xy) - RADIUS, own = ivec2(gl_LocalInvocationID.xy);
  for (uint i = gl_LocalInvocationIndex; i < kSide * kSide; i += 64u)
    tile[i] = curve(load(pass.source, corner.x + int(i % kSide), corner.y + int(i / kSide)).rgb);
  barrier();

  Tap total = Tap(vec3(0), 0);
#if FANCY
  [[unroll]] for (int dy = RADIUS; dy >= -RADIUS; dy--) {
#else
  for (int dy = 0; dy < 1; dy++) {
#endif
    int dx;
    for (dx = -RADIUS; dx < RADIUS + 1; ++dx) {
      Tap one = tap(own + RADIUS + ivec2(dx, dy), length(vec2(dx, dy)) * pass.tint.a);
      total.color += one.color * one.weight, total.weight += one.weight;
    }
  }
  vec3 result = total.color / total.weight;
  switch (int(pass.tint.r)) {
    case 0: result = sqrt(result) + 1e-2 * tanh(result.gbr); break;
    default: result *= -(-pass.tint.rgb);
  }
  const ivec2 at = ivec2(gl_GlobalInvocationID.xy);
  store(pass.result, at.x, at.y, vec4(result, 1));
  store(pass.luma, at.x, at.y, 0, dot(result, vec3(0.2, 0.7, 0.1)) * 0.5 + 0.25);
}

Tap tap(ivec2 at, float falloff) {
  return Tap(tile[at.y * int(kSide) + at.x], exp2(-falloff * falloff));
}
