// The light that a surface sends to the camera, from the environment and from each light.
#ifndef LIGHTING_GLSL
#define LIGHTING_GLSL
#include "render/passes/ambient.glsl"
#include "render/passes/shadows.glsl"

vec3 reflected_light(Finish finish, vec3 position, vec3 n, vec3 face_normal, float occlusion, ivec2 pixel) {
  const vec3 v = -normalize(pixel_ray(pixel).direction);
  const Lobes lobes = lobes_of(finish, dot(n, v));
  vec3 sum = lobes.diffuse * occlusion * blurred_sky(n, 1) + lobes.specular * reflected_sky(lobes, n, v, occlusion);
  for (uint i = 0; i < frame.light_count; ++i) {
    const Light light = frame.lights.at[i];
    const Incident incident = incident_light(light, position);
    if (dot(n, incident.direction) <= 0 || peak(incident.irradiance) <= 0) continue;
    Lobes widened = lobes;  // the highlight is no smaller than the sun's disc
    if (light.type == kDirectional) widened.alpha = min(length(vec2(lobes.alpha, light.radius / 2)), 1);
    sum += incident.irradiance * scatter(widened, n, v, incident.direction) *
           light_visibility(light, position, face_normal, pixel);
  }
  return sum;
}

#endif
