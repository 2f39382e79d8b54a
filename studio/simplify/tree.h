// glslang's syntax tree of a shader, with each node tied to its place in the text.
#pragma once

#include <map>
#include <ranges>

#include "studio/simplify/text.h"

namespace studio::simplify {

constexpr int kNoNode = -1;

// What a node is to the loop or the choice above it.
enum class Role : uint8_t { None, Condition, Body, Step };

// Nodes are in pre-order, so a node's subtree is those from it up to `end`.
struct Node {
  std::string label;  // as glslang prints it, such as "add" or "sine"
  std::string type;
  std::string name;            // of a variable, or the signature of a function that is called or defined
  std::vector<double> values;  // of a constant
  bool holds_floats = false;
  int token = -1;  // that glslang blames; -1 outside the user's text
  Span span;       // of an expression; none if it is a part of a macro's expansion
  Role role = Role::None;
  int parent = kNoNode, end = 0;
  int function = kNoNode;  // the definition that holds it
  std::vector<int> children;

  bool is_constant() const { return label == "Constant"; }
  bool is_variable() const { return label == "Variable"; }
  bool is_call() const { return label == "Function Call"; }
  bool is_loop() const { return label.starts_with("Loop with"); }
  bool is_choice() const { return label.starts_with("Test condition"); }
  bool is_conversion() const { return label.starts_with("Convert"); }
  bool is_step() const { return label.ends_with("-Increment") || label.ends_with("-Decrement"); }
  bool is_plain_assignment() const { return label.starts_with("move second child"); }
  bool is_assignment() const { return is_step() || label.find("second child") != std::string::npos; }
  bool is_sum() const { return label == "add" || label == "subtract"; }
  // It takes a part of its first child.
  bool is_part() const { return label == "vector swizzle" || label.find("direct index") != std::string::npos; }
  // 1 for a float, up to 4 for a vector of them, and otherwise 0.
  int width() const;
  // Without the parameters' types.
  std::string function_name() const { return name.substr(0, name.find('(')); }
};

class Tree {
 public:
  // `prelude` declares what the text is given. Refuses a shader that does not compile.
  Tree(ShaderText text, const std::string& prelude);

  const ShaderText& text() const { return text_; }
  int size() const { return static_cast<int>(nodes_.size()); }
  const Node& operator[](int node) const { return nodes_[node]; }
  auto all() const { return std::views::iota(0, size()); }
  auto subtree(int node) const { return std::views::iota(node, nodes_[node].end); }
  bool holds(int outer, int inner) const { return inner >= outer && inner < nodes_[outer].end; }

  // These give kNoNode if there is none.
  int child(int node, Role role) const;
  int definition(int call) const;
  int enclosing_loop(int node) const;
  // Of which the node is a part, as `v` is for `v.xy`.
  int root_variable(int node) const;

  int without_conversions(int node) const;
  // Of a function's definition.
  const std::vector<int>& parameters(int function) const { return nodes_[function + 1].children; }
  // From the first token of the subtree to its last, with the partners of all brackets between.
  Span hull(int node) const;
  // "main_function: " and the node's text, for people.
  std::string place(int node) const { return nodes_[nodes_[node].function].function_name() + ": "; }

 private:
  void read(std::string_view printed);
  void find_spans(int index, Span span);
  bool is_call(Span span) const;
  Span own_span(const Node& node) const;
  std::vector<Span> operand_spans(const Node& node, Span span) const;
  std::vector<Span> argument_spans(int close) const;

  ShaderText text_;
  std::vector<Node> nodes_;
  std::map<std::string, int> definitions_;
};

}  // namespace studio::simplify
