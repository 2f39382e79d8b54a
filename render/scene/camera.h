// Places, moves and projects cameras. `aspect` is the image's width over its height.
#pragma once

#include "render/scene/scene.h"

namespace render {

// An upright camera that orbits `target`.
Camera look_at(const glm::vec3& eye, const glm::vec3& target);

// The scene's own camera, or else one that shows all of it, as it moves, from the front and a little from the right
// and from above.
Camera choose_camera(const Scene& scene, float aspect);

// Turns the camera about the vertical through its focus, counter-clockwise as seen from above.
Camera orbit(Camera camera, float radians);

inline glm::vec3 position(const Camera& camera) { return camera.world_from_camera[3]; }

// To Vulkan's clip space, with depth 1 at the near plane and 0 at the far one. It takes positions relative to the
// camera, on the world's axes, which stay exact in a scene that is far from the origin.
glm::mat4 clip_from_relative(const Camera& camera, float aspect);

}  // namespace render
