#version 460
// Lights the G-buffer with glTF's metallic-roughness model, and derives depth and motion. Positions are relative to
// the camera, on the world's axes.

layout(local_size_x = 8, local_size_y = 8) in;

layout(binding = 0) uniform View {
  mat4 relative_from_clip;
  mat4 previous_clip_from_relative;
  mat4 shadow_from_relative;
  vec3 forward;
  bool moved;
  vec3 to_sun;
  float shadow_texel;  // its width in the scene
  vec3 sun, zenith, horizon, ground;
};
layout(binding = 1) uniform sampler2D albedo_image;
layout(binding = 2) uniform sampler2D normal_image;
layout(binding = 3) uniform sampler2D emission_image;
layout(binding = 4) uniform sampler2D finish_image;
layout(binding = 5) uniform sampler2D depth_buffer;
layout(binding = 6) uniform sampler2DShadow shadow_map;
layout(binding = 7, rgba16f) uniform writeonly image2D radiance_image;
layout(binding = 8, r32f) uniform writeonly image2D depth_image;
layout(binding = 9, rg32f) uniform writeonly image2D motion_image;

const float kPi = 3.14159265;

vec3 sky(vec3 direction) {
  const vec3 above = mix(zenith, horizon, pow(1 - min(abs(direction.y), 1), 3));
  return mix(ground, above, smoothstep(-0.3, 0.02, direction.y));
}

// The cosine-weighted mean of the sky round a normal: a parabola through its values for up, level and down.
vec3 mean_sky(vec3 n) {
  const vec3 up = mix(zenith, horizon, 0.1);
  const vec3 level = 0.33 * zenith + 0.26 * horizon + 0.41 * ground;
  const vec3 down = mix(ground, horizon, 0.02);
  return level + (up - down) / 2 * n.y + ((up + down) / 2 - level) * n.y * n.y;
}

float sun_visibility(vec3 position, vec3 n) {
  const vec3 point = (shadow_from_relative * vec4(position + n * 2 * shadow_texel, 1)).xyz;
  const vec2 texel = 1 / vec2(textureSize(shadow_map, 0));
  float lit = 0;
  for (int i = 0; i < 9; ++i) {
    lit += textureLod(shadow_map, vec3(point.xy / 2 + 0.5 + vec2(i % 3 - 1, i / 3 - 1) * texel, point.z), 0);
  }
  return lit / 9;
}

// The BRDF of appendix B of the glTF 2.0 specification.
vec3 brdf(vec3 diffuse, vec3 f0, float roughness, vec3 n, vec3 v, vec3 l) {
  const vec3 h = normalize(v + l + n * 1e-6);
  const float nv = max(dot(n, v), 1e-3), nl = dot(n, l), nh = max(dot(n, h), 0);
  const float alpha2 = pow(max(roughness, 0.05), 4);
  const float spread = max(1 - nh * nh, 0) + nh * nh * alpha2;
  const float distribution = alpha2 / (kPi * spread * spread);
  const float visibility = 1 / ((nl + sqrt(mix(nl * nl, 1, alpha2))) * (nv + sqrt(mix(nv * nv, 1, alpha2))));
  const float grazing = pow(clamp(1 - dot(v, h), 0, 1), 5);
  return diffuse / kPi * (1 - mix(0.04, 1, grazing)) + mix(f0, vec3(1), grazing) * distribution * visibility;
}

vec3 shade(ivec2 pixel, vec3 position, vec3 v) {
  const vec3 base = texelFetch(albedo_image, pixel, 0).rgb;
  const vec3 n = normalize(texelFetch(normal_image, pixel, 0).xyz);
  const vec3 finish = texelFetch(finish_image, pixel, 0).rgb;
  const float occlusion = finish.r, roughness = finish.g, metallic = finish.b;
  const vec3 diffuse = base * (1 - metallic);
  const vec3 f0 = mix(vec3(0.04), base, metallic);

  // A rough surface mirrors a blurred sky, and gains less at grazing angles.
  const vec3 mirrored = reflect(-v, n);
  const vec3 reflection = mix(sky(mirrored), mean_sky(mix(mirrored, n, roughness * roughness)), roughness);
  const float grazing = pow(clamp(1 - dot(n, v), 0, 1), 5) * (1 - roughness) * (1 - roughness);
  const vec3 fresnel = mix(f0, vec3(1), grazing);
  vec3 light = occlusion * (diffuse * (1 - fresnel) * mean_sky(n) + fresnel * reflection);

  const float cosine = dot(n, to_sun);
  if (cosine > 0) light += sun * cosine * sun_visibility(position, n) * brdf(diffuse, f0, roughness, n, v, to_sun);
  return light + texelFetch(emission_image, pixel, 0).rgb;
}

vec3 unproject(vec2 ndc, float depth) {
  const vec4 point = relative_from_clip * vec4(ndc, depth, 1);
  return point.xyz / point.w;
}

void main() {
  const ivec2 pixel = ivec2(gl_GlobalInvocationID.xy);
  const ivec2 size = imageSize(radiance_image);
  if (any(greaterThanEqual(pixel, size))) return;

  const vec2 ndc = (vec2(pixel) + 0.5) / vec2(size) * 2 - 1;
  const float depth = texelFetch(depth_buffer, pixel, 0).r;
  const bool hit = depth > 0;
  const vec3 ray = normalize(unproject(ndc, 0.1) - unproject(ndc, 1));
  const vec4 point = hit ? vec4(unproject(ndc, depth), 1) : vec4(ray, 0);

  // What was behind the camera, or infinitely far from an orthographic one, has no previous place.
  const vec4 previous = previous_clip_from_relative * point;
  const vec2 motion = moved && previous.w > 0 ? (previous.xy / previous.w - ndc) * vec2(size) / 2 : vec2(0);

  imageStore(radiance_image, pixel, vec4(min(hit ? shade(pixel, point.xyz, -ray) : sky(ray), 65504), 1));
  imageStore(depth_image, pixel, vec4(hit ? dot(point.xyz, forward) : 0));
  imageStore(motion_image, pixel, vec4(motion, 0, 1));
}
