// The holes in a masked material, the clear parts of a blended one, and the pixels that a fading level leaves.
#include "render/passes/draw.glsl"

// Where a blended surface is this opaque it is drawn as a solid one, so that it hides what is behind it in any order.
const float kSolidAlpha = 0.99;

layout(location = 0) flat in uint instance;
layout(location = 1) in vec3 uv_and_alpha;
layout(location = 2) flat in vec2 share;

bool is_faded() { return !is_in_share(share, ivec2(gl_FragCoord.xy)); }

// Where alpha decides between all and nothing, it is read from the finest level, as a ray reads it: the means in the
// coarser ones would make thin parts vanish and small holes close. If `blends`, a blended surface's holes get drawn.
bool is_hole(float blend_cutoff, bool blends) {
  const uint material = frame.instances.at[instance].material;
  const int map = frame.materials.at[material].maps[kBaseColorMap].texture;
  const bool blend = (frame.materials.at[material].flags & kBlend) != 0;
  const float texel = map < 0           ? 1
                      : blend && blends ? texture(textures[nonuniformEXT(map)], uv_and_alpha.xy).a
                                        : textureLod(textures[nonuniformEXT(map)], uv_and_alpha.xy, 0).a;
  return texel * uv_and_alpha.z * frame.materials.at[material].base_color.a <
         (blend ? blend_cutoff : frame.materials.at[material].alpha_cutoff);
}
