// The holes in a masked material, the clear parts of a blended one, and the pixels that a fading level leaves.
#include "render/passes/draw.glsl"

// Where a blended surface is this opaque it is drawn as a solid one, so that it hides what is behind it in any order.
const float kSolidAlpha = 0.99;

layout(location = 0) flat in uint instance;
layout(location = 1) in vec3 uv_and_alpha;
layout(location = 2) flat in vec2 share;

bool is_faded() { return !is_in_share(share, ivec2(gl_FragCoord.xy)); }

bool is_hole(float blend_cutoff) {
  const uint material = frame.instances.at[instance].material;
  const int map = frame.materials.at[material].maps[kBaseColorMap].texture;
  const float texel = map < 0 ? 1 : texture(textures[nonuniformEXT(map)], uv_and_alpha.xy).a;
  const bool blend = (frame.materials.at[material].flags & kBlend) != 0;
  return texel * uv_and_alpha.z * frame.materials.at[material].base_color.a <
         (blend ? blend_cutoff : frame.materials.at[material].alpha_cutoff);
}
