// Edits a pass file's text in place, which keeps its comments and the order of its tensors. The library has checked
// the file before it is parsed here.
#include "studio/simplify/kernel_pass.h"

#define TOML_ENABLE_FORMATTERS 0
#include <fmt/ranges.h>
#include <toml++/toml.h>

#include <algorithm>

#include "base/error.h"
#include "base/path.h"
#include "base/spelling.h"
#include "base/text.h"
#include "base/toml_text.h"
#include "kit/files/read_log.h"
#include "render/variants/glsl.h"
#include "studio/simplify/subject.h"

namespace studio::simplify {
namespace {

namespace fs = std::filesystem;

// As docs/kernels.md describes them.
constexpr std::string_view kKernelDeclarations = R"(#extension GL_EXT_buffer_reference : require
#extension GL_EXT_buffer_reference_uvec2 : require
#extension GL_EXT_control_flow_attributes : require
layout(buffer_reference) buffer Floats { float at[]; };
layout(buffer_reference) buffer Ints { int at[]; };
layout(buffer_reference) buffer Words { uint at[]; };
#define sample tp_sample
#define TP_DECLARE(T, Data, Element) \
  struct T { Data data; int count, channels, height, width, channel_stride, row_stride, column_stride, shape[8]; }; \
  Element load(T, int); float load(T, int, int, int); vec4 load(T, int, int); \
  float sample(T, float, float, int); vec4 sample(T, float, float); \
  void store(T, int, float); void store(T, int, int, int, float); void store(T, int, int, vec4);
TP_DECLARE(Tensor, Floats, float) TP_DECLARE(HalfTensor, Words, float) TP_DECLARE(IntTensor, Ints, int)
void store(IntTensor, int, int);
)";

const toml::node* find_key(const toml::node* table, std::string_view key) {
  if (table != nullptr && table->is_array() && !table->as_array()->empty()) table = table->as_array()->get(0);
  if (table == nullptr || !table->is_table()) return nullptr;
  for (const auto& [name, value] : *table->as_table()) {
    if (tensorpass::ascii_lowercase(name.str()) == key) return &value;
  }
  return nullptr;
}

std::string text_of(const toml::node* node) {
  if (node == nullptr) return {};
  return node->is_integer() ? std::to_string(node->as_integer()->get()) : node->value_or(std::string());
}

// Of a table, or of a list of names, whose values are then null.
std::vector<std::pair<std::string, const toml::node*>> entries_of(const toml::node* group) {
  std::vector<std::pair<std::string, const toml::node*>> entries;
  if (group != nullptr && group->is_table()) {
    for (const auto& [name, value] : *group->as_table()) entries.emplace_back(name.str(), &value);
  } else if (group != nullptr && group->is_array()) {
    for (const toml::node& item : *group->as_array()) entries.emplace_back(text_of(&item), &item);
  } else if (group != nullptr) {
    entries.emplace_back(text_of(group), nullptr);
  }
  return entries;
}

// The root, its stages and their operators; and for each whether it is an operator.
std::vector<std::pair<const toml::node*, bool>> code_tables(const toml::table& root) {
  std::vector<std::pair<const toml::node*, bool>> tables{{&root, false}};
  for (const auto& stage : entries_of(find_key(&root, "stages"))) tables.emplace_back(stage.second, false);
  for (size_t i = 0, stages = tables.size(); i < stages; ++i) {
    for (const auto& each : entries_of(find_key(tables[i].first, "operators"))) tables.emplace_back(each.second, true);
  }
  return tables;
}

// The parser counts lines, and code points in them, from 1.
size_t offset_of(std::string_view text, toml::source_position position) {
  size_t at = 0;
  for (uint32_t line = 1; line < position.line; ++line) at = text.find('\n', at) + 1;
  for (uint32_t column = 1; column < position.column; ++column) {
    ++at;
    while (at < text.size() && (text[at] & 0xc0) == 0x80) ++at;
  }
  return at;
}

std::string toml_string(std::string_view text) {
  std::string quoted = "\"";
  for (const char letter : text) quoted += letter == '"' ? "\\\"" : std::string(1, letter);
  return quoted + '"';
}

Range range_in(std::string_view text, const toml::node& node) {
  return {offset_of(text, node.source().begin), offset_of(text, node.source().end)};
}

// Of a stage's input tensors, the one that is bound to the parameter. Its table is null if the file has none for it.
std::pair<std::string, const toml::node*> parameter_input(const toml::node* stage, const std::string& name) {
  for (const auto& [tensor, table] : entries_of(find_key(stage, "inputs"))) {
    const toml::node* port = find_key(table, "parameter");
    if ((port != nullptr ? text_of(port) : tensor) == name) return {tensor, table};
  }
  return {name, nullptr};
}

// With `value` in place of each default that the stages give the parameter. An operator's parameters are not the
// pass's.
std::string with_defaults_replaced(const std::string& text, const std::string& name, const std::string& value) {
  const toml::table root = toml::parse(text);
  std::vector<Edit> edits;
  for (const auto& [stage, is_operator] : code_tables(root)) {
    if (is_operator) continue;
    const toml::node* given = find_key(parameter_input(stage, name).second, "value");
    for (const auto& [key, parameter] : entries_of(find_key(stage, "parameters"))) {
      if (key == name) given = parameter->is_table() ? find_key(parameter, "value") : parameter;
    }
    if (given != nullptr) edits.push_back({range_in(text, *given), {}, value});
  }
  return apply_edits(text, std::move(edits), {0, text.size()});
}

// The texts that may give a default to a network's parameter that has none. TOML takes a new key only where its table
// is written out, which may be at the input, at the inputs or at the stage.
std::vector<std::string> with_default_added(const std::string& text, const std::string& name,
                                            const std::string& value) {
  const toml::table root = toml::parse(text);
  std::vector<std::string> texts;
  for (const auto& [stage, is_operator] : code_tables(root)) {
    if (is_operator || find_key(stage, "model") == nullptr) continue;
    const auto [tensor, input] = parameter_input(stage, name);
    const toml::node* inputs = find_key(stage, "inputs");
    std::string inputs_key = "inputs";
    for (const auto& [key, each] : entries_of(stage)) {
      if (each == inputs) inputs_key = key;
    }
    const std::string own = "value = " + value, in_inputs = toml_string(tensor) + "." + own;
    for (const auto& [table, line] : {std::pair(input, own), std::pair(inputs, in_inputs),
                                      std::pair(stage, fmt::format("{}.{}", inputs_key, in_inputs))}) {
      if (table == nullptr || !table->is_table()) continue;
      const size_t start = offset_of(text, table->source().begin);
      std::string edited = text + '\n';
      if (table == &root) {
        edited.insert(0, line + '\n');
      } else if (text[start] == '{') {
        edited.insert(start + 1, " " + line + (table->as_table()->empty() ? " " : ","));
      } else if (text[start] == '[') {
        edited.insert(edited.find('\n', start) + 1, line + '\n');
      } else {
        continue;
      }
      edited.pop_back();
      texts.push_back(std::move(edited));
    }
  }
  return texts;
}

// Nothing if the pass has no such parameter of that many values, and empty if it has no default.
std::optional<std::vector<float>> default_of(const tp::Model& model, const std::string& name, size_t count) {
  for (const tp::Port& port : kit::take(model.ports(TP_INPUT))) {
    if (port.name != name || port.kind != TP_PORT_PARAMETER || port.channel_count != count) continue;
    if (port.default_values == nullptr) return std::vector<float>();
    return std::vector<float>(port.default_values, port.default_values + count);
  }
  return std::nullopt;
}

std::string declare_pass(const toml::node* table) {
  std::string fields = "Words scratch;";
  for (const char* side : {"inputs", "outputs"}) {
    for (const auto& [name, tensor] : entries_of(find_key(table, side))) {
      const std::string type = tensorpass::ascii_lowercase(text_of(find_key(tensor, "type")));
      fields += fmt::format(" {}Tensor {};", type == "float16" ? "Half" : type == "int32" ? "Int" : "", name);
    }
  }
  for (const auto& [name, parameter] : entries_of(find_key(table, "parameters"))) {
    const toml::node* value = parameter->is_table() ? find_key(parameter, "value") : parameter;
    fields +=
        fmt::format(" {} {};", float_type(value->is_array() ? static_cast<int>(value->as_array()->size()) : 1), name);
  }
  std::string block;
  char axis = 'x';
  for (const auto& side : entries_of(find_key(table, "block")))
    block += fmt::format("layout(local_size_{} = {}) in;\n", axis++, side.first);
  if (block.empty()) block = "layout(local_size_x = 32, local_size_y = 4) in;\n";
  return fmt::format("{}{}struct Pass {{ {} }};\n", kKernelDeclarations, block, fields);
}

// A field is an output if it is stored to, an input if it is otherwise used as a tensor, and else a parameter.
std::string infer_pass_file(const Options& options) {
  const ShaderText text(render::read_glsl(options.shader, false));
  std::set<std::string_view> passes, outputs, tensors, takers{"load", "sample", "store"};
  std::vector<std::string_view> fields;
  for (int token = 0; token < text.size(); ++token) {
    if (text[token] == "Tensor" && text[token - 1] == "(") takers.insert(text[token - 2]);
    if (text[token] == "Pass") passes.insert(text[token + 1]);
    const std::string_view field = text[token + 2];
    if (!passes.contains(text[token]) || text[token + 1] != "." || field == "scratch") continue;
    if (std::ranges::count(fields, field) == 0) fields.push_back(field);
    if (text[token - 2] == "store") outputs.insert(field);
    const bool is_first_argument = text[token - 1] == "(" && (text[token + 3] == "," || text[token + 3] == ")");
    if ((is_first_argument && takers.contains(text[token - 2])) || text[token + 4] == "width" ||
        text[token + 4] == "height") {
      tensors.insert(field);
    }
  }
  std::vector<std::string> input_names, output_names;
  std::string parameters;
  for (const std::string_view field : fields) {
    const auto given = options.parameters.find(std::string(field));
    if (given != options.parameters.end()) {
      parameters += fmt::format("parameters.{} = [{}]\n", field, fmt::join(given->second, ", "));
    } else if (tensors.contains(field)) {
      (outputs.contains(field) ? output_names : input_names).push_back(toml_string(field));
    } else {
      kit::refuse(
          "{}: no pass file beside it gives the parameter '{}' a value\n  add --set {}=NUMBER, or give its pass file",
          options.shader, field, field);
    }
  }
  if (input_names.empty() || output_names.empty()) {
    kit::refuse("{}: its inputs and outputs cannot be told from its code\n  give its pass file", options.shader);
  }
  return fmt::format("version = 1\nkernel = {}\ninputs = [{}]\noutputs = [{}]\n{}",
                     toml_string(tensorpass::file_name(options.shader)), fmt::join(input_names, ", "),
                     fmt::join(output_names, ", "), parameters);
}

std::string read_pass_text(const std::string& path) {
  return tensorpass::tidy_toml(kit::as_text(kit::read_file(path, tensorpass::limits::kTextBytes)), path);
}

// One of the kernel's own name comes first. Empty if none names it.
std::string find_pass_file(const std::string& kernel) {
  const fs::path file = tensorpass::native_path(kernel), folder = file.has_parent_path() ? file.parent_path() : ".";
  const kit::ReadLog unlogged;  // a file that is only looked at is no input
  std::set<std::pair<bool, std::string>> found;
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, ignored)) {
    const std::string path = tensorpass::utf8_path(entry.path());
    if (kit::lowercase_extension(path) != ".toml" || !entry.is_regular_file(ignored)) continue;
    const std::string text =
        tensorpass::to_utf8(kit::as_text(kit::read_file_start(path, tensorpass::limits::kTextBytes)));
    for (const char* before : {"\"", "'", "./"}) {
      if (text.find(before + tensorpass::file_name(kernel)) != std::string::npos)
        found.emplace(entry.path().stem() != file.stem(), path);
    }
  }
  return found.empty() ? std::string() : found.begin()->second;
}

}  // namespace

KernelPass::KernelPass(const Options& options) : path_(options.shader) {
  const bool is_bare = kit::lowercase_extension(path_) != ".toml";
  if (is_bare) path_ = find_pass_file(options.shader);
  text_ = path_.empty() ? infer_pass_file(options) : read_pass_text(path_);
  if (path_.empty()) path_ = options.shader + ".toml";
  load();
  for (const auto& [name, values] : options.parameters) set_default(name, values);
  read(is_bare ? tensorpass::file_name(options.shader) : options.kernel);
}

tp::Model KernelPass::load() const { return load(text_); }

tp::Model KernelPass::load(const std::string& text) const {
  return kit::take(tp::Model::load({.path = path_.c_str(), .data = text.data(), .data_bytes = text.size()}));
}

std::vector<std::string> KernelPass::other_files() const {
  std::vector<std::string> files;
  for (const Path& path : other_paths_) files.push_back(path.file);
  return files;
}

// The library says whether an edit has had its effect.
void KernelPass::set_default(const std::string& name, const std::vector<float>& values) {
  if (!default_of(load(), name, values.size()))
    kit::refuse("{}: it has no parameter '{}' of {} values", path_, name, values.size());
  const std::string numbers = fmt::format("{}", fmt::join(values, ", ")),
                    value = values.size() == 1 ? numbers : "[" + numbers + "]";
  text_ = with_defaults_replaced(text_, name, value);
  if (default_of(load(), name, values.size()) == values) return;
  for (std::string& text : with_default_added(text_, name, value)) {
    try {
      if (default_of(load(text), name, values.size()) != values) continue;
    } catch (const tensorpass::Error& error) {
      if (error.code() != tensorpass::ErrorCode::InvalidInput) throw;
      continue;
    }
    text_ = std::move(text);
    return;
  }
  kit::refuse("{}: the parameter '{}' has no default for --set to replace\n  give its input a 'value' there", path_,
              name);
}

void KernelPass::read(const std::string& wanted) {
  const toml::table root = toml::parse(text_);
  const auto range_of = [&](const toml::node& node) { return range_in(text_, node); };
  std::set<std::string> kernels;
  const toml::node* table = nullptr;
  bool is_operator = false;
  for (const auto& [each, operates] : code_tables(root)) {
    for (const std::string_view key : {"model", "function", "kernel"}) {
      const toml::node* value = find_key(each, key);
      if (value == nullptr) continue;
      const std::string file =
          tensorpass::utf8_path(tensorpass::native_path(path_).parent_path() / tensorpass::native_path(text_of(value)));
      if (key != "kernel" || kit::lowercase_extension(file) == ".cu" ||
          (!wanted.empty() && tensorpass::file_name(file) != tensorpass::file_name(wanted))) {
        other_paths_.push_back({range_of(*value), file});
        continue;
      }
      kernels.insert(tensorpass::file_name(kernel_path_ = file));
      kernel_ranges_.push_back(range_of(*value));
      std::tie(table, is_operator) = std::pair(each, operates);
    }
  }
  if (kernels.empty()) kit::refuse("{}: it has no GLSL kernel{}", path_, wanted.empty() ? "" : " called " + wanted);
  if (kernels.size() > 1)
    kit::refuse("{}: it has several GLSL kernels\n  choose one with --kernel: {}", path_, fmt::join(kernels, ", "));
  prelude_ = declare_pass(table);

  if (is_operator || kernel_ranges_.size() > 1 || find_key(table, "grid") != nullptr) return;
  if (table->as_table()->is_inline()) separator_ = ", ";
  if (const toml::node* block = find_key(table, "block")) block_range_ = range_of(*block);
  const auto outputs = entries_of(find_key(table, "outputs"));
  for (const auto& [name, tensor] : outputs) {
    const auto shape = entries_of(find_key(tensor, "shape"));
    if (find_key(tensor, "buffer") != nullptr || find_key(tensor, "features") != nullptr) return;
    if (!shape.empty() && (shape.size() != 4 || outputs.size() > 1)) return;
    const size_t height = tensorpass::ascii_lowercase(text_of(find_key(tensor, "layout"))) == "nhwc" ? 1 : 2;
    if (!shape.empty()) output_size_ = {shape[height + 1].first, shape[height].first};
  }
  for (const auto& output : outputs) pixel_outputs_.push_back(output.first);
}

std::string KernelPass::format(const std::string& folder, const std::string& kernel, uint32_t tile) const {
  std::vector<Edit> edits;
  std::string value = toml_string(kernel);
  if (tile != 0) {
    value += fmt::format(R"({0}grid = ["({1} + {3}) / {4}", "({2} + {3}) / {4}"])", separator_, output_size_[0],
                         output_size_[1], tile - 1, tile);
    if (block_range_.end != 0) {
      edits.push_back({block_range_, {}, "[8, 8]"});
    } else {
      value += separator_ + "block = [8, 8]";
    }
  }
  for (const Range& range : kernel_ranges_) edits.push_back({range, {}, value});
  for (const auto& [range, file] : other_paths_) {
    std::error_code error;
    const fs::path native = tensorpass::native_path(file),
                   relative = fs::proximate(fs::absolute(native), fs::absolute(tensorpass::native_path(folder)), error);
    if (fs::exists(native, error))
      edits.push_back({range, {}, toml_string(tensorpass::utf8_path(relative.generic_u8string()))});
  }
  return apply_edits(text_, std::move(edits), {0, text_.size()});
}

}  // namespace studio::simplify
