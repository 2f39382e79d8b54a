// The radiance of one surface point under a sun and a harmonic ambient term, and its reverse-mode derivative.
// It reads no buffer, so any shader that can fill in a Surface can use it.
#include "harmonics.glsl"

// Gradients come in the same two structs.
struct Surface {
  vec3 normal;
  vec3 to_eye;
  vec3 albedo;
  float roughness;
  float metalness;
  float sunlit;      // the share of the sun that arrives
  float blocked[9];  // the irradiance that the mesh keeps away, for a unit of each ambient coefficient
};

struct Light {
  vec3 ambient[9];
  vec3 sun;
  vec3 to_sun;
};

// What has no gradient.
struct Finish {
  float specular;  // of a dielectric, from 0 to 1
  vec3 bounce;     // the albedo of whatever blocks light
};

// A blocker is taken to get these shares of the blocked point's own irradiance, and of the mean irradiance.
const float kBounceOfOwn = 0.45, kBounceOfMean = 0.4;
const float kLeastAlpha = 0.01, kLeastCosine = 1e-3;
// A GGX lobe keeps about exp(-alpha^2 * this) of each band.
const vec3 kLobeBlur = vec3(0, 0.42, 1.26);

// GGX's distribution times Hammon's visibility term. `slope` is for (n.l, n.v, n.h, alpha).
float ggx(float nl, float nv, float nh, float alpha, out vec4 slope) {
  const float a2 = alpha * alpha;
  const float d = nh * nh * (a2 - 1) + 1;
  const float v = mix(2 * nl * nv, nl + nv, alpha);
  const float value = 0.5 * a2 / (kPi * d * d * v);
  slope = -value * vec4(mix(2 * nv, 1, alpha) / v, mix(2 * nl, 1, alpha) / v, 4 * nh * (a2 - 1) / d,
                        4 * nh * nh * alpha / d + (nl + nv - 2 * nl * nv) / v - 2 / alpha);
  return value;
}

// The lobe's integral is f0 * x + f90 * y (Karis 2014). `slope` has a column for n.v and one for roughness.
vec2 lobe_integral(float nv, float roughness, out mat2 slope) {
  const vec4 rate = vec4(-1, -0.0275, -0.572, 0.022);
  const vec4 r = roughness * rate + vec4(1, 0.0425, 1.04, -0.04);
  const float grazing = exp2(-9.28 * nv);
  const bool rough = r.x * r.x < grazing;
  const float least = rough ? r.x * r.x : grazing;
  const vec2 signs = vec2(-1.04, 1.04);
  slope[0] = signs * (rough ? 0 : -9.28 * log(2.0) * grazing * r.x);
  slope[1] = signs * (rate.y - (rough ? 3 * least : least)) + rate.zw;
  return signs * (least * r.x + r.y) + r.zw;
}

// The forward pass's values, which the backward pass needs again.
struct Terms {
  float nl, nv, alpha, hidden, f90, schlick, lobe;
  vec4 lobe_slope;
  vec2 integral;
  mat2 integral_slope;
  vec3 halfway, mirrored, blur;
  vec3 sun, direct, mean, irradiance, reflected;
  vec3 diffuse, f0, fresnel, gloss;
  float transfer[9];
};

Terms shading_terms(Surface s, Light light, Finish finish) {
  Terms t;
  t.nl = max(dot(s.normal, light.to_sun), 0);
  t.nv = max(dot(s.normal, s.to_eye), kLeastCosine);
  t.alpha = mix(kLeastAlpha, 1, s.roughness * s.roughness);
  t.halfway = normalize(light.to_sun + s.to_eye + 1e-9);
  t.mirrored = reflect(-s.to_eye, s.normal);
  t.blur = exp(-t.alpha * t.alpha * kLobeBlur);
  t.hidden = s.blocked[0] / (kPi * kY0);

  t.sun = light.sun * t.nl * s.sunlit;
  t.direct = t.sun;
  t.reflected = vec3(0);
  const float around_normal[9] = harmonics(s.normal), around_mirror[9] = harmonics(t.mirrored);
  [[unroll]] for (int k = 0; k < 9; ++k) {
    t.transfer[k] = kCosineLobe[kBand[k]] * around_normal[k] - s.blocked[k];
    t.direct += t.transfer[k] * light.ambient[k];
    t.reflected += t.blur[kBand[k]] * around_mirror[k] * light.ambient[k];
  }
  t.mean = kPi * kY0 * light.ambient[0] + light.sun / 4;
  t.irradiance = t.direct + t.hidden * finish.bounce * (kBounceOfOwn * t.direct + kBounceOfMean * t.mean);

  const float dielectric = 0.04 * finish.specular;
  t.diffuse = s.albedo * (1 - s.metalness) * (1 - dielectric);
  t.f0 = mix(vec3(dielectric), s.albedo, s.metalness);
  t.f90 = mix(finish.specular, 1, s.metalness);
  t.schlick = pow(max(1 - dot(s.to_eye, t.halfway), 1e-6), 5);
  t.fresnel = mix(t.f0, vec3(t.f90), t.schlick);
  t.lobe = ggx(t.nl, t.nv, dot(s.normal, t.halfway), t.alpha, t.lobe_slope);
  t.integral = lobe_integral(t.nv, s.roughness, t.integral_slope);
  t.gloss = t.f0 * t.integral.x + t.f90 * t.integral.y;
  return t;
}

vec3 radiance(Terms t) {
  return t.diffuse * t.irradiance / kPi + t.fresnel * t.lobe * t.sun + t.gloss * t.reflected * (1 - t.hidden);
}

float sum(vec3 v) { return v.x + v.y + v.z; }

// From `g`, the gradient for the radiance, to those for the surface and the light. Directions count as free vectors.
void radiance_backward(Surface s, Light light, Finish finish, Terms t, vec3 g, out Surface gs, out Light gl) {
  // The material.
  const float dielectric = 0.04 * finish.specular;
  const vec3 g_diffuse = g * t.irradiance / kPi;
  const vec3 g_fresnel = g * t.lobe * t.sun;
  const vec3 g_gloss = g * t.reflected * (1 - t.hidden);
  const vec3 g_f0 = g_fresnel * (1 - t.schlick) + g_gloss * t.integral.x;
  const float g_f90 = sum(g_fresnel) * t.schlick + sum(g_gloss) * t.integral.y;
  gs.albedo = g_diffuse * (1 - s.metalness) * (1 - dielectric) + g_f0 * s.metalness;
  gs.metalness = dot(g_f0, s.albedo - dielectric) - dot(g_diffuse, s.albedo) * (1 - dielectric) +
                 g_f90 * (1 - finish.specular);
  const vec4 g_lobe = dot(g, t.fresnel * t.sun) * t.lobe_slope;
  const vec2 g_integral = vec2(dot(g_gloss, t.f0), sum(g_gloss) * t.f90) * t.integral_slope;

  // The light.
  const vec3 g_irradiance = g * t.diffuse / kPi;
  const vec3 g_direct = g_irradiance * (1 + t.hidden * finish.bounce * kBounceOfOwn);
  const vec3 g_mean = g_irradiance * t.hidden * finish.bounce * kBounceOfMean;
  const vec3 g_reflected = g * t.gloss * (1 - t.hidden);
  const vec3 g_sun = g_direct + g * t.fresnel * t.lobe;
  const float around_mirror[9] = harmonics(t.mirrored);
  float g_around_normal[9], g_around_mirror[9];
  float g_alpha = g_lobe.w;
  [[unroll]] for (int k = 0; k < 9; ++k) {
    gl.ambient[k] = g_direct * t.transfer[k] + g_reflected * t.blur[kBand[k]] * around_mirror[k];
    gs.blocked[k] = -dot(g_direct, light.ambient[k]);
    g_around_normal[k] = -gs.blocked[k] * kCosineLobe[kBand[k]];
    g_around_mirror[k] = dot(g_reflected, light.ambient[k]) * t.blur[kBand[k]];
    g_alpha -= g_around_mirror[k] * around_mirror[k] * 2 * t.alpha * kLobeBlur[kBand[k]];
  }
  gl.ambient[0] += g_mean * kPi * kY0;
  gl.sun = g_sun * t.nl * s.sunlit + g_mean / 4;
  gs.sunlit = dot(g_sun, light.sun) * t.nl;
  gs.blocked[0] += (dot(g_irradiance * finish.bounce, kBounceOfOwn * t.direct + kBounceOfMean * t.mean) -
                    dot(g, t.gloss * t.reflected)) / (kPi * kY0);
  gs.roughness = g_integral.y + g_alpha * (1 - kLeastAlpha) * 2 * s.roughness;

  // The directions.
  const float g_nl = t.nl > 0 ? g_lobe.x + dot(g_sun, light.sun) * s.sunlit : 0;
  const float g_nv = t.nv > kLeastCosine ? g_lobe.y + g_integral.x : 0;
  const float g_vh = -5 * pow(t.schlick, 0.8) * dot(g_fresnel, t.f90 - t.f0);
  const vec3 g_sum = normalize_backward(light.to_sun + s.to_eye + 1e-9, g_lobe.z * s.normal + g_vh * s.to_eye);
  const vec3 g_mirrored = harmonics_backward(t.mirrored, g_around_mirror);
  gl.to_sun = g_nl * s.normal + g_sum;
  gs.to_eye = g_nv * s.normal + g_vh * t.halfway + g_sum + reflect(-g_mirrored, s.normal);
  gs.normal = g_nl * light.to_sun + g_nv * s.to_eye + g_lobe.z * t.halfway +
              harmonics_backward(s.normal, g_around_normal) +
              2 * (dot(g_mirrored, s.normal) * s.to_eye + dot(s.normal, s.to_eye) * g_mirrored);
}
