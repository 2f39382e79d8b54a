// The entry point of a shader that runs for the screen's pixels, at any shading rate.
#if TP_RATE > 1
layout(local_size_x = 16, local_size_y = 16) in;
#define TP_FITS_HALVES
#include "render/variants/coarse.glsl"

void main() { tp_shade_coarsely(TpContext(0)); }
#else
layout(local_size_x = 8, local_size_y = 8) in;

void main() {
  const ivec2 pixel = ivec2(gl_GlobalInvocationID.xy);
  vec4 values[TP_VALUES];
  if (tp_guide(TpContext(0), pixel).wanted) tp_shade(TpContext(0), pixel, values);
}
#endif
