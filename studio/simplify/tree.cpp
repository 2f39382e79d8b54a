// Reads the tree that glslang prints, a node to a line. glslang gives each node one token, such as its operator or
// its closing bracket; the extents of the operands follow from that token and the extent of the node.
#include "studio/simplify/tree.h"

#include <algorithm>
#include <charconv>
#include <optional>

#include "base/text.h"
#include "kit/files/error.h"
#include "render/variants/glsl.h"

namespace studio::simplify {
namespace {

// glslang takes stack frames for each level, as does this file.
constexpr int kMostTokens = 100'000, kLongestStatement = 4000;

void check_length(const ShaderText& text) {
  int length = 0;
  for (int token = 0; token < text.size() && length <= kLongestStatement; ++token) {
    length = text[token] == ";" ? 0 : length + (text[token] == "," ? -1 : 1);
  }
  if (text.size() > kMostTokens || length > kLongestStatement) {
    kit::refuse("the shader is past the limit of {} tokens, or {} in one statement", kMostTokens, kLongestStatement);
  }
}

struct PrintedLine {
  int token = -1;
  size_t depth = 0;
  std::string_view text;
};

// "0:12    add ( temp float)". An unknown line number is "? ".
std::optional<PrintedLine> read_line(std::string_view line) {
  const size_t colon = line.find(':'), blank = line.find(' '), start = line.find_first_not_of(' ', blank);
  if (colon >= blank || start == std::string_view::npos) return std::nullopt;
  int number = 0;
  std::from_chars(line.data() + colon + 1, line.data() + blank, number);
  return PrintedLine{std::max(number - ShaderText::kFirstLine, -1), (start - blank) / 2, line.substr(start)};
}

// The lines that stand before a child of a loop or a choice.
std::optional<Role> role_named(std::string_view text) {
  if (text == "Loop Condition" || text == "Condition") return Role::Condition;
  if (text == "Loop Body") return Role::Body;
  if (text == "Loop Terminal Expression") return Role::Step;
  const bool is_other = text.starts_with("true case") || text.starts_with("false case") || text.starts_with("No loop");
  return is_other ? std::optional(Role::None) : std::nullopt;
}

Node read_node(std::string_view text) {
  const size_t bracket = std::min(text.find(" ("), text.size());
  Node node{.label = std::string(text.substr(0, bracket)), .type = std::string(text.substr(bracket))};
  if (node.label.starts_with('\'')) {
    node.name = node.label.substr(1, node.label.size() - 2);
    node.label = "Variable";
  } else if (node.label.starts_with("Function ") || node.label.starts_with("Constant:")) {
    const size_t colon = node.label.find(':');
    node.name = node.label.substr(std::min(colon + 2, node.label.size()));
    node.label.resize(colon);
  }
  return node;
}

double read_value(std::string_view text) {
  double value = 0;
  std::from_chars(text.data(), text.data() + text.size(), value);
  return text.find("#INF") != std::string_view::npos ? std::numeric_limits<double>::infinity() : value;
}

bool is_name(std::string_view token) {
  return !token.empty() && (token[0] == '_' || ((token[0] | 0x20) >= 'a' && (token[0] | 0x20) <= 'z'));
}

bool is_type_name(std::string_view token) {
  return token == "float" || token == "int" || token == "uint" || token == "bool" ||
         (token.size() <= 5 && token.find("vec") <= 1);
}

bool is_balanced(const ShaderText& text, Span span) {
  for (int token = span.first; token <= span.last; ++token) {
    if (text.partner(token) >= 0 && (text.partner(token) < span.first || text.partner(token) > span.last)) return false;
  }
  return true;
}

bool is_operator(std::string_view token) {
  return !token.empty() && std::string_view("+-*/%<>=!&|^~,").find(token[0]) != std::string_view::npos;
}

}  // namespace

int Node::width() const {
  if (is_constant()) return holds_floats && values.size() <= 4 ? static_cast<int>(values.size()) : 0;
  if (!type.ends_with(" float)") || type.find("array") != std::string::npos || type.find("matrix") != std::string::npos)
    return 0;
  const size_t vector = type.find("-component");
  return vector == std::string::npos ? 1 : type[vector - 1] - '0';
}

Tree::Tree(ShaderText text, const std::string& prelude) : text_(std::move(text)) {
  check_length(text_);
  read(render::print_syntax_tree(prelude + text_.one_token_a_line(), "the shader"));
  if (!nodes_.empty()) find_spans(0, {});
}

void Tree::read(std::string_view printed) {
  std::vector<int> open;  // by depth
  Role role = Role::None;
  for (const std::string_view text : tensorpass::split_lines(printed)) {
    const std::optional<PrintedLine> line = read_line(text);
    if (!line || (open.empty() && line->text != "Sequence")) continue;
    if (line->text == "Linker Objects") break;
    open.resize(std::min(open.size(), std::max<size_t>(line->depth, 1)));
    const int parent = open.empty() ? kNoNode : open.back();
    if (const std::optional<Role> named = role_named(line->text)) {
      role = *named;
    } else if (parent != kNoNode && (nodes_[parent].is_constant() || nodes_[parent].is_variable())) {
      Node& constant = nodes_[parent];
      constant.values.push_back(read_value(line->text));
      constant.holds_floats = constant.is_constant() && !line->text.ends_with(')');  // others say their type
    } else {
      const int index = size();
      Node& node = nodes_.emplace_back(read_node(line->text));
      node.token = line->token < text_.size() ? line->token : -1;
      node.role = std::exchange(role, Role::None);
      node.parent = parent;
      if (parent != kNoNode) {
        node.function = nodes_[parent].function;
        nodes_[parent].children.push_back(index);
      }
      if (node.label == "Function Definition") node.function = definitions_[node.name] = index;
      open.push_back(index);
      for (const int ancestor : open) nodes_[ancestor].end = size();
    }
  }
}

std::vector<Span> Tree::argument_spans(int close) const {
  std::vector<Span> spans;
  for (int before = text_.partner(close); before >= 0 && before + 1 < close;) {
    const int after = text_.find_outside_brackets(before + 1, ",");
    spans.push_back({before + 1, after - 1});
    before = after;
  }
  return spans;
}

bool Tree::is_call(Span span) const {
  return span && is_name(text_[span.first]) && !text_.is_macro(text_[span.first]) && text_[span.last] == ")" &&
         text_.partner(span.last) == span.first + 1;
}

// Of a call, whose token is its closing bracket. A built-in function of one argument has that argument's token.
Span Tree::own_span(const Node& node) const {
  const Span span{text_.partner(node.token) - 1, node.token};
  const bool has_own_token = node.children.size() != 1 || nodes_[node.children[0]].token != node.token;
  const bool may_be_call = !node.type.empty() && !node.is_variable() && node.label != "Function Definition";
  return may_be_call && has_own_token && is_call(span) ? span : Span();
}

// Empty if they are not known.
std::vector<Span> Tree::operand_spans(const Node& node, Span span) const {
  const int at = node.token;
  const std::string_view token = text_[at];
  const auto up_to = [&](int from, std::string_view ends) {
    return Span{from, text_.find_outside_brackets(from, ends) - 1};
  };
  while (span && text_[span.first] == "(" && text_.partner(span.first) == span.last)
    span = {span.first + 1, span.last - 1};
  if (node.is_assignment() && !node.is_step()) {
    const int sign = is_name(token) && text_[at + 1] == "=" ? at + 1 : at;  // a declaration has its name's token
    return text_[sign].ends_with('=') ? std::vector{Span{}, up_to(sign + 1, ",;")} : std::vector<Span>();
  }
  if (token == "return") return {up_to(at + 1, ";")};
  const bool constructs = is_call(span) && is_type_name(text_[span.first]);
  if (node.is_conversion()) {
    const bool is_spelled = constructs && !nodes_[node.children[0]].label.starts_with("Construct");
    return is_spelled ? argument_spans(span.last) : std::vector{span};
  }
  if (constructs && !node.label.starts_with("Construct")) return operand_spans(node, {span.first + 1, span.last});
  if (is_call(span)) return argument_spans(span.last);
  if (!span || at < span.first || at > span.last) return {};
  if (node.is_part()) {
    const int open = token == "[" ? at : at - 1;
    return (token == "[" || text_[open] == ".") ? std::vector{Span{span.first, open - 1}, Span{}} : std::vector<Span>();
  }
  if (token == "?") {
    const Span chosen = up_to(at + 1, ":?");
    if (text_[chosen.last + 1] == ":") return {{span.first, at - 1}, chosen, {chosen.last + 2, span.last}};
  }
  if (!is_operator(token)) return {};
  return at == span.first ? std::vector{Span{at + 1, span.last}}
                          : std::vector<Span>{{span.first, at - 1}, {at + 1, span.last}};
}

void Tree::find_spans(int index, Span span) {
  Node& node = nodes_[index];
  const bool shares_token =
      node.parent != kNoNode && nodes_[node.parent].token == node.token && !nodes_[node.parent].type.empty();
  node.span = span || shares_token ? span : own_span(node);
  std::vector<Span> spans = operand_spans(node, node.span);
  if (spans.size() != node.children.size()) spans.assign(node.children.size(), {});
  for (size_t i = 0; i < spans.size(); ++i) {
    const int operand = node.children[i];
    const bool is_tested = nodes_[operand].role == Role::Condition;
    const std::string_view keyword = text_[node.token];
    if (is_tested && (keyword == "if" || keyword == "while"))
      spans[i] = {node.token + 2, text_.partner(node.token + 1) - 1};
    if (is_tested && keyword == "for") {
      const int first = text_.find_outside_brackets(node.token + 2, ";") + 1;
      spans[i] = {first, text_.find_outside_brackets(first, ";") - 1};
    }
    find_spans(operand, is_balanced(text_, spans[i]) ? spans[i] : Span());
  }
}

int Tree::child(int node, Role role) const {
  const auto found = std::ranges::find(nodes_[node].children, role, [&](int each) { return nodes_[each].role; });
  return found != nodes_[node].children.end() ? *found : kNoNode;
}

int Tree::definition(int call) const {
  const auto found = nodes_[call].is_call() ? definitions_.find(nodes_[call].name) : definitions_.end();
  return found != definitions_.end() ? found->second : kNoNode;
}

int Tree::enclosing_loop(int node) const {
  do {
    node = nodes_[node].parent;
  } while (node != kNoNode && !nodes_[node].is_loop());
  return node;
}

int Tree::root_variable(int node) const {
  while (nodes_[node].is_part()) node = nodes_[node].children[0];
  return nodes_[node].is_variable() ? node : kNoNode;
}

int Tree::without_conversions(int node) const {
  while (nodes_[node].is_conversion()) node = nodes_[node].children[0];
  return node;
}

Span Tree::hull(int node) const {
  Span span{text_.size(), -1};
  const auto add = [&](int token) {
    if (token >= 0) span = {std::min(span.first, token), std::max(span.last, token)};
  };
  for (const int each : subtree(node)) add(nodes_[each].token);
  for (int token = span.first; token <= span.last; ++token) add(text_.partner(token));
  return span;
}

}  // namespace studio::simplify
