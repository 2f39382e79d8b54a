// A dot-matrix alphabet, for labels in pictures.
#pragma once

#include <string_view>
#include <utility>
#include <vector>

namespace render {

constexpr int kLetterHeight = 7;

// The (x, y) of each dot, from the top left. Letters are drawn as capitals; only they, digits, '.' and '-' have dots.
std::vector<std::pair<int, int>> letter_dots(std::string_view text);

}  // namespace render
