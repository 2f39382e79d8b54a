// Fills in user.cu, user.comp and user_function.inc.
#include "codegen/user_code.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "base/cache.h"
#include "embedded/user_comp.h"
#include "embedded/user_cu.h"
#include "embedded/user_function_inc.h"
#include "embedded/user_pixels_inc.h"

namespace tensorpass::compiler {
namespace {

// After a file's mark, these stand for generated code that fails only through the user's fault.
constexpr std::string_view kNamesMark = "_names";
constexpr std::string_view kEntryMark = "_entry";

constexpr std::string_view kNameLetters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";

// By Element.
constexpr std::array kTensorTypes{"Tensor", "IntTensor", "IntTensor", "HalfTensor"};
constexpr std::array kCudaElements{"float", "int", "int", "half"};
constexpr std::array kGlslBuffers{"Floats", "Ints", "Ints", "Words"};

std::string line_mark(const Routine& routine, std::string_view part) {
  return fmt::format("#line 1 \"{}{}\"\n", routine.files[0].mark, part);
}

// Sets a function's names apart. Two files that are alike may include different ones.
std::string suffix_of(const Routine& function) { return digest({function.source}).substr(0, 12); }

// A name for profilers, such as user_blur.
std::string kernel_name(std::string_view path) {
  path.remove_prefix(path.find_last_of("/\\") + 1);
  std::string name = "user_";
  for (const char letter : path.substr(0, std::min<size_t>(path.rfind('.'), 40))) {
    const char lower = static_cast<char>(letter | 0x20);
    name += (lower >= 'a' && lower <= 'z') || (letter >= '0' && letter <= '9') ? letter : '_';
  }
  return name;
}

// Writes the struct Pass, and the expression that makes one.
class PassWriter {
 public:
  PassWriter(const op::Call& call, std::vector<Argument>& arguments)
      : cuda_(call.routine->kind == RoutineKind::CudaKernel), arguments_(arguments) {
    const Routine& routine = *call.routine;
    for (const auto* side : {&routine.inputs, &routine.outputs}) {
      for (const RoutineTensor& tensor : *side) add_tensor(tensor, call.shapes[next_word_]);
    }
    add_field(cuda_ ? "void*" : "Words", "scratch", address(cuda_ ? "char" : "Words"));
    for (const RoutineParameter& parameter : routine.parameters) add_parameter(parameter);
  }

  std::string type() const { return "struct Pass { " + fields_ + "};\n"; }
  std::string value() const { return construct("Pass", values_); }

 private:
  static std::string word(size_t index) { return fmt::format("tp_arguments.words[{}]", index); }

  std::string construct(std::string_view type, const std::vector<std::string>& parts) const {
    return fmt::format("{}{}{}{}", type, cuda_ ? '{' : '(', fmt::join(parts, ", "), cuda_ ? '}' : ')');
  }
  std::string address(std::string_view type) { return fmt::format("TP_ADDRESS({}, {})", type, word(next_word_++)); }

  std::string extent(const Dim& dim) {
    if (const auto fixed = dim.constant()) return std::to_string(std::min<int64_t>(*fixed, INT32_MAX));
    auto found = std::ranges::find(arguments_, dim, &Argument::extent);
    if (found == arguments_.end()) found = arguments_.insert(found, {.extent = dim});
    return word(static_cast<size_t>(found - arguments_.begin()));
  }
  // Multiplied in the kernel, since a shader has room for few arguments.
  std::string product(const Shape& factors) {
    std::string text = "1";
    for (const Dim& factor : factors) text += " * " + extent(factor);
    return text;
  }

  void add_field(std::string_view type, std::string_view name, std::string value) {
    fields_ += fmt::format("{} {}; ", type, name);
    values_.push_back(std::move(value));
  }

  void add_tensor(const RoutineTensor& tensor, const Shape& shape) {
    const auto element = static_cast<size_t>(tensor.element);
    const auto [batch, channels, height, width] = picture_extents(shape, tensor.channels_last);
    const Dim step = tensor.channels_last ? channels : 1;
    std::vector<std::string> axes;
    for (size_t axis = 0; axis < kMostRoutineAxes; ++axis)
      axes.push_back(extent(axis < shape.size() ? shape[axis] : 1));
    add_field(kTensorTypes[element], tensor.name,
              construct(kTensorTypes[element],
                        {address((cuda_ ? kCudaElements : kGlslBuffers)[element]), product(shape), extent(channels),
                         extent(height), extent(width), tensor.channels_last ? "1" : product({height, width}),
                         product({width, step}), extent(step), construct(cuda_ ? "" : "int[8]", axes)}));
  }

  void add_parameter(const RoutineParameter& parameter) {
    std::vector<std::string> numbers;
    while (numbers.size() < parameter.values.size()) numbers.push_back(fmt::format("TP_FLOAT({})", word(next_word_++)));
    if (numbers.size() == 1) return add_field("float", parameter.name, numbers[0]);
    const std::string type = fmt::format("{}{}", cuda_ ? "float" : "vec", numbers.size());
    add_field(type, parameter.name, construct(type, numbers));
  }

  bool cuda_;
  std::vector<Argument>& arguments_;
  size_t next_word_ = 0;
  std::string fields_;
  std::vector<std::string> values_;
};

bool is_name(std::string_view token) { return !token.empty() && kNameLetters.find(token[0]) != std::string_view::npos; }

// Takes a name, a number, a comment, a directive's line or one other letter from the front. Empty at the end.
std::string_view take_token(std::string_view& text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t\n"), text.size()));
  size_t length = is_name(text) ? text.find_first_not_of(kNameLetters) : 1;
  if (text.starts_with("/*")) length = std::min(text.find("*/", 2), text.size()) + 2;
  if (text.starts_with("//") || text.starts_with('#')) {
    length = text.find('\n');
    while (length != std::string_view::npos && text[length - 1] == '\\') length = text.find('\n', length + 1);
  }
  const std::string_view token = text.substr(0, length);
  text.remove_prefix(token.size());
  return token;
}

// The functions, constants and structs at a source's top level, and its macros. What is under an #if is left out: it
// may be for the other language, or guard itself.
struct GlobalNames {
  std::set<std::string> declared, macros;
};

GlobalNames find_global_names(std::string_view source) {
  GlobalNames found;
  int conditions = 0;
  int depth = 0;
  std::string_view type;
  std::string_view name;
  for (std::string_view token = take_token(source); !token.empty(); token = take_token(source)) {
    if (token[0] == '#') {
      token.remove_prefix(1);
      const std::string_view word = take_token(token);
      conditions += word.starts_with("if") ? 1 : word == "endif" ? -1 : 0;
      if (word == "define" && conditions == 0) found.macros.emplace(take_token(token));
    } else if (token.size() == 1 || is_name(token)) {
      const bool opens = token == "(" || token == "{" || token == "[";
      const bool declares = (opens || token == "=") && is_name(type) && is_name(name) && name != "operator";
      if (declares && depth == 0 && conditions == 0) found.declared.emplace(name);
      depth += opens ? 1 : token == ")" || token == "}" || token == "]" ? -1 : 0;
      type = std::exchange(name, token);
    }
  }
  return found;
}

void replace_all(std::string& text, const std::string& from, const std::string& to) {
  for (size_t at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size())) {
    text.replace(at, from.size(), to);
  }
}

// NVRTC writes "file(12)", where editors expect "file:12".
void use_colons(std::string& message, const std::string& mark) {
  for (size_t at = message.find(mark + "("); at != std::string::npos; at = message.find(mark + "(", at)) {
    const size_t end = message.find(')', at);
    if (end == std::string::npos) return;
    message.erase(end, 1);
    message[at + mark.size()] = ':';
  }
}

// Replaces "mark:12", whose line is not one of the user's.
void replace_place(std::string& message, const std::string& mark, const std::string& place) {
  for (size_t at = message.find(mark); at != std::string::npos; at = message.find(mark, at + place.size())) {
    const size_t end = message.find_first_not_of("0123456789", at + mark.size() + 1);
    message.replace(at, end - at, place);
  }
}

void name_files(const Routine& routine, std::string& message) {
  for (const SourceFile& file : routine.files) {
    for (const std::string_view part : {kNamesMark, kEntryMark, std::string_view()}) {
      use_colons(message, file.mark + std::string(part));
    }
    const char* entry = routine.kind == RoutineKind::Function ? "float apply(float, ...)"
                        : routine.grid                        ? "void run(Pass pass)"
                                                              : "void pixel(Pass pass, int x, int y)";
    replace_place(message, file.mark + std::string(kNamesMark),
                  file.path + ": in the names that the pass file gives it");
    replace_place(message, file.mark + std::string(kEntryMark),
                  fmt::format("{}: in the call to its `{}`, after its last line", file.path, entry));
    replace_all(message, file.mark, file.path);
  }
}

}  // namespace

std::vector<Argument> call_arguments(const Graph& graph, const Step& step) {
  const Node& node = graph[*step.anchor];
  std::vector<Argument> arguments;
  for (const StorageId tensor : step.tensors)
    arguments.push_back({.kind = Argument::Kind::TensorOffset, .index = tensor});
  for (const ValueId parameter : std::span(node.inputs).subspan(node.as<op::Call>()->routine->inputs.size())) {
    const auto* port = graph[parameter].as<op::Input>();
    for (int word = 0; word < element_count(graph[parameter].shape).constant(); ++word) {
      if (port != nullptr) {
        arguments.push_back({.kind = Argument::Kind::Input, .index = port->port, .word = word});
      } else {
        const float value = graph[parameter].as<op::Constant>()->tensor->floats[static_cast<size_t>(word)];
        arguments.push_back({.extent = std::bit_cast<uint32_t>(value)});
      }
    }
  }
  return arguments;
}

KernelText generate_user_kernel(const op::Call& call, std::vector<Argument>& arguments) {
  const Routine& routine = *call.routine;
  const PassWriter pass(call, arguments);
  const std::string name = kernel_name(routine.name);
  const std::string entry =
      routine.grid ? "run(pass);"
                   : fmt::format("if (TP_X < pass.{0}.width && TP_Y < pass.{0}.height) pixel(pass, TP_X, TP_Y);",
                                 routine.outputs[0].name);
  const auto [x, y, z] = routine.block;
  const Pieces pieces{
      {"constants", fmt::format("#define TP_KERNEL_NAME {}\n#define TP_WORDS {}\n#define TP_BLOCK_X {}\n"
                                "#define TP_BLOCK_Y {}\n#define TP_BLOCK_Z {}\n",
                                name, (arguments.size() + 1) / 2 * 2, x, y, z)},
      {"pixels", std::string(embedded::user_pixels_inc)},
      {"pass", line_mark(routine, kNamesMark) + pass.type()},
      {"user", routine.source + "\n" + line_mark(routine, kEntryMark)},
      {"call", fmt::format("Pass pass = {};\n{}{}", pass.value(), line_mark(routine, kEntryMark), entry)}};
  return {.name = name,
          .source = expand(routine.kind == RoutineKind::CudaKernel ? embedded::user_cu : embedded::user_comp, pieces),
          .threads = x,
          .groups = call.grid};
}

std::string function_name(const Routine& function) { return "call_" + suffix_of(function); }

std::string define_function(const Routine& function, size_t operand_count, std::set<std::string>& taken) {
  std::set<std::string> hidden{"apply",       "advance", "args",      "cosine", "divide",  "encode",
                               "exponential", "is_nan",  "logarithm", "power",  "sigmoid", "sine"};
  std::string rename;
  std::string restore;
  const GlobalNames names = find_global_names(function.source);
  for (const std::string& name : names.declared) {
    if (!taken.insert(name).second) hidden.insert(name);
  }
  for (const std::string& name : names.macros) {
    if (!taken.insert(name).second) rename += fmt::format("#undef {}\n", name);
  }
  for (const std::string& name : hidden) {
    rename += fmt::format("#undef {0}\n#define {0} {0}_{1}\n", name, suffix_of(function));
    restore += fmt::format("#undef {}\n", name);
  }
  std::vector<std::string> operands;
  while (operands.size() < operand_count) operands.push_back(fmt::format("x{}", operands.size()));
  const std::string user =
      fmt::format("{}\n{}DEVICE float {}(float {}) {{ return apply({}); }}\n#line 1 \"generated\"\n", function.source,
                  line_mark(function, kEntryMark), function_name(function), fmt::join(operands, ", float "),
                  fmt::join(operands, ", "));
  return expand(embedded::user_function_inc, {{"rename", rename}, {"user", user}, {"restore", restore}});
}

void rethrow_for_user(const Graph& graph, const Error& error) {
  std::string message = error.what();
  const Routine* blamed = nullptr;
  for (const Node& node : graph.nodes) {
    const auto* call = node.as<op::Call>();
    const auto* scalar = node.as<op::Elementwise>();
    const Routine* routine = call != nullptr     ? call->routine.get()
                             : scalar != nullptr ? scalar->function.get()
                                                 : nullptr;
    if (routine == nullptr) continue;
    const bool is_named = std::ranges::any_of(
        routine->files, [&](const SourceFile& file) { return message.find(file.mark) != std::string::npos; });
    if (!is_named && (routine->files.empty() || message.find(kernel_name(routine->name)) == std::string::npos))
      continue;
    name_files(*routine, message);
    blamed = routine;
  }
  if (blamed == nullptr || error.code() != ErrorCode::Internal) throw Error(error);
  message.erase(0, message.find('\n'));
  message.erase(message.find_last_not_of(" \n") + 1);
  replace_all(message, "\n\n", "\n");
  replace_all(message, "\nERROR: ", "\n");
  replace_all(message, "\n", "\n  ");
  throw Error(ErrorCode::InvalidInput, blamed->name + " does not compile" + message);
}

}  // namespace tensorpass::compiler
