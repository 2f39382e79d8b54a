// Letter case, and suggestions for misspelt names. All inline, since the kit uses it too.
#pragma once

#include <algorithm>
#include <numeric>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace tensorpass {

inline std::string ascii_lowercase(std::string_view text) {
  std::string result(text);
  for (char& letter : result) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return result;
}

inline size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), size_t{0});
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t at = 1; at < row.size(); ++at) {
      const size_t best = std::min({diagonal + (letter == b[at - 1] ? 0 : 1), row[at] + 1, row[at - 1] + 1});
      diagonal = std::exchange(row[at], best);
    }
  }
  return row.back();
}

// A message's second line: the name that was probably meant, or else all of them.
inline std::string suggest(std::string_view given, std::span<const std::string_view> names) {
  if (names.empty()) return {};
  const std::string start = ascii_lowercase(given.substr(0, 100));
  const auto distance = [&](std::string_view name) {
    return edit_distance(start, ascii_lowercase(name.substr(0, 100)));
  };
  const std::string_view nearest = std::ranges::min(names, {}, distance);
  if (distance(nearest) <= std::min(start.size() / 2, size_t{3})) {
    return "\n  did you mean \"" + std::string(nearest) + "\"?";
  }
  std::string listed;
  for (const std::string_view name : names) listed += (listed.empty() ? "\"" : ", \"") + std::string(name) + '"';
  return "\n  the choices are " + listed;
}

}  // namespace tensorpass
