// Finds surfaces of separate nodes that lie close over each other, as clothes do on a body.
#pragma once

#include "studio/bake/mesh/subjects.h"

namespace studio::lod {

struct Layer {
  uint32_t node = 0;
  glm::mat4 subject_from_node{1};
};

// The few nodes that a level of the subject's first node might sink into or poke through, undeformed and at rest.
std::vector<Layer> find_layers(const render::Scene& scene, const Subject& subject, std::span<const Subject> all);

}  // namespace studio::lod
