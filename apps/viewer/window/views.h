// The parts of the window. Each draws a session, and turns the user's input into edits of it.
#pragma once

#include "apps/viewer/session.h"
#include "apps/viewer/window/window.h"

namespace viewer {

// The picture, with its labels, magnifier and messages, in a rectangle at the window's top left.
void draw_canvas(Session& session, Window& window, ImVec2 size);

// These draw in the current ImGui window.
void draw_panel(Session& session);
void draw_setup(Session& session);

}  // namespace viewer
