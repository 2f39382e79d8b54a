// A Gaussian blur. tensorpass calls this once for each pixel of the first output.
__device__ void pixel(const Pass& pass, int x, int y) {
  const int radius = ceilf(3 * pass.sigma);
  float4 sum{};
  float total = 0;
  for (int j = -radius; j <= radius; ++j) {
    for (int i = -radius; i <= radius; ++i) {
      const float weight = expf(-(i * i + j * j) / (2 * pass.sigma * pass.sigma));
      sum += load(pass.source, x + i, y + j) * weight;
      total += weight;
    }
  }
  store(pass.result, x, y, sum / total);
}
