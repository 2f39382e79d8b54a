// Text for a terminal: aligned columns, and names that are safe to print.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace app {

using Row = std::vector<std::string>;

// Replaces control characters: names come from files, and must not steer the terminal.
std::string printable(std::string text);
// The same for a message, whose line ends stay.
std::string printable_lines(std::string text);

// `alignment` has '<' or '>' for each column. Each line is indented by two.
std::string format_table(const std::vector<Row>& rows, std::string_view alignment);

}  // namespace app
