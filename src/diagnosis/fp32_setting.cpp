// Finds the setting among the file's top-level statements, and inserts text there. A TOML library would drop comments.
#include "diagnosis/fp32_setting.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <vector>

#include "base/path.h"
#include "base/spelling.h"
#include "pass/pass_file.h"

namespace tensorpass {
namespace {

constexpr std::string_view kLineEnds = "\r\n";

// A file in UTF-8 or UTF-16, seen as one char for each code unit. All of TOML's syntax is ASCII.
class Units {
 public:
  explicit Units(std::string_view bytes)
      : bytes_(bytes), big_endian_(bytes.starts_with("\xfe\xff")), wide_(big_endian_ || bytes.starts_with("\xff\xfe")) {
    mark_bytes_ = wide_ ? 2 : bytes.starts_with("\xef\xbb\xbf") ? 3 : 0;
    for (size_t at = mark_bytes_; at + (wide_ ? 1 : 0) < bytes.size(); at += wide_ ? 2 : 1) {
      const bool is_narrow = !wide_ || bytes[at + (big_endian_ ? 0 : 1)] == 0;
      text_ += is_narrow ? bytes[at + (big_endian_ ? 1 : 0)] : '?';
    }
  }

  // As it was before any insertion.
  std::string_view text() const { return text_; }
  std::string take_bytes() { return std::move(bytes_); }

  // From the back of the file to its front, so that positions stay true.
  void insert(size_t position, const std::string& utf8) {
    bytes_.insert(mark_bytes_ + position * (wide_ ? 2 : 1), wide_ ? widen(utf8) : utf8);
  }

 private:
  std::string widen(const std::string& utf8) const {
    std::string bytes;
    for (const char16_t unit : native_path(utf8).u16string()) {
      bytes += static_cast<char>(big_endian_ ? unit >> 8 : unit);
      bytes += static_cast<char>(big_endian_ ? unit : unit >> 8);
    }
    return bytes;
  }

  std::string bytes_, text_;
  bool big_endian_, wide_;
  size_t mark_bytes_ = 0;
};

size_t end_of_line(std::string_view text, size_t at) {
  return std::min(text.find_first_of(kLineEnds, at), text.size());
}

size_t end_of_string(std::string_view text, size_t at) {
  const char quote = text[at];
  const std::string delimiter(text.substr(at).starts_with(std::string(3, quote)) ? 3 : 1, quote);
  const size_t limit = delimiter.size() == 1 ? end_of_line(text, at) : text.size();
  for (at += delimiter.size(); at < limit && !text.substr(at).starts_with(delimiter); ++at) {
    if (quote == '"' && text[at] == '\\') ++at;
  }
  // A long string may end in quotes of its own.
  return std::min(delimiter.size() == 1 ? at + 1 : text.find_first_not_of(quote, at), limit);
}

// A string or any other one character, but no space or comment.
struct Token {
  size_t start = 0, end = 0;
};

// The tokens of the `key = value` at or after `at`, which moves to the end of its last line. None at a table's header.
std::vector<Token> read_statement(std::string_view text, size_t& at) {
  std::vector<Token> tokens;
  for (int depth = 0; at < text.size();) {
    const char letter = text[at];
    const bool ends_line = kLineEnds.find(letter) != std::string_view::npos;
    if (tokens.empty() ? letter == '[' : ends_line && depth == 0) break;
    if (letter == '#' || letter == ' ' || letter == '\t' || ends_line) {
      at = letter == '#' ? end_of_line(text, at) : at + 1;
      continue;
    }
    depth += letter == '[' || letter == '{' ? 1 : letter == ']' || letter == '}' ? -1 : 0;
    tokens.push_back({at, letter == '"' || letter == '\'' ? end_of_string(text, at) : at + 1});
    at = tokens.back().end;
  }
  return tokens;
}

std::string line_end_of(std::string_view text) {
  const std::string_view rest = text.substr(end_of_line(text, 0));
  return rest.starts_with(kLineEnds) ? "\r\n" : rest.starts_with('\r') ? "\r" : "\n";
}

void extend_value(Units& file, std::span<const Token> value, const std::vector<std::string>& names) {
  const std::string_view text = file.text();
  const std::string joined = fmt::to_string(fmt::join(names, ", "));
  if (value.size() == 1) {
    file.insert(value[0].end, ", " + joined + "]");
    return file.insert(value[0].start, "[");
  }
  const Token& last = value[value.size() - 2];
  const bool is_empty = value.size() == 2;
  const std::string comma = is_empty || text[last.start] == ',' ? "" : ",";
  if (end_of_line(text, last.end) > value.back().start) {
    return file.insert(last.end, comma + (is_empty ? "" : " ") + joined);
  }
  // The bracket has a line of its own, so each name gets one too.
  std::string lines;
  for (const std::string& name : names) lines += line_end_of(text) + "  " + name + ",";
  file.insert(end_of_line(text, last.end), lines);
  file.insert(last.end, comma);
}

}  // namespace

std::string add_fp32_nodes(std::string_view bytes, std::span<const std::string> nodes) {
  std::vector<std::string> names(nodes.size());
  std::ranges::transform(nodes, names.begin(), in_quotes);
  Units file(bytes);
  const std::string_view text = file.text();
  size_t end_of_last = 0;
  for (size_t at = 0;; end_of_last = at) {
    const std::vector<Token> tokens = read_statement(text, at);
    const auto equals = std::ranges::find(tokens, '=', [&](const Token& token) { return text[token.start]; });
    if (equals == tokens.end()) break;
    std::string key = ascii_lowercase(text.substr(tokens[0].start, equals->start - tokens[0].start));
    std::erase_if(key, [](char letter) { return std::string_view(" \t\"'").find(letter) != std::string_view::npos; });
    if (key != "fp32_nodes") continue;
    extend_value(file, {equals + 1, tokens.end()}, names);
    return file.take_bytes();
  }
  const std::string setting = fmt::format("fp32_nodes = [{}]", fmt::join(names, ", "));
  file.insert(end_of_last, end_of_last == 0 ? setting + line_end_of(text) : line_end_of(text) + setting);
  return file.take_bytes();
}

}  // namespace tensorpass
