// Carries a level's mesh to the form in which its outline is fitted, and back.
#pragma once

#include "studio/bake/mesh/simplifier.h"
#include "studio/diff/outline_problem.h"

namespace studio {

// Gives the level with its points moved, and with each triangle's own vertices. The original's pinned points stay.
lod::Mesh refine_outline(OutlineProblem& problem, lod::Simplifier& original, const lod::Mesh& level,
                         const glm::mat4& pixels_from_model, OutlineDescent descent);

}  // namespace studio
