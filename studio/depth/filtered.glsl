// What filter_depth.comp writes, and how its readers compare depths and colours.

// The depth or 0, and the frames since it was measured.
layout(buffer_reference, scalar, buffer_reference_align = 8) buffer FilteredDepth { vec2 at[]; };

// Depths that differ by less than this share are taken for one surface.
const float kDepthNoise = 0.02;

// Roughly as the eye sees it, from 0 to 1.
float color_distance(vec3 a, vec3 b) { return length(sqrt(clamp(a, 0, 1)) - sqrt(clamp(b, 0, 1))) / sqrt(3.0); }
