// Nested loops with a bound from a parameter. It has no pass file.
void pixel(Pass pass, int x, int y) {
  const vec4 centre = load(pass.noisy, x, y);
  int reach = int(pass.radius);
  vec4 sum = vec4(0.0);
  float total = 0.0;
  for (int j = -reach; j <= reach; ++j)
    for (int i = -4; i <= 4; i += 1) {
      const vec4 other = load(pass.noisy, x + i, y + j);
      const vec3 gap = other.rgb - centre.rgb;
      const float weight = exp(-float(i * i + j * j) / 18.0) * exp(-dot(gap, gap) * 20.0);
      sum = sum + other * weight;
      total += weight;
    }
  store(pass.clean, x, y, sum / total);
}
