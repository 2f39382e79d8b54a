// What every kernel of a step sees: the mesh, the photos, the parameters and the sums of their gradients.
// studio/diff/problem.h has the same layouts.
#include "extensions.glsl"
#include "mesh.glsl"
#include "shading.glsl"

const uint kAmbient = 0, kSun = 27, kToSun = 30, kSoftness = 33, kLightParameters = 34;
const uint kTurn = 0, kShift = 3, kDistance = 5, kZoom = 6, kViewParameters = 7;
const uint kAlbedo = 0, kRoughness = 3, kMetalness = 4, kMaterialParameters = 5;
// After the gradients, the sums have these for the whole problem and then for each view.
const uint kFaults = 0, kPriorLoss = 1, kL1Loss = 2, kSsimLoss = 3, kMaskLoss = 4, kViewLosses = 3;

struct View {
  mat3 rotation;
  vec3 center;
  vec2 focal, principal;  // in widths of the image
  float color_scale, mask_scale;
  vec3 channel_weights;  // of the L1 loss
};

struct Target {
  vec3 color;
  float weight;
  vec3 clipped;
  float silhouette;
  float in_frame;
};

// What a least-squares solver needs of a pixel.
struct Sample {
  vec3 albedo;
  vec3 normal;
  float transfer[9];
  uint vertex;
  float depth;
};

// Surface::sunlit at a vertex, and its derivatives.
struct Sunlit {
  float share;
  vec3 by_direction;
  float by_softness;
};

ARRAY(Views, View, 4);
ARRAY(Targets, Target, 4);
ARRAY(Samples, Sample, 4);
ARRAY(Sunlits, Sunlit, 4);
ARRAY(Keys, uint64_t, 8);
ARRAY(Vec4s, vec4, 16);
ARRAY(Mat3s, mat3, 4);

layout(set = 1, binding = 0, scalar) uniform Problem {
  Mesh mesh;
  Floats parameters;
  Floats anchor;   // where the light's parameters are drawn to
  Sunlits sunlit;  // [vertex][front, back]
  Views views;
  // The rest are [view][y][x].
  Targets targets;
  // The nearest triangle's depth and index; or else kOutside, and the nearest contour's distance and index.
  Keys keys;
  Vec4s render;  // alpha is 1 on the mesh
  Vec3s shown;   // the render where it counts, and the photo elsewhere
  Mat3s ssim_slopes;
  Samples samples;
  vec3 bounce;
  float exposure;
  float l1_weight, ssim_weight, mask_weight;
  float smooth_weight, negative_weight, sun_weight, tint_weight, anchor_weight;
  float reach;  // of the soft silhouette, in pixels
  int size;
  uint view_count, parameter_count;
}
problem;

layout(push_constant, scalar) uniform Arguments { Sums sums; };

const uint64_t kOutside = 1ul << 63, kNothing = ~0ul;

float parameter(uint index) { return problem.parameters.at[index]; }
vec3 parameter3(uint index) { return vec3(parameter(index), parameter(index + 1), parameter(index + 2)); }
uint first_of_view(uint view) { return kLightParameters + view * kViewParameters; }
uint first_of_material(uint material) { return first_of_view(problem.view_count) + material * kMaterialParameters; }
uint loss_slot(uint loss, uint view) { return problem.parameter_count + loss + view * kViewLosses; }

bool in_image(ivec2 pixel) { return all(lessThan(uvec2(pixel), uvec2(problem.size))); }
uint pixel_index(uint view, ivec2 pixel) { return (view * problem.size + pixel.y) * problem.size + pixel.x; }

Light load_light() {
  Light light;
  [[unroll]] for (int k = 0; k < 9; ++k) light.ambient[k] = parameter3(kAmbient + 3 * k);
  light.sun = parameter3(kSun);
  light.to_sun = normalize(parameter3(kToSun));
  return light;
}

// A value that is not finite, or too large for the sums, is counted as a fault.
void add_alone(uint slot, float value) {
  const bool sound = (floatBitsToUint(value) & 0x7fffffff) < floatBitsToUint(1e6);
  atomicAdd(sums.at[sound ? slot : loss_slot(kFaults, 0)], sound ? int64_t(value * kSumUnit) : 1l);
}

// The subgroup's active threads all name the same slot.
void add(uint slot, float value) {
  const float total = subgroupAdd(value);
  if (subgroupElect()) add_alone(slot, total);
}

void add(uint slot, vec3 value) {
  [[unroll]] for (int i = 0; i < 3; ++i) add(slot + i, value[i]);
}

// |x|, rounded within `knee` of zero, and its slope.
vec2 soft_abs(float x, float knee) {
  const float root = sqrt(x * x + knee * knee);
  return vec2(root - knee, x / root);
}
