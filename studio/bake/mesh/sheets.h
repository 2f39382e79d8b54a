// Draws meshes flat on, and reads back what their surfaces are made of. Impostors and proxies are painted this way.
#pragma once

#include "render/renderer.h"
#include "studio/bake/mesh/mesh.h"

namespace studio::lod {

// Means over the texel, with 0 where nothing is seen. So all are multiplied by the coverage.
struct SheetTexel {
  float coverage = 0, z = 0;
  glm::vec3 albedo{0}, normal{0}, emission{0};
  glm::vec4 finish{0};  // occlusion, roughness, metalness and specular
};

struct Sheet {
  glm::uvec2 size{0};
  std::vector<SheetTexel> texels;  // in rows from the top down

  // The brightest channel of any texel's emission, where it is covered.
  float peak_emission() const;
};

// A sheet is seen from +Z, and its unit is a texel. It reaches from the origin along +X and down along -Y.
struct SheetLayout {
  Mesh mesh;
  std::vector<glm::mat4> copies;  // with none, the mesh is drawn as it is
  glm::uvec2 size{0};
  float depth = 1;  // nothing lies further from the plane z = 0
};

class SheetPainter {
 public:
  // The scene is that of the meshes' materials, of which none may be blended.
  SheetPainter(const kit::Device& device, const render::Scene& scene, std::span<const SheetLayout* const> layouts);

  Sheet paint(size_t layout);

 private:
  void paint_tile(const render::Pose& pose, float depth, glm::uvec2 corner, Sheet& sheet);

  const kit::Device& device_;
  std::vector<const SheetLayout*> layouts_;
  std::shared_ptr<const render::GpuScene> stage_;
  render::Renderer renderer_;
};

// Adds an 8-bit image of `value` at each texel to the scene, and makes it the material's map in that slot.
void add_sheet_map(render::Scene& scene, render::Material& material, render::TextureSlot slot,
                   const render::Sampler& sampler, const Sheet& sheet,
                   const std::function<glm::vec4(const SheetTexel&)>& value);

}  // namespace studio::lod
