// Pads cells to their columns' widths.
#include "apps/table.h"

#include <algorithm>
#include <cstdint>

namespace app {

std::string printable_lines(std::string text) {
  const auto steers = [](char letter) {
    return (static_cast<uint8_t>(letter) < 0x20 && letter != '\n') || letter == 0x7f;
  };
  std::ranges::replace_if(text, steers, '?');
  return text;
}

std::string printable(std::string text) {
  std::ranges::replace(text, '\n', '?');
  return printable_lines(std::move(text));
}

std::string format_table(const std::vector<Row>& rows, std::string_view alignment) {
  std::vector<size_t> widths(alignment.size());
  for (const Row& row : rows) {
    for (size_t column = 0; column < row.size(); ++column)
      widths[column] = std::max(widths[column], row[column].size());
  }
  std::string text;
  for (const Row& row : rows) {
    for (size_t column = 0; column < row.size(); ++column) {
      const std::string gap(widths[column] - row[column].size(), ' ');
      text += "  " + (alignment[column] == '>' ? gap + row[column] : row[column] + gap);
    }
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  return text;
}

}  // namespace app
