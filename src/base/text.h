// Text files as people save them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tensorpass {

// From UTF-8 or UTF-16, without any byte-order mark.
std::string to_utf8(std::string_view bytes);
// At CR, LF or both.
std::vector<std::string_view> split_lines(std::string_view text);

}  // namespace tensorpass
