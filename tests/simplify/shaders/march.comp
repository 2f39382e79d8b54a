/* Ray marching: loops that end when the data says so, a struct, an out parameter and a table. */
struct Hit { float t; int steps; };
const vec3 kTints[3] = vec3[](vec3(1, 0.8, 0.6), vec3(0.6, 0.8, 1), vec3(0.7, 1, 0.7));

float scene(vec3 q) {
  float ball = length(q - vec3(0, 0, 3)) - 1.0 + 0.004 * sin(20.0 * q.x) * sin(20.0 * q.y) * sin(20.0 * q.z);
  return min(ball, q.y + 1.0);
}

void march(vec3 ray, out Hit hit) {
  hit = Hit(0.0, 0);
  while (hit.t < 12.0) {
    float d = scene(ray * hit.t);
    if (d < 0.01) break;
    hit.t += d;
    hit.steps++;
  }
}

float haze(vec3 ray, float reach) {
  float sum = 0.0;
  int k = 0;
  do {
    sum += exp(-length(ray * reach * (float(k) / 24.0) - vec3(1, 1, 2))) / 24.0;
  } while (++k < 24);
  return sum;
}

void pixel(Pass pass, int x, int y) {
  vec3 ray = normalize(vec3(vec2(x - pass.source.width / 2, pass.source.height / 2 - y) / pass.source.height, 1));
  Hit hit;
  march(ray, hit);
  float band = 1.49 + 1.49 * sin(ray.x * 3.0 + cos(ray.y));
  vec3 color = kTints[int(band)] * exp(-0.15 * hit.t) + haze(ray, min(hit.t, 12.0));
  store(pass.result, x, y, vec4(mix(color, load(pass.source, x, y).rgb, 0.2), 1));
}
