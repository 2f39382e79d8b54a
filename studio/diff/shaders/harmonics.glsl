// Real spherical harmonics up to band 2, in the order of studio/light/light.h.

const float kPi = 3.14159265;
const float kY0 = 0.28209479, kY1 = 0.48860251, kY2 = 1.09254843, kY20 = 0.31539157, kY22 = 0.54627422;
const int kBand[9] = int[](0, 1, 1, 1, 2, 2, 2, 2, 2);
// What a clamped cosine keeps of each band (Ramamoorthi and Hanrahan 2001).
const vec3 kCosineLobe = kPi * vec3(1, 2.0 / 3, 0.25);

float[9] harmonics(vec3 d) {
  return float[](kY0, kY1 * d.y, kY1 * d.z, kY1 * d.x, kY2 * d.x * d.y, kY2 * d.y * d.z, kY20 * (3 * d.z * d.z - 1),
                 kY2 * d.x * d.z, kY22 * (d.x * d.x - d.y * d.y));
}

// The gradient for d, given the gradient for harmonics(d).
vec3 harmonics_backward(vec3 d, float g[9]) {
  return kY1 * vec3(g[3], g[1], g[2]) +
         kY2 * vec3(g[4] * d.y + g[7] * d.z, g[4] * d.x + g[5] * d.z, g[5] * d.y + g[7] * d.x) +
         vec3(2 * kY22 * g[8] * d.x, -2 * kY22 * g[8] * d.y, 6 * kY20 * g[6] * d.z);
}

// The gradient for v, given the gradient for normalize(v).
vec3 normalize_backward(vec3 v, vec3 g) {
  const vec3 unit = normalize(v);
  return (g - unit * dot(unit, g)) / length(v);
}
