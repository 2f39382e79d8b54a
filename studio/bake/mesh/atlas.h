// Repaints a mesh of many materials into one set of small textures, so that it takes one draw.
#pragma once

#include "studio/bake/mesh/sheets.h"

namespace studio::lod {

struct Atlas {
  SheetLayout layout;  // empty if there is nothing to repaint
  Mesh repainted;      // with coordinates in the sheet, and still with its old materials
  Mesh kept;           // the blended and the unlit triangles
};

// Gives each triangle a chart of its own, whose texels are about `texel` wide on the mesh.
Atlas lay_out_atlas(const render::Scene& scene, const Mesh& mesh, float texel);

// Adds the mesh, its materials and their images to the scene, and lists its primitives.
std::vector<uint32_t> add_repainted(render::Scene& scene, const Atlas& atlas, const Sheet& sheet);

}  // namespace studio::lod
