// Solid marble: veins that wander through warped fractal noise, cloudy stone between them, and a worn polish.
const int kOctaves = 7;
const float kCellsPerUnit = 0.9;

vec3 gradient(ivec3 corner) {
  uvec3 bits = uvec3(corner) * uvec3(1597334677u, 3812015801u, 2798796415u);
  bits = (bits.x ^ bits.y ^ bits.z) * uvec3(1597334677u, 3812015801u, 2798796415u);
  return vec3(bits >> 8) / 8388608.0 - 1.0;
}

// Gradient noise, from about -1 to 1.
float noise(vec3 p) {
  const ivec3 cell = ivec3(floor(p));
  const vec3 f = fract(p), w = f * f * f * (f * (f * 6.0 - 15.0) + 10.0);
  const float a = dot(gradient(cell), f);
  const float b = dot(gradient(cell + ivec3(1, 0, 0)), f - vec3(1, 0, 0));
  const float c = dot(gradient(cell + ivec3(0, 1, 0)), f - vec3(0, 1, 0));
  const float d = dot(gradient(cell + ivec3(1, 1, 0)), f - vec3(1, 1, 0));
  const float e = dot(gradient(cell + ivec3(0, 0, 1)), f - vec3(0, 0, 1));
  const float g = dot(gradient(cell + ivec3(1, 0, 1)), f - vec3(1, 0, 1));
  const float h = dot(gradient(cell + ivec3(0, 1, 1)), f - vec3(0, 1, 1));
  const float i = dot(gradient(cell + ivec3(1, 1, 1)), f - vec3(1, 1, 1));
  return mix(mix(mix(a, b, w.x), mix(c, d, w.x), w.y), mix(mix(e, g, w.x), mix(h, i, w.x), w.y), w.z);
}

float fractal(vec3 p) {
  float sum = 0.0, amplitude = 0.5;
  for (int octave = 0; octave < kOctaves; ++octave) {
    sum += amplitude * noise(p);
    p = p.yzx * 2.03 + 11.7;
    amplitude *= 0.5;
  }
  return sum;
}

void material(Point point, inout Material surface) {
  const vec3 p = point.position * kCellsPerUnit;
  const vec3 warp = vec3(fractal(p), fractal(p + 19.1), fractal(p - 7.3));
  const float phase = 2.2 * (p.x + 0.6 * p.y - 0.4 * p.z) + 7.0 * fractal(p + 1.5 * warp);
  const float vein = pow(1.0 - abs(sin(phase)), 4.0);
  const float cloud = smoothstep(-0.4, 0.4, fractal(3.0 * p + warp));
  const float wear = fractal(9.0 * p);

  const vec3 stone = mix(vec3(0.62, 0.6, 0.58), vec3(0.86, 0.84, 0.79), cloud);
  surface.base_color = mix(stone, vec3(0.1, 0.14, 0.13), 0.85 * vein) * (1.0 + 0.06 * wear);
  surface.roughness = 0.3 + 0.2 * vein + 0.15 * wear;
  surface.metallic = 0.0;
}
