// Finds where a pixel's ray meets an impostor's surface. Partial coverage is dithered, so thin parts keep their weight.
#include "render/passes/draw.glsl"
#include "render/passes/impostor.glsl"

layout(location = 0) flat in uint entry;
layout(location = 1) in vec3 on_card;

// Sets the fragment's depth and gives its position, or discards it. The depth is so many texels behind the surface.
vec3 hit_impostor(float texels) {
  const Drawn own = drawn.at[entry];
  const Impostor impostor = load_impostor(own.instance);
  const float level = impostor_level(impostor, length(dFdx(on_card)));
  const ivec2 pixel = ivec2(gl_FragCoord.xy);
  if (!is_in_share(own.share, pixel)) discard;

  const vec3 to_source = towards(impostor, source);
  const Views views = nearest_views(impostor, to_source);
  const vec3 back = unit_or(to_source - on_card * source.w, vec3(0, 0, 1));
  // The first step reads a blurred map, which still sees the surface from beside it.
  vec3 point = on_card;
  step_to_surface(impostor, views, back, max(level, 2), point);
  step_to_surface(impostor, views, back, level, point);
  vec3 unused = point;
  const float coverage = step_to_surface(impostor, views, back, level, unused);
  if (coverage <= max(fract(dither(pixel, 2) + own.instance * 0.618034), 0.02)) discard;

  const vec3 position = impostor.relative_from_own * vec4(point, 1);
  const float texel = 2 * length(impostor.relative_from_own * vec4(back, 0)) / view_side(impostor);
  const vec4 clip = clip_position(position, own.sink + texels * texel);
  if (clip.z < 0 || clip.z > clip.w) discard;
  gl_FragDepth = clip.z / clip.w;
  return position;
}
