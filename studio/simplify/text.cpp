// Finds where tokens start and end, and which brackets pair. What they mean is left to glslang.
#include "studio/simplify/text.h"

#include <fmt/format.h>

#include <algorithm>
#include <span>
#include <tuple>

namespace studio::simplify {
namespace {

constexpr std::string_view kWordLetters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

// 0 if `rest` does not start with one.
size_t comment_length(std::string_view rest) {
  if (rest.starts_with("/*")) return std::min(rest.find("*/", 2), rest.size() - 2) + 2;
  if (!rest.starts_with("//")) return 0;
  size_t end = rest.find('\n');
  while (end != std::string_view::npos && rest[end - 1] == '\\') end = rest.find('\n', end + 1);
  return std::min(end, rest.size());
}

size_t blank_length(std::string_view rest) {
  if (rest.starts_with("\\\n")) return 2;
  return static_cast<unsigned char>(rest[0]) <= ' ' ? 1 : comment_length(rest);
}

size_t token_length(std::string_view rest) {
  size_t length = 1;
  if (rest[0] == '#') {
    while (length < rest.size() && rest[length] != '\n')
      length += std::max<size_t>(blank_length(rest.substr(length)), 1);
    return length;
  }
  if (is_digit(rest[0]) || (rest[0] == '.' && rest.size() > 1 && is_digit(rest[1]))) {
    const bool is_hex = rest.starts_with("0x") || rest.starts_with("0X");
    for (; length < rest.size(); ++length) {
      const char letter = rest[length];
      const bool is_exponent = !is_hex && (letter == '+' || letter == '-') && (rest[length - 1] | 0x20) == 'e';
      if (letter != '.' && !is_exponent && kWordLetters.find(letter) == std::string_view::npos) break;
    }
    return length;
  }
  for (const std::string_view mark : {"<<=", ">>=", "++", "--", "<<", ">>", "<=", ">=", "==", "!=", "&&",
                                      "||",  "^^",  "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^="}) {
    if (rest.starts_with(mark)) return mark.size();
  }
  return std::clamp<size_t>(rest.find_first_not_of(kWordLetters), 1, rest.size());
}

std::vector<Range> find_tokens(std::string_view text, Range within) {
  std::vector<Range> tokens;
  for (size_t at = within.begin; at < within.end;) {
    const std::string_view rest = text.substr(at, within.end - at);
    const size_t blank = blank_length(rest), length = blank != 0 ? blank : token_length(rest);
    if (blank == 0) tokens.push_back({at, at + length});
    at += length;
  }
  return tokens;
}

// Takes from the front of `edits` those that start in `within`.
std::string apply_sorted(std::string_view text, std::span<const Edit>& edits, Range within) {
  std::string result;
  size_t at = within.begin;
  while (!edits.empty() && edits.front().range.begin < within.end) {
    const Edit& edit = edits.front();
    edits = edits.subspan(1);
    if (edit.range.begin < at || edit.range.end > within.end) continue;
    result += text.substr(at, edit.range.begin - at);
    result += edit.before + apply_sorted(text, edits, edit.kept) + edit.after;
    at = edit.range.end;
  }
  return result += text.substr(at, within.end - at);
}

}  // namespace

std::string apply_edits(std::string_view text, std::vector<Edit> edits, Range within) {
  std::ranges::stable_sort(edits, {}, [](const Edit& edit) {
    return std::tuple(edit.range.begin, ~edit.range.end, edit.kept != edit.range);
  });
  std::vector<Edit> distinct;
  for (Edit& edit : edits) {
    if (std::ranges::count(distinct, edit) == 0) distinct.push_back(std::move(edit));
  }
  std::span<const Edit> rest = distinct;
  return apply_sorted(text, rest, within);
}

ShaderText::ShaderText(std::string text) : text_(std::move(text)), tokens_(find_tokens(text_, {0, text_.size()})) {
  for (const Range& token : tokens_) {
    if (text_[token.begin] == '#') note_directive(token);
  }
  pair_brackets();
}

void ShaderText::note_directive(Range line) {
  const std::vector<Range> words = find_tokens(text_, {line.begin + 1, line.end});
  if (words.size() < 2 || view(words[0]) != "define") return;
  macros_.emplace(view(words[1]));
  if (words.size() == 3) defines_.push_back({std::string(view(words[1])), words[2]});
  if (words.size() == 5 && view(words[2]) == "(" && words[2].begin > words[1].end) {
    defines_.push_back({std::string(view(words[1])), words[3]});
  }
}

// Each kind by itself, so that braces which #if has left unpaired do not upset the others.
void ShaderText::pair_brackets() {
  partners_.assign(tokens_.size(), -1);
  for (const std::string_view pair : {"()", "[]", "{}"}) {
    std::vector<int> open;
    for (int token = 0; token < size(); ++token) {
      const char letter = (*this)[token][0];
      if (letter == pair[0]) open.push_back(token);
      if (letter != pair[1] || open.empty()) continue;
      partners_[token] = open.back();
      partners_[open.back()] = token;
      open.pop_back();
    }
  }
}

std::string_view ShaderText::operator[](int token) const {
  return token >= 0 && token < size() ? view(tokens_[token]) : std::string_view();
}

int ShaderText::find_outside_brackets(int from, std::string_view letters) const {
  for (int token = from; token < size(); token = std::max(token, partner(token)) + 1) {
    const bool closes = partner(token) >= 0 && partner(token) < token;
    if (closes || ((*this)[token].size() == 1 && letters.find((*this)[token]) != std::string_view::npos)) return token;
  }
  return size();
}

std::string ShaderText::quote(Span span) const {
  constexpr size_t kLongest = 56;
  std::string line;
  for (int token = span.first; token <= span.last && line.size() < kLongest; ++token) {
    if (token > span.first && tokens_[token].begin > tokens_[token - 1].end) line += ' ';
    if ((*this)[token][0] != '#') line += (*this)[token];
    if (line.size() >= kLongest && token < span.last) line += "...";
  }
  return line;
}

std::string ShaderText::one_token_a_line() const {
  std::string lines = fmt::format("#line {}\n", kFirstLine);
  for (const Range& token : tokens_) {
    const bool is_directive = text_[token.begin] == '#';
    const std::vector<Range> words =
        is_directive ? find_tokens(text_, {token.begin + 1, token.end}) : std::vector{token};
    if (!words.empty() && !(is_directive && view(words[0]) == "line")) {
      if (is_directive) lines += '#';
      for (size_t word = 0; word < words.size(); ++word) {
        if (word > 0 && words[word].begin > words[word - 1].end) lines += ' ';
        lines += view(words[word]);
      }
    }
    lines += '\n';
  }
  return lines;
}

std::string float_literal(double value) {
  const std::string digits = fmt::format("{:.6g}", value);
  return digits.find_first_of(".e") == std::string::npos ? digits + ".0" : digits;
}

std::string float_type(int width) { return width == 1 ? "float" : fmt::format("vec{}", width); }

}  // namespace studio::simplify
