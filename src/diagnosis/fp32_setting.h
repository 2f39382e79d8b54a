// Adds to a pass file's `fp32_nodes`, and changes nothing else.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace tensorpass {

// `bytes` are those of a pass file that reads without error. Its comments, line ends and encoding are kept.
std::string add_fp32_nodes(std::string_view bytes, std::span<const std::string> nodes);

}  // namespace tensorpass
