// What one kernel's blocks of code share: its arguments, its constants and the tensors that it touches.
#pragma once

#include <functional>
#include <map>
#include <set>
#include <span>
#include <string>
#include <string_view>

#include "codegen/code.h"
#include "codegen/program.h"
#include "plan/plan.h"

namespace tensorpass::compiler {

// Text for each `#include <generated/NAME>` line of a core.
using Pieces = std::map<std::string, std::string>;

std::string expand(std::string_view core, const Pieces& pieces);
// "const int kName = value;" for each, which both languages accept.
std::string declare(std::initializer_list<std::pair<std::string_view, int>> constants);

class KernelFrame {
 public:
  // With `few_arguments`, extents are worked out in the kernel from the graph's symbols.
  KernelFrame(const Graph& planned, const Plan& whole, const Step& own, Language dialect, bool few_arguments)
      : graph(planned), plan(whole), step(own), language(dialect), few_arguments_(few_arguments) {}

  const Graph& graph;
  const Plan& plan;
  const Step& step;
  const Language language;

  Expr number(Code& code, const Dim& dim, Range range = {});
  Expr extent(Code& code, const Dim& dim) { return number(code, dim, kNotNegative); }
  // A number that stays out of the source, so that kernels which differ only in it are one kernel.
  Expr setting(Code& code, int value) { return argument(code, {.extent = value}, {}); }
  Expr port_word(Code& code, Argument::Kind side, int port, int word);
  Expr tensor(Code& code, StorageId storage);
  // The index of its offset among the argument words.
  int tensor_argument(StorageId storage) {
    return add_argument({.kind = Argument::Kind::TensorOffset, .index = storage});
  }
  // Declares the port's image, and gives its name.
  std::string image(Argument::Kind side, int port);
  Texels texels(Argument::Kind side, int port) const;

  // Puts text between the prelude and the core, unless it has been given for this name before.
  void define(const std::string& name, const std::function<std::string()>& text);
  // Defines a user's pointwise function, and gives its name.
  std::string function(const Routine& routine, size_t operand_count);

  // Pointers to tables that the program's constants hold. Each starts on a cell, and ends on one.
  Expr constant(Code& code, ValueId value);
  Expr table(Code& code, int first_cell);
  int add_table(std::span<const std::byte> bytes);

  // The prelude, declarations and `core`, with `pieces` filled in.
  std::string source(std::string_view core, const Pieces& pieces) const;
  // `first_cell` is where tables() will lie among the program's constants.
  std::vector<Argument> arguments(int64_t first_cell) const;
  const std::vector<std::byte>& tables() const { return tables_; }

 private:
  int add_argument(const Argument& wanted);
  Expr argument(Code& code, const Argument& wanted, Range range);

  bool few_arguments_;
  std::vector<Argument> arguments_{{}};  // the first is the tables' place
  std::vector<std::byte> tables_;
  std::map<ValueId, int> constants_;
  std::set<std::string> declarations_, defined_;
  std::set<std::string> user_names_;  // that its functions declare
  std::string definitions_;
};

// A kernel and its grid.
struct KernelText {
  std::string name;
  std::string source;
  int threads = 0, subgroup_size = 0, shared_bytes = 0;
  std::array<Dim, 3> groups{1, 1, 1};
};

// A grid of at least `count` workgroups that is within every device's limits; linear_group() numbers them.
std::array<Dim, 3> linear_grid(const Dim& count);

}  // namespace tensorpass::compiler
