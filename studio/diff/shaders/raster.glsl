// Scan conversion in a compute shader.

// Exactly antisymmetric, so that no pixel falls between two triangles.
float wedge(vec2 a, vec2 b) {
  precise float area = a.x * b.y - a.y * b.x;
  return area;
}

// The includer's, called for each covered pixel.
void plot(ivec2 pixel, float value);

// Corners are (x, y) in pixels and a value to interpolate. Of `lanes` threads that share the triangle, each takes every
// lanes-th row.
void rasterise(vec3 a, vec3 b, vec3 c, int size, int lane, int lanes) {
  const ivec2 low = ivec2(clamp(ceil(min(min(a.xy, b.xy), c.xy) - 0.5), 0, size));
  const ivec2 high = ivec2(clamp(floor(max(max(a.xy, b.xy), c.xy) - 0.5), -1, size - 1));
  for (int y = low.y + lane; y <= high.y; y += lanes) {
    for (int x = low.x; x <= high.x; ++x) {
      const vec2 p = vec2(x, y) + 0.5;
      const vec3 w = vec3(wedge(b.xy - p, c.xy - p), wedge(c.xy - p, a.xy - p), wedge(a.xy - p, b.xy - p));
      const float area = w.x + w.y + w.z;
      if (area != 0 && (all(greaterThanEqual(w, vec3(0))) || all(lessThanEqual(w, vec3(0))))) {
        plot(ivec2(x, y), dot(w, vec3(a.z, b.z, c.z)) / area);
      }
    }
  }
}
