// Octahedral impostors: a grid of views from all round, which render/passes/impostor.glsl reads.
#pragma once

#include "studio/bake/mesh/sheets.h"

namespace studio::lod {

inline constexpr uint32_t kImpostorViews = 17;  // across the grid; an odd number has views on the horizon and the axes

struct Sphere {
  glm::vec3 center{0};
  float radius = 0;
};

Sphere bounding_sphere(const Mesh& mesh);

// The G-buffer has no room for a blended surface, and an impostor is either lit or unlit.
bool can_be_impostor(const render::Scene& scene, const Mesh& mesh);

// Of an impostor whose views are `side` texels wide.
float impostor_error(const Sphere& sphere, uint32_t side);

SheetLayout lay_out_impostor(const Mesh& mesh, const Sphere& sphere, uint32_t side);

// Adds the card, its material and its images to the scene, and gives the card's primitive.
uint32_t add_impostor(render::Scene& scene, const SheetLayout& layout, const Sphere& sphere, Sheet sheet);

}  // namespace studio::lod
