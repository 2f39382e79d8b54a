// Builds a Routine from its table. For a stage, what is left of the table is then read as a network's bindings are.
#include "pass/pass_file_routine.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "base/spelling.h"
#include "model/bindings/tensors.h"
#include "model/onnx/custom_operator.h"
#include "pass/kernel_source.h"
#include "pass/size_expression.h"

namespace tensorpass {
namespace {

constexpr size_t kMostRoutineTensors = 32;

// A table of tensors, or a list of their names.
std::vector<Setting> tensor_tables(const Setting* group) {
  if (group == nullptr) return {};
  std::vector<Setting> tables;
  if (group->kind == Setting::Kind::Table) {
    tables = group->children;
  } else {
    for (const Setting& name : group->as_list()) tables.push_back({.key = name.as_text(), .place = name.place});
  }
  if (tables.size() > kMostRoutineTensors) group->refuse(fmt::format("the limit is {} tensors", kMostRoutineTensors));
  return tables;
}

// An input of several images is a list of tables, of which the first has the tensor's own keys.
const Setting& first_part(const Setting& table) {
  if (table.as_list().empty()) table.refuse(fmt::format("'{}' is empty", table.key));
  return table.as_list()[0];
}

RoutineTensor read_routine_tensor(const Setting& table, std::span<const RoutineTensor> inputs, bool is_output) {
  const Setting& own = first_part(table);
  RoutineTensor tensor{.name = table.key};
  if (const Setting* type = own.find("type")) {
    tensor.element = std::array{Element::Float32, Element::Float16,
                                Element::Int32}[type->as_choice(Keys{"float32", "float16", "int32"})];
  }
  if (const Setting* layout = own.find("layout")) tensor.channels_last = layout->as_choice(kLayoutNames) == 1;
  if (const Setting* shape = is_output ? own.find("shape") : nullptr) {
    if (shape->as_list().size() > kMostRoutineAxes)
      shape->refuse(fmt::format("the limit is {} axes", kMostRoutineAxes));
    tensor.shape.emplace();
    for (const Setting& extent : shape->as_list()) tensor.shape->push_back(read_size(extent, inputs));
  } else if (is_output && inputs.empty()) {
    table.refuse(fmt::format("there is no input for '{}' to take its size from\n  give it a 'shape'", table.key));
  }
  return tensor;
}

// A parameter is its default, or a table with that as its `value`.
RoutineParameter read_routine_parameter(const Setting& setting) {
  RoutineParameter parameter{.name = setting.key};
  const bool is_table = setting.kind == Setting::Kind::Table;
  if (is_table) setting.allow_only(Keys{"value", "min", "max"});
  const Setting& numbers = is_table ? setting.require("value") : setting;
  for (const Setting& number : numbers.as_list()) parameter.values.push_back(number.as_number());
  if (parameter.values.empty() || parameter.values.size() > 4) setting.refuse("a parameter has 1 to 4 numbers");
  return parameter;
}

// The names become fields of the kernel's struct.
void check_field_names(const Setting& table, const Routine& routine) {
  std::set<std::string> taken{"scratch"};
  const auto check = [&](const std::string& name) {
    const bool is_identifier =
        !name.empty() && (name[0] < '0' || name[0] > '9') &&
        ascii_lowercase(name).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") == std::string::npos;
    if (!is_identifier)
      table.refuse(fmt::format("'{}' is not a name that code can use\n  use letters, digits and _", name));
    if (!taken.insert(name).second) {
      table.refuse(
          fmt::format("the name '{}' is taken\n  each input, output and parameter needs its own; an output is "
                      "bound to an input's image with image = \"name\"",
                      name));
    }
  };
  for (const RoutineTensor& tensor : routine.inputs) check(tensor.name);
  for (const RoutineTensor& tensor : routine.outputs) check(tensor.name);
  for (const RoutineParameter& parameter : routine.parameters) check(parameter.name);
}

void read_launch_size(const Setting& table, Routine& routine) {
  const auto three = [](const Setting& list) {
    if (list.as_list().empty() || list.as_list().size() > 3) list.refuse("'" + list.key + "' has 1 to 3 sizes");
    return list.as_list();
  };
  const Setting* grid = table.find("grid");
  if (const Setting* block = grid != nullptr ? &table.require("block") : table.find("block")) {
    routine.block = {1, 1, 1};
    std::ranges::transform(three(*block), routine.block.begin(),
                           [](const Setting& side) { return static_cast<int>(side.as_integer(1, 1024)); });
    if (routine.block[2] > (grid != nullptr ? 64 : 1)) block->refuse("a block is at most 64 deep, or 1 with no 'grid'");
  }
  if (grid == nullptr) return;
  routine.grid = {1, 1, 1};
  std::ranges::transform(three(*grid), routine.grid->begin(),
                         [&](const Setting& side) { return read_size(side, routine.inputs); });
}

void read_code(const Setting& table, const std::string& folder, PassFiles& files, Routine& routine) {
  if (const Setting* callback = table.find("callback")) {
    const Setting* backend = table.find("backend");
    const bool on_cpu = backend != nullptr && backend->as_choice(Keys{"cuda-interop", "cpu"}) == 1;
    routine.kind = on_cpu ? RoutineKind::CpuCallback : RoutineKind::Callback;
    routine.name = callback->as_text();
    return;
  }
  const Setting* kernel = table.find("kernel");
  const Setting& path = kernel != nullptr ? *kernel : table.require("function");
  const std::string lowercase = ascii_lowercase(path.as_text());
  if (kernel != nullptr && !lowercase.ends_with(".cu") && !lowercase.ends_with(".comp") &&
      !lowercase.ends_with(".glsl")) {
    path.refuse("a kernel's file ends in .cu for CUDA, or in .comp or .glsl for GLSL");
  }
  routine.kind = kernel == nullptr            ? RoutineKind::Function
                 : lowercase.ends_with(".cu") ? RoutineKind::CudaKernel
                                              : RoutineKind::GlslKernel;
  routine.name = path_within(folder, path.as_text());
  if (!files.exists(routine.name)) {
    path.refuse(fmt::format("there is no file at {}\n  the path starts from the pass file's folder", routine.name));
  }
  read_kernel_source(files, routine);
  if (const Setting* backend = table.find("backend")) {
    const bool is_cuda = routine.kind == RoutineKind::CudaKernel;
    routine.may_be_recorded = backend->as_choice(is_cuda ? Keys{"cuda-interop", "cuda"} : Keys{"vulkan"}) == 1;
  }
}

Routine read_routine(const Setting& table, const std::string& folder, PassFiles& files) {
  Routine routine;
  read_code(table, folder, files, routine);
  for (const Setting& input : tensor_tables(table.find("inputs"))) {
    routine.inputs.push_back(read_routine_tensor(input, {}, false));
  }
  for (const Setting& output : tensor_tables(table.find("outputs"))) {
    routine.outputs.push_back(read_routine_tensor(output, routine.inputs, true));
  }
  if (const Setting* parameters = table.find("parameters")) {
    for (const Setting& each : parameters->as_table()) routine.parameters.push_back(read_routine_parameter(each));
  }
  if (const Setting* scratch = table.find("scratch")) routine.scratch_bytes = read_size(*scratch, routine.inputs);
  read_launch_size(table, routine);
  check_field_names(table, routine);
  return routine;
}

void check_tensor_counts(const Setting& table, const Routine& routine) {
  if (routine.outputs.empty()) table.refuse(fmt::format("{} has no 'outputs'", routine.name));
  if (routine.kind == RoutineKind::Function && (routine.inputs.empty() || routine.outputs.size() != 1)) {
    table.refuse("a function has one output, and at least one input");
  }
}

void drop_keys(Setting& table, const Keys& keys) {
  std::erase_if(table.children,
                [&](const Setting& child) { return std::ranges::count(keys, ascii_lowercase(child.key)) > 0; });
}

void set_default(Setting& table, const std::string& key, const std::string& text) {
  if (table.find(key) == nullptr) table.children.push_back({Setting::Kind::Text, key, table.place, 0, text});
}
void set_default(Setting& table, const std::string& key, double number) {
  if (table.find(key) == nullptr) table.children.push_back({Setting::Kind::Number, key, table.place, number});
}

bool has_any(const Setting& table, const Keys& keys) {
  return std::ranges::any_of(keys, [&](std::string_view key) { return table.find(key) != nullptr; });
}

// Unlike a network, a user's code is given what the image holds.
void default_to_plain_image(Setting& table, const std::string& channels) {
  set_default(table, "image", table.key);
  set_default(table, "channels", channels);
  set_default(table, "transfer", "linear");
  set_default(table, "scale", 1);
  set_default(table, "offset", 0);
}

Setting as_input_binding(Setting table, const std::string& usual_channels) {
  for (Setting& part : table.kind == Setting::Kind::List ? std::span(table.children) : std::span(&table, 1)) {
    part.as_table();
    drop_keys(part, has_any(part, {"buffer", "shape"}) ? Keys{"type", "layout"} : Keys{"type"});
    if (has_any(part, {"buffer", "shape", "features", "history"})) continue;
    default_to_plain_image(part, part.find("depth") ? "r" : part.find("motion") ? "rg" : usual_channels);
  }
  return table;
}

// Also gives a picture with no `shape` the first input's height and width.
Setting as_output_binding(Setting table, RoutineTensor& tensor, std::string channels) {
  table.as_table();
  drop_keys(table, table.find("buffer") != nullptr ? Keys{"type", "shape", "layout"} : Keys{"type", "shape"});
  if (table.find("buffer") != nullptr) return table;
  set_default(table, "layout", tensor.channels_last ? "nhwc" : "nchw");
  if (table.find("features") != nullptr) return table;
  if (const Setting* letters = table.find("channels")) channels = letters->as_text();
  if (!tensor.shape) {
    const Dim count = std::ssize(channels);
    tensor.shape = tensor.channels_last ? Shape{1, Dim::symbol(2), Dim::symbol(3), count}
                                        : Shape{1, count, Dim::symbol(2), Dim::symbol(3)};
  } else if (const auto count = picture_extents(*tensor.shape, tensor.channels_last)[1].constant(); count >= 1) {
    channels = std::string("rgba").substr(0, static_cast<size_t>(*count));
  }
  default_to_plain_image(table, channels);
  return table;
}

Setting as_parameter_binding(const Setting& parameter) {
  Setting table = parameter;
  if (parameter.kind != Setting::Kind::Table) {
    table = {.key = parameter.key, .place = parameter.place, .children = {parameter}};
    table.children[0].key = "value";
  }
  return table;
}

TensorSignature signature_of(const std::string& name, Element element, const std::optional<Shape>& shape) {
  TensorSignature signature{name, element == Element::Int32 ? onnx::ElementType::Int32 : onnx::ElementType::Float};
  if (!shape) return signature;
  signature.shape.emplace();
  for (const Dim& extent : *shape) signature.shape->push_back({extent.constant()});
  return signature;
}

}  // namespace

std::vector<std::string_view> routine_keys(const Setting& table) {
  if (table.find("function") != nullptr) return {"function", "inputs", "outputs", "parameters"};
  if (table.find("callback") != nullptr) return {"callback", "inputs", "outputs", "parameters", "scratch", "backend"};
  if (table.find("kernel") == nullptr) return {};
  return {"kernel", "inputs", "outputs", "parameters", "scratch", "grid", "block", "backend"};
}

void read_routine_stage(const Setting& table, const std::string& folder, PassFiles& files,
                        const FeatureChannels& features, PassStage& stage) {
  Routine routine = read_routine(table, folder, files);
  check_tensor_counts(table, routine);
  // A function would take alpha for a colour.
  const std::string usual_channels = routine.kind == RoutineKind::Function ? "rgb" : "rgba";
  Setting inputs{.key = "inputs", .place = table.place};
  Setting outputs{.key = "outputs", .place = table.place};
  std::vector<TensorSignature> input_signatures;
  std::vector<TensorSignature> output_signatures;
  for (const Setting& input : tensor_tables(table.find("inputs"))) {
    input_signatures.push_back(signature_of(input.key, routine.inputs[inputs.children.size()].element, {}));
    inputs.children.push_back(as_input_binding(input, usual_channels));
  }
  for (const RoutineParameter& parameter : routine.parameters) {
    input_signatures.push_back(signature_of(parameter.name, Element::Float32, Shape{std::ssize(parameter.values)}));
    const size_t index = inputs.children.size() - routine.inputs.size();
    inputs.children.push_back(as_parameter_binding(table.require("parameters").children[index]));
  }
  const std::set<std::string> remembered = history_tensors(inputs);
  for (const Setting& output : tensor_tables(table.find("outputs"))) {
    RoutineTensor& tensor = routine.outputs[output_signatures.size()];
    Setting binding = as_output_binding(output, tensor, usual_channels);
    const bool only_history = !output_signatures.empty() && remembered.contains(output.key) &&
                              !has_any(output, {"image", "buffer", "features"});
    if (!only_history) outputs.children.push_back(std::move(binding));
    output_signatures.push_back(signature_of(output.key, tensor.element, tensor.shape));
  }
  stage.routine = std::make_shared<const Routine>(std::move(routine));
  stage.model = onnx::wrap_routine(stage.routine, std::move(input_signatures), std::move(output_signatures));
  stage.bindings = read_bindings({.place = table.place, .children = {inputs, outputs}}, *stage.model, features);
}

std::shared_ptr<const Model> with_operators(const Model& model, const Setting& table, const std::string& folder,
                                            PassFiles& files) {
  Model extended = model;
  for (const Setting& entry : table.as_table()) {
    entry.as_table();
    const Keys keys = routine_keys(entry);
    if (keys.empty()) {
      entry.refuse(
          fmt::format("operator '{}' needs a 'kernel', a 'function' or a 'callback'\n"
                      "  a name with a dot in it goes in quotes",
                      entry.key));
    }
    entry.allow_only(keys);
    for (const Setting& input : tensor_tables(entry.find("inputs"))) input.allow_only(Keys{"type", "layout"});
    for (const Setting& output : tensor_tables(entry.find("outputs")))
      output.allow_only(Keys{"type", "layout", "shape"});
    Routine routine = read_routine(entry, folder, files);
    if (routine.kind == RoutineKind::Function && routine.inputs.empty()) routine.inputs.resize(1);
    if (routine.kind == RoutineKind::Function && routine.outputs.empty()) routine.outputs.resize(1);
    check_tensor_counts(entry, routine);
    if (!onnx::uses_operator(model, entry.key)) {
      entry.refuse(fmt::format("{} has no node of the type '{}'\n  `tensorpass inspect` lists those that it cannot run",
                               model.name, entry.key));
    }
    extended.operators[entry.key] = std::make_shared<const Routine>(std::move(routine));
  }
  return std::make_shared<const Model>(std::move(extended));
}

}  // namespace tensorpass
