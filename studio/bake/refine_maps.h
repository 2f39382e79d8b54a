// Carries a refined level's textures between a Scene and the form in which they are fitted.
#pragma once

#include "studio/bake/mesh/mesh.h"
#include "studio/diff/texture_problem.h"

namespace studio {

// For a mesh whose every triangle has its own vertices. Other viewers need tangents to read a normal map as we do; a
// flat triangle can have none.
void add_chart_tangents(lod::Mesh& mesh);

// These take what lod::add_repainted has made: materials that share their maps, and have no normal map yet.
FittedTexture unfitted_texture(const render::Scene& scene, const render::Material& material);
void store_fitted(const FittedTexture& fitted, std::span<render::Material> materials, render::Scene& scene);

}  // namespace studio
