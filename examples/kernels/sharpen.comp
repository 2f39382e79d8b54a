// An unsharp mask. tensorpass calls this once for each pixel of the first output.
void pixel(Pass pass, int x, int y) {
  const vec4 centre = load(pass.source, x, y);
  // Each of these samples is the mean of four pixels, so together they are a 3x3 tent.
  const vec4 blurred = 0.25 * (sample(pass.source, x, y) + sample(pass.source, x + 1, y) +
                               sample(pass.source, x, y + 1) + sample(pass.source, x + 1, y + 1));
  store(pass.result, x, y, vec4(max(centre.rgb + pass.amount * (centre.rgb - blurred.rgb), 0), centre.a));
}
