// The surface that a depth image shows, as a mesh to fit light to.
#pragma once

#include "studio/depth/depth_map.h"
#include "studio/fit/fit.h"

namespace studio {

// A camera whose world has the ground at y = 0 and its origin below the camera.
struct Levelled {
  Pinhole camera;
  std::optional<Ground> ground;  // without one, the world's axes are the camera's
};

// The ground is the lowest large plane that is roughly level in the picture. `depth` has the camera's view.
Levelled find_ground(const DepthMap& depth, const Intrinsics& intrinsics);

// The depth of the plane y = height.
DepthMap depth_of_ground(const Pinhole& camera, float height, uint32_t width);

// A smoothed sheet of about `columns` vertices across, torn at jumps in depth, with one white matte material. Texture
// coordinates are places in whole_window(). It has no triangles if the depth has no surface.
Mesh mesh_of_depth(const DepthMap& depth, const Pinhole& camera, uint32_t columns);

// Fits the light alone. Each point's albedo has the photo's hue there, and one brightness that is assumed for all.
Fit fit_to_depth(const kit::Device& device, Photo photo, const DepthMap& depth, const Intrinsics& intrinsics,
                 FitOptions options);

}  // namespace studio
