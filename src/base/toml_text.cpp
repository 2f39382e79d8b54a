// Goes through TOML's strings, comments and punctuation once, and leaves all that is malformed to the parser.
#include "base/toml_text.h"

#include <algorithm>

#include "base/error.h"
#include "base/limits.h"
#include "base/spelling.h"
#include "base/text.h"

namespace tensorpass {
namespace {

// Of the string that opens `text`, with its quotes.
size_t string_length(std::string_view text) {
  const char quote = text[0];
  const std::string_view mark = text.substr(0, text.starts_with(std::string(3, quote)) ? 3 : 1);
  size_t at = mark.size();
  while (at < text.size() && !text.substr(at).starts_with(mark) && (mark.size() == 3 || text[at] != '\n')) {
    at += quote == '"' && text[at] == '\\' ? 2 : 1;
  }
  return std::min(text.find_first_not_of(quote, at), text.size());
}

// Escaped quotes and code points stay; every other backslash, single or doubled, becomes a slash.
std::string with_slashes(std::string_view path) {
  std::string result;
  for (size_t at = 0; at < path.size(); ++at) {
    const std::string_view rest = path.substr(at, 6);
    const bool is_code_point = rest.starts_with("\\u") && rest.find_first_not_of("0123456789abcdefABCDEF", 2) >= 6;
    const bool stays = rest[0] != '\\' || (path[0] == '"' && (is_code_point || rest.starts_with("\\\"")));
    result += stays ? rest[0] : '/';
    if (rest.starts_with("\\\\")) ++at;
  }
  return result;
}

// Whether `before` ends with a key that takes a path, and its equals sign.
bool expects_path(std::string_view before) {
  const auto trim = [&] { before = before.substr(0, before.find_last_not_of(" \t") + 1); };
  trim();
  if (!before.ends_with('=')) return false;
  before.remove_suffix(1);
  trim();
  const std::string key = ascii_lowercase(before.substr(before.find_last_of(" \t\n.,{=") + 1));
  return key == "model" || key == "kernel" || key == "function";
}

// toml++ has undefined behaviour where it asks whether some letters are blanks: outside strings and comments, and at
// the first that follows a backslash and any blanks.
bool has_stray_letter(std::string_view piece) {
  const auto is_letter = [&](size_t at) { return at < piece.size() && static_cast<uint8_t>(piece[at]) >= 0x80; };
  for (size_t at = piece.starts_with('"') ? piece.find('\\') : piece.npos; at != piece.npos;
       at = piece.find('\\', at + 2)) {
    if (is_letter(piece.find_first_not_of(" \t\n", at + 1))) return true;
  }
  return is_letter(0);
}

struct Counts {
  int64_t brackets = 0, dots = 0;  // that are open; in the latest key
  size_t values = 0;

  void add(char letter) {
    brackets += letter == '[' || letter == '{' ? 1 : letter == ']' || letter == '}' ? -1 : 0;
    const bool separates = letter == ',' || letter == '=' || letter == '[' || letter == '{';
    dots = separates || letter == '\n' ? 0 : dots + (letter == '.' ? 1 : 0);
    values += separates || letter == '.' ? 1 : 0;
  }
  bool past_limits() const { return std::max(brackets, dots) > limits::kTextDepth || values > limits::kTextValues; }
};

}  // namespace

std::string tidy_toml(std::string_view bytes, const std::string& file_name) {
  const std::string decoded = to_utf8(bytes);
  std::string text;
  for (const std::string_view line : split_lines(decoded)) text.append(line) += '\n';
  std::string tidy;
  Counts counts;
  for (std::string_view rest = text; !rest.empty();) {
    const bool is_string = rest[0] == '"' || rest[0] == '\'';
    const std::string_view piece = rest.substr(0, is_string        ? string_length(rest)
                                                  : rest[0] == '#' ? rest.find('\n')
                                                                   : 1);
    const std::string tidied = is_string && expects_path(tidy) ? with_slashes(piece) : std::string(piece);
    const auto place = [&] { return fmt::format("{}:{}", file_name, std::ranges::count(tidy, '\n') + 1); };
    if (has_stray_letter(tidied)) {
      fail(ErrorCode::InvalidInput,
           "{}: this is not TOML: a character that is not ASCII is outside quotes, or follows a backslash\n"
           "  put names in plain quotes",
           place());
    }
    counts.add(rest[0]);
    if (counts.past_limits()) {
      fail(ErrorCode::InvalidInput, "{}: it is past the limit of {} levels of nesting, or of {} values", place(),
           limits::kTextDepth, limits::kTextValues);
    }
    tidy += tidied;
    rest.remove_prefix(piece.size());
  }
  return tidy;
}

}  // namespace tensorpass
