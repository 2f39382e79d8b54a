// Takes the surface's colour out of the light, which leaves something smooth enough to fit.
__device__ void pixel(const Pass& pass, int x, int y) {
  store(pass.light, x, y, load(pass.color, x, y) / (load(pass.albedo, x, y) + 0.25f));
}
