// In the style of a shader toy: macros, float counters and a spiral of taps.
#version 450
#define TAPS 48.
#define GOLDEN 2.39996
#define sat(x) clamp(x, 0., 1.)
#include "weights.glsl"

void pixel(Pass p, int x, int y)
{
    vec2 uv = vec2(x, y) + .5;
    vec3 acc = vec3(0), div = vec3(0);
    for (float j = 0.; j < TAPS; j++)
    {
        vec2 o = sqrt((j + .5) / TAPS) * p.radius * vec2(cos(j * GOLDEN), sin(j * GOLDEN));
        vec3 c = sample(p.source, uv.x + o.x, uv.y + o.y).rgb;
        vec3 w = highlight(sat(c));
        acc += c * w; div += w;
    }
    float r = length(uv / vec2(p.source.width, p.source.height) - .5);
    store(p.result, x, y, vec4(acc / div * exp(-r * r * .8), 1));
}
