// The entry point of a shader that runs for the screen's pixels, at any shading rate. Its groups are already declared.
#if TP_RATE > 1
#define TP_FITS_HALVES
#include "render/variants/coarse.glsl"

void main() { tp_shade_coarsely(TpContext(0)); }
#else
void main() {
  const ivec2 pixel = ivec2(gl_GlobalInvocationID.xy);
  vec4 values[TP_VALUES];
  if (tp_guide(TpContext(0), pixel).wanted) tp_shade(TpContext(0), pixel, values);
}
#endif
