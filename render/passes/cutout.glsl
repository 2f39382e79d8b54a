// The holes in a masked material. For shadows, a blended one has holes where it is mostly clear.
#include "render/passes/scene.glsl"

layout(location = 0) flat in uint instance;
layout(location = 1) in vec3 uv_and_alpha;

bool is_hole() {
  const uint material = frame.instances.at[instance].material;
  const int map = frame.materials.at[material].maps[kBaseColorMap].texture;
  const float texel = map < 0 ? 1 : texture(textures[nonuniformEXT(map)], uv_and_alpha.xy).a;
  const bool blend = (frame.materials.at[material].flags & kBlend) != 0;
  return texel * uv_and_alpha.z * frame.materials.at[material].base_color.a <
         (blend ? 0.5 : frame.materials.at[material].alpha_cutoff);
}
