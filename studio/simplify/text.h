// A shader's text, cut into tokens so that glslang's tree can point into it, and edits to it.
#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace studio::simplify {

// Tokens, from `first` to `last` inclusive.
struct Span {
  int first = -1, last = -1;

  explicit operator bool() const { return first >= 0 && last >= first; }
};

// Bytes, from `begin` up to `end`.
struct Range {
  size_t begin = 0, end = 0;

  bool operator==(const Range&) const = default;
};

// The text of `range` becomes `before`, then the part that is `kept` with its own edits, then `after`.
struct Edit {
  Range range, kept;
  std::string before, after;

  bool operator==(const Edit&) const = default;
};

// Of the part of `text` that is `within`. Edits nest; one in a part that another does not keep is left out, and
// equal ones count once.
std::string apply_edits(std::string_view text, std::vector<Edit> edits, Range within);

class ShaderText {
 public:
  // A #define with no parameters.
  struct Define {
    std::string name;
    Range value;
  };
  // In one_token_a_line(), token 0 is on this line, which no included file reaches.
  static constexpr int kFirstLine = 1'000'000;

  explicit ShaderText(std::string text);

  const std::string& text() const { return text_; }
  int size() const { return static_cast<int>(tokens_.size()); }
  // Empty if there is no such token. A directive is one token.
  std::string_view operator[](int token) const;
  // The other bracket of its pair; -1 if there is none.
  int partner(int token) const { return token >= 0 && token < size() ? partners_[token] : -1; }
  // The first token from `from` on that is one of `letters` outside any further brackets, or that closes an earlier
  // one.
  int find_outside_brackets(int from, std::string_view letters) const;
  bool is_macro(std::string_view name) const { return macros_.contains(std::string(name)); }
  const std::vector<Define>& defines() const { return defines_; }

  Range range(Span span) const { return {tokens_[span.first].begin, tokens_[span.last].end}; }
  std::string_view view(Range range) const {
    return std::string_view(text_).substr(range.begin, range.end - range.begin);
  }
  // On one line, and shortened.
  std::string quote(Span span) const;

  // The same shader, in which a line's number says which token it is.
  std::string one_token_a_line() const;

  Edit replace(Span span, std::string with) const { return {range(span), {}, std::move(with), {}}; }
  Edit wrap(Span span, std::string before, std::string after) const {
    return {range(span), range(span), std::move(before), std::move(after)};
  }
  std::string edited(std::vector<Edit> edits) const { return apply_edits(text_, std::move(edits), {0, text_.size()}); }

 private:
  void note_directive(Range line);
  void pair_brackets();

  std::string text_;
  std::vector<Range> tokens_;
  std::vector<int> partners_;
  std::set<std::string> macros_;
  std::vector<Define> defines_;
};

// As GLSL spells a float, with up to six digits.
std::string float_literal(double value);
// "float", or "vec2" and so on.
std::string float_type(int width);

}  // namespace studio::simplify
