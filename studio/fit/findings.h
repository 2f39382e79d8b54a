// What a fit can and cannot tell, and how it says so.
#pragma once

#include "studio/depth/depth_map.h"
#include "studio/fit/fit.h"

namespace studio {

// Over the whole surface.
glm::vec3 mean_albedo(std::span<const MaterialCover> covers, std::span<const MaterialFactors> materials);

struct HeldAlbedo {
  uint32_t material;
  Ambiguity ambiguity;
};

// Chooses the largest material as the one whose albedo stays. If the scene gives it no colour, the light's colour is
// first moved into the albedos.
HeldAlbedo hold_albedo(const Mesh& mesh, std::span<const MaterialCover> covers, Estimate& estimate);

// `coverage` is the share of normals that the photos show.
void note_unseen_normals(float coverage, std::vector<Ambiguity>& ambiguities);

// Says where the starting camera puts the mesh, which is nowhere on the mask.
[[noreturn]] void refuse_start(const Observation& observation, const Mesh& mesh);

// Fills in the error and the overlap.
void measure_match(Match& match);

// From depth that has the photo's view, if it has any depth on the mesh.
std::optional<float> metres_per_unit(const Match& match, const Mesh& mesh, const Photo& photo, const DepthMap& depth);

// Level with the mesh's lowest point, and beside it as far as the picture has room.
Ground ground_beside(const Mesh& mesh, const Pinhole& camera);

}  // namespace studio
