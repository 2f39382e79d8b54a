// Every analytic gradient against central differences of the loss, with the mesh rasterised afresh each time.
#include <gtest/gtest.h>

#include <glm/ext/matrix_transform.hpp>

#include "studio/fit/photo.h"
#include "support.h"

namespace studio {
namespace {

constexpr uint32_t kSize = 40;

void add_ball(Mesh& mesh, const glm::vec3& center, const glm::vec3& radii, uint32_t rings, bool two_materials) {
  const auto first = static_cast<uint32_t>(mesh.vertices.size());
  const uint32_t columns = 2 * rings + 1;
  for (uint32_t index = 0; index < (rings + 1) * columns; ++index) {
    const glm::vec2 uv = glm::vec2(index % columns, index / columns) / glm::vec2(columns - 1, rings);
    const glm::vec3 unit(-std::sin(kPi * uv.y) * std::sin(2 * kPi * uv.x), std::cos(kPi * uv.y),
                         -std::sin(kPi * uv.y) * std::cos(2 * kPi * uv.x));
    mesh.vertices.push_back({center + radii * unit, glm::normalize(unit / radii), uv, 0.8F + 0.2F * unit,
                             0.8F + 0.2F * unit.x, 0.7F + 0.3F * unit.y});
    if (index % columns == 0 || index < columns) continue;
    const uint32_t at = first + index, material = two_materials && unit.x > 0 ? 1 : 0;
    if (index / columns > 1) mesh.triangles.emplace_back(at, at - columns, at - columns - 1, material);
    if (index / columns < rings) mesh.triangles.emplace_back(at, at - columns - 1, at - 1, material);
  }
}

// A glossy, textured egg, on which a ball at the edge of the picture throws a shadow. Its two materials are equal, so
// that the seam between them is no edge in the picture.
Mesh make_subject() {
  Texture texture{{8, 8}};
  for (int texel = 0; texel < 64; ++texel) {
    const glm::vec2 place = glm::vec2(texel % 8, texel / 8) * 0.785F;
    texture.texels.emplace_back(0.7 + 0.3 * std::sin(place.x), 0.7 + 0.3 * std::cos(place.y),
                                0.7 + 0.2 * std::sin(place.x + place.y), 1);
  }
  const MeshMaterial material{"", {{0.8F, 0.6F, 0.5F}, 0.6F, 0.4F}, 1, texture};
  Mesh mesh{.materials = {material, material}};
  add_ball(mesh, {0, 0, 0}, {1, 0.8F, 0.65F}, 32, true);
  add_ball(mesh, {0.9F, 1.1F, 0.6F}, glm::vec3(0.35F), 8, false);
  fit_into_unit_sphere(mesh);
  return mesh;
}

class Gradients : public testing::Test {
 protected:
  Gradients() : mesh_(make_subject()), problem_(test_device()) {
    problem_.mesh().load(mesh_, kSize);
    problem_.exposure = 1.3F;
    problem_.bounce = {0.6F, 0.5F, 0.4F};
    Light& light = estimate_.light;
    light = {.sun = {2.5F, 2.2F, 1.8F}, .to_sun = glm::normalize(glm::vec3(0.5F, 0.65F, 0.55F)), .sun_radius = 0.25F};
    for (int k = 0; k < 9; ++k)
      light.ambient[k] = k == 0 ? glm::vec3(1.5F) : 0.5F * glm::sin(glm::vec3(1.3F, 2.1F, 3.7F) * float(k));
    for (const MeshMaterial& material : mesh_.materials) estimate_.materials.push_back(material.factors);
    for (const glm::vec3 eye : {glm::vec3(0.2F, 0.3F, 4), glm::vec3(-0.9F, 0.6F, 3.6F)}) {
      const Pinhole camera{Intrinsics::from_focal(glm::uvec2(kSize), 1.3F * kSize),
                           glm::inverse(glm::lookAt(eye, glm::vec3(0.1F, 0.1F, 0), glm::vec3(0, 1, 0)))};
      estimate_.views.push_back(view_of(camera, mesh_, whole_window(glm::uvec2(kSize))));
    }
    // Away from zero, where a wrong chain rule for the cameras or the anchor would not show.
    values_ = problem_.values_of(estimate_);
    for (size_t index = 0; index < values_.size() - 10; ++index)
      values_[index] += 0.06F * std::sin(2.3F * float(index));
    set_targets();
  }

  // Colour counts only well inside the egg, where no pixel changes from one surface to another. The mask is a disc.
  void set_targets() {
    std::vector<Target> targets(2 * kSize * kSize);
    problem_.set_targets(kSize, targets);
    Estimate moved = estimate_;
    unpack(values_, problem_.mesh().least_softness(), moved);
    const Rendering rendering = problem_.render(moved);
    for (size_t pixel = 0; pixel < targets.size(); ++pixel) {
      const glm::vec2 place(pixel % kSize, pixel / kSize % kSize);
      const auto is_smooth = [&](size_t other) {
        const Sample& sample = rendering.samples[other % targets.size()];
        return sample.depth > 0 && sample.vertex < 33 * 65;
      };
      const bool inside = is_smooth(pixel) && is_smooth(pixel + 2) && is_smooth(pixel - 2 + targets.size()) &&
                          is_smooth(pixel + 2 * kSize) && is_smooth(pixel - 2 * kSize + targets.size());
      targets[pixel] = {
          .color = 0.45F + 0.3F * glm::sin(glm::vec3(0.2F * place.x, 0.15F * place.y, 0.1F * (place.x - place.y))),
          .weight = inside ? 0.9F : 0,
          .clipped = glm::vec3(place.y < 18 ? 1 : 0, 0, 0),
          .silhouette = soft_silhouette(glm::distance(place, glm::vec2(17, 23)) - 10),
          .in_frame = 1};
    }
    problem_.set_targets(kSize, targets);
  }

  // Each parameter of the groups must agree, to `tolerance` of the largest gradient in its group, and have an effect.
  void check(const Weights& weights, std::initializer_list<Group> groups, float step, double tolerance) {
    const std::vector<Parameter> parameters = pack(estimate_, 0);
    const std::vector<double> analytic = problem_.evaluate(estimate_, values_, weights).gradient;
    for (const Group group : groups) {
      double largest = 0, worst = 0;
      for (size_t index = 0; index < parameters.size(); ++index) {
        if (parameters[index].group != group) continue;
        std::vector<float> above = values_, below = values_;
        above[index] += step;
        below[index] -= step;
        const double numeric = (problem_.evaluate(estimate_, above, weights).losses.total() -
                                problem_.evaluate(estimate_, below, weights).losses.total()) /
                               (above[index] - below[index]);
        largest = std::max(largest, std::abs(numeric));
        worst = std::max(worst, std::abs(numeric - analytic[index]));
      }
      const char* name = kGroupNames[static_cast<size_t>(group)];
      EXPECT_GT(largest, 1e-4) << name;
      EXPECT_LT(worst, tolerance * largest) << name;
      RecordProperty(name, std::to_string(worst / largest));
    }
  }

  Mesh mesh_;
  Problem problem_;
  Estimate estimate_;
  std::vector<float> values_;
};

using enum Group;

// A camera's steps are short, so that few pixels cross into another triangle or texel. Zooming hardly moves them.
TEST_F(Gradients, OfTheColourLosses) {
  const Weights both{.l1 = 1, .ssim = 0.7F};
  check(both, {Ambient, Sun, ToSun, Softness, Albedo, Roughness, Metalness}, 2e-3F, 0.005);
  check(both, {Turn, Shift, Distance}, 3e-4F, 0.02);
  check(both, {Zoom}, 3e-3F, 0.02);
}

TEST_F(Gradients, OfTheMaskLoss) { check({.mask = 1}, {Turn, Shift, Distance, Zoom}, 3e-4F, 0.01); }

TEST_F(Gradients, OfThePriors) {
  values_[0] = values_[1] = 0.1F;  // so that the irradiance is negative somewhere
  check({.smooth = 1}, {Ambient}, 1e-3F, 0.005);
  check({.negative = 1}, {Ambient}, 1e-3F, 0.005);
  check({.sun = 1}, {Sun}, 1e-2F, 0.005);
  check({.tint = 1}, {Ambient, Sun}, 1e-2F, 0.005);
  check({.anchor = 1}, {Ambient, Sun, ToSun, Softness}, 1e-2F, 0.005);
}

TEST_F(Gradients, ANanIsReported) {
  values_[4] = std::nanf("");
  EXPECT_THROW(problem_.evaluate(estimate_, values_, {.l1 = 1}), std::runtime_error);
}

}  // namespace
}  // namespace studio
