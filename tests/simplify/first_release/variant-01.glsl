// Changed by tensorpass simplify:
// - material: for (int i = 1; i <= 64; ++i) ends after 26 of 64 turns

void material(Point point, inout Material surface) {
  float sum = 0;
  for (int i = 1; i <= 26; ++i) sum += sin(i * (point.position.x + 0.7 * point.position.y) + cos(i * point.position.z)) / (i * i);
  surface.base_color = vec3(0.5 + 0.2 * sum);
}
