// A view's pinhole camera (x right, y down, z ahead) as a function of its parameters, and the way back to them.

const float kNear = 1e-3;

struct Camera {
  mat3 rotation;
  vec3 center;  // of the mesh
  vec2 focal, principal;
  float footprint;  // of a pixel at the mesh's centre, when the parameters are zero
};

// For a small turn of the mesh about its centre, for a move of that centre, and for the focal length's logarithm.
struct CameraGradient {
  vec3 torque;
  vec3 center;
  float log_focal;
};

// Distance and zoom each leave the centre's image in place, and zoom also keeps the mesh's size. So the parameters
// hardly interact, which Adam needs.
Camera load_camera(uint view) {
  const View start = problem.views.at[view];
  const uint first = first_of_view(view);
  const vec3 h = parameter3(first + kTurn) / 2;
  const mat3 cross_h = mat3(0, h.z, -h.y, -h.z, 0, h.x, h.y, -h.x, 0);
  const vec2 shift = vec2(parameter(first + kShift), parameter(first + kShift + 1));
  const float zoom = exp(parameter(first + kZoom));
  return Camera((mat3(1) + (cross_h + cross_h * cross_h) * (2 / (1 + dot(h, h)))) * start.rotation,
                vec3(start.center.xy + shift, start.center.z * zoom) * exp(parameter(first + kDistance)),
                start.focal * zoom * problem.size, start.principal * problem.size,
                max(length(start.center), 0.5) / (start.focal.x * problem.size));
}

void add_camera_gradient(uint view, Camera camera, CameraGradient g) {
  const uint first = first_of_view(view);
  const vec3 h = parameter3(first + kTurn) / 2;
  const float scale = exp(parameter(first + kDistance));
  add(first + kTurn, (g.torque + cross(g.torque, h)) / (1 + dot(h, h)));
  add(first + kShift, vec3(g.center.xy * scale, dot(g.center, camera.center)));
  add(first + kZoom, g.center.z * camera.center.z + g.log_focal);
}

vec3 in_camera(Camera camera, uint vertex) {
  return camera.rotation * problem.mesh.vertices.at[vertex].position + camera.center;
}

vec2 project(Camera camera, vec3 point) { return point.xy / point.z * camera.focal + camera.principal; }

// Adds what follows from `g`, the gradient for project(camera, point), where the point is on the mesh.
void project_backward(Camera camera, vec3 point, vec2 g, inout CameraGradient total) {
  const vec2 scaled = g * camera.focal / point.z;
  const vec3 g_point = vec3(scaled, -dot(scaled, point.xy) / point.z);
  total.torque += cross(point - camera.center, g_point);
  total.center += g_point;
  total.log_focal += dot(scaled, point.xy);
}

// Where the segment is nearest to `point`, from 0 to 1.
float nearest_on(vec2 a, vec2 b, vec2 point) {
  return clamp(dot(point - a, b - a) / max(dot(b - a, b - a), 1e-12), 0, 1);
}
