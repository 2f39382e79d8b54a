// About what FLIP's observer makes of luminance. Offsets are in pixels.

const int kBlurReach = 2, kBlurSide = 2 * kBlurReach + 1, kBlurTaps = kBlurSide * kBlurSide;

ivec2 blur_offset(int tap) { return ivec2(tap % kBlurSide, tap / kBlurSide) - kBlurReach; }
float blur_weight(vec2 offset) { return 0.1356 * exp(-0.41 * dot(offset, offset)); }
