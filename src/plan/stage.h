// The three parts of a pass.
#pragma once

#include <cstdint>

namespace tensorpass {

// Launches are ordered by stage, and each must see the writes of all before it. Only Read touches input images and
// buffers, and only Write touches output ports, both in GLSL; so one image may be both.
enum class Stage : uint8_t { Read, Network, Write };

}  // namespace tensorpass
