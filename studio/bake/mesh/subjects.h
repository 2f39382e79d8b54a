// What gets levels of detail: each distinct mesh of a scene, and each group that merges into a proxy.
#pragma once

#include "studio/bake/mesh/groups.h"
#include "studio/bake/mesh/impostor.h"
#include "studio/bake/mesh/simplifier.h"

namespace studio::lod {

struct Rung {
  Mesh mesh;
  float error = 0;
};

struct Subject {
  Simplifier simplifier;
  Sphere sphere;
  std::vector<uint32_t> nodes;  // that show the mesh, or the proxy's own
  bool rigid = true;
  bool is_proxy = false;
  std::vector<Rung> ladder;  // from fine to coarse

  // The coarsest that is within the error.
  const Mesh& mesh_within(float error) const;
};

// Each distinct mesh of the nodes that have no levels yet, with no ladder. Borders that meet another node's are pinned,
// so that no crack opens between two nodes at different levels.
std::vector<Subject> find_subjects(const render::Scene& scene);

// At full detail, in all its copies.
size_t placed_triangles(const render::Scene& scene, const Subject& subject);

void build_ladder(Subject& subject);

// Adds a subject, with its ladder, and a node for each group of the subjects' nodes.
void add_proxies(render::Scene& scene, std::vector<Subject>& subjects);

}  // namespace studio::lod
