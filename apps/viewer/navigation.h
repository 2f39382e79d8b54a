// Moves a camera as a mouse and keys do. Screen movements are in heights of the picture, x right and y down.
#pragma once

#include <glm/vec2.hpp>

#include "render/scene/scene.h"

namespace viewer {

// Gives the camera a focus if it has none.
render::Camera with_focus(render::Camera camera, float scene_radius);

// These two turn about the vertical and the camera's horizontal, and stop short of the poles.
render::Camera orbit(render::Camera camera, glm::vec2 drag);
render::Camera look(render::Camera camera, glm::vec2 drag);

// What is at the focus follows the drag.
render::Camera pan(render::Camera camera, glm::vec2 drag);
// Each notch of the wheel goes a fixed part of the way to the focus.
render::Camera dolly(render::Camera camera, float notches);
// To the camera's right, up the world's vertical, and backwards.
render::Camera fly(render::Camera camera, glm::vec3 distances);

}  // namespace viewer
