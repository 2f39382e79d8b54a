// Collects a kernel's arguments and tables, and assembles its source.
#include "codegen/kernel_frame.h"

#include <algorithm>

#include "base/error.h"
#include "codegen/user_code.h"
#include "embedded/integers_inc.h"
#include "embedded/prelude_comp.h"
#include "embedded/prelude_cu.h"

namespace tensorpass::compiler {

std::string expand(std::string_view core, const Pieces& pieces) {
  constexpr std::string_view kMark = "#include <generated/";
  std::string text;
  for (size_t mark = core.find(kMark); mark != std::string_view::npos; mark = core.find(kMark)) {
    const size_t name = mark + kMark.size();
    const size_t end = core.find('>', name);
    text += core.substr(0, mark);
    text += pieces.at(std::string(core.substr(name, end - name)));
    core.remove_prefix(end + 1);
  }
  return text += core;
}

std::string declare(std::initializer_list<std::pair<std::string_view, int>> constants) {
  std::string text;
  for (const auto& [name, value] : constants) text += fmt::format("const int {} = {};\n", name, value);
  return text;
}

std::array<Dim, 3> linear_grid(const Dim& count) {
  const Dim rows = ceil_div(count, 65535);
  return {ceil_div(count, max(rows, 1)), rows, 1};
}

int KernelFrame::add_argument(const Argument& wanted) {
  auto found = std::find_if(arguments_.begin() + 1, arguments_.end(), [&](const Argument& other) {
    return other.kind == wanted.kind && other.index == wanted.index && other.word == wanted.word &&
           other.extent == wanted.extent;
  });
  if (found == arguments_.end()) found = arguments_.insert(found, wanted);
  return static_cast<int>(found - arguments_.begin());
}

Expr KernelFrame::argument(Code& code, const Argument& wanted, Range range) {
  return code.variable(fmt::format("args.words[{}]", add_argument(wanted)), ExprType::Int, range);
}

Expr KernelFrame::number(Code& code, const Dim& dim, Range range) {
  const Dim::Form form = dim.form();
  if (form.kind == Dim::Kind::Constant) return code.integer(form.value);
  if (form.kind == Dim::Kind::Symbol) return argument(code, {.extent = dim}, kNotNegative);
  if (!few_arguments_) return argument(code, {.extent = dim}, range);

  const std::map<Dim::Kind, ScalarOp> operations{{Dim::Kind::Add, ScalarOp::Add},
                                                 {Dim::Kind::Multiply, ScalarOp::Multiply},
                                                 {Dim::Kind::FloorDivide, ScalarOp::FloorDivide},
                                                 {Dim::Kind::Min, ScalarOp::Min},
                                                 {Dim::Kind::Max, ScalarOp::Max}};
  const Expr value = code.apply(operations.at(form.kind), {number(code, form.left), number(code, form.right)});
  return code.call("{0}", ExprType::Int, {value}, range);
}

Expr KernelFrame::port_word(Code& code, Argument::Kind side, int port, int word) {
  return argument(code, {.kind = side, .index = port, .word = word}, {});
}

Expr KernelFrame::tensor(Code& code, StorageId storage) {
  const Expr offset = argument(code, {.kind = Argument::Kind::TensorOffset, .index = storage}, {});
  return code.call("advance(args.arena, {0})", ExprType::Pointer, {offset});
}

Texels KernelFrame::texels(Argument::Kind side, int port) const {
  const bool is_output = side == Argument::Kind::Output;
  return plan.texels.of((is_output ? graph.outputs : graph.inputs)[port].name, is_output);
}

std::string KernelFrame::image(Argument::Kind side, int port) {
  const bool input = side == Argument::Kind::Input;
  const size_t binding = port + (input ? 0 : graph.inputs.size());
  std::string name = fmt::format("image{}", binding);
  const char* prefix = std::array{"", "u", "i"}[static_cast<size_t>(texels(side, port))];
  declarations_.insert(fmt::format("layout(set = 0, binding = {}) uniform {}{}{} {};\n", binding,
                                   input ? "" : "writeonly ", prefix, input ? "texture2D" : "image2D", name));
  return name;
}

void KernelFrame::define(const std::string& name, const std::function<std::string()>& text) {
  if (defined_.insert(name).second) definitions_ += text();
}

std::string KernelFrame::function(const Routine& routine, size_t operand_count) {
  define(function_name(routine), [&] { return define_function(routine, operand_count, user_names_); });
  return function_name(routine);
}

int KernelFrame::add_table(std::span<const std::byte> bytes) {
  const size_t first_cell = tables_.size() / kCellBytes;
  tables_.insert(tables_.end(), bytes.begin(), bytes.end());
  tables_.resize((first_cell + (std::max<size_t>(bytes.size(), 1) + kCellBytes - 1) / kCellBytes) * kCellBytes);
  return static_cast<int>(first_cell);
}

Expr KernelFrame::table(Code& code, int first_cell) {
  return code.call("advance(args.constants, {0})", ExprType::Pointer, {code.variable("args.words[0]") + first_cell});
}

Expr KernelFrame::constant(Code& code, ValueId value) {
  if (!constants_.contains(value)) {
    const Tensor& tensor = *graph[value].as<op::Constant>()->tensor;
    std::vector<int32_t> ints(tensor.ints.size());
    std::ranges::transform(tensor.ints, ints.begin(), [](int64_t wide) {
      return static_cast<int32_t>(std::clamp<int64_t>(wide, INT32_MIN, INT32_MAX));
    });
    constants_[value] = add_table(tensor.type == Type::Float ? std::as_bytes(std::span(tensor.floats))
                                                             : std::as_bytes(std::span<const int32_t>(ints)));
  }
  return table(code, constants_[value]);
}

std::string KernelFrame::source(std::string_view core, const Pieces& pieces) const {
  const std::string body = expand(core, pieces);
  // An even count, so that the struct has no padding.
  std::string declarations = declare({{"kArgumentWords", static_cast<int>(arguments_.size() + 1) / 2 * 2}});
  for (const std::string& declaration : declarations_) declarations += declaration;
  const std::string_view prelude = language == Language::Glsl ? embedded::prelude_comp : embedded::prelude_cu;
  const char* tensor_cores = step.conv ? "#define TENSOR_CORES\n" : "";
  return expand(prelude, {{"switches", tensor_cores},
                          {"declarations", declarations},
                          {"integers", std::string(embedded::integers_inc)}}) +
         "\n" + definitions_ + body;
}

std::vector<Argument> KernelFrame::arguments(int64_t first_cell) const {
  std::vector<Argument> result = arguments_;
  result[0].extent = first_cell;
  return result;
}

}  // namespace tensorpass::compiler
