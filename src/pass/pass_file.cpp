// Finds a pass's stages and their settings.
#include "pass/pass_file.h"

#include <algorithm>
#include <set>

#include "base/environment.h"
#include "base/error.h"
#include "base/limits.h"
#include "base/path.h"
#include "base/spelling.h"
#include "pass/backend_kind.h"
#include "pass/pass_file_links.h"
#include "pass/pass_file_routine.h"
#include "pass/raw_tensors.h"

namespace tensorpass {
namespace {

// The ONNX metadata entry that holds a pass file, less its `model`.
constexpr const char* kMetadataKey = "tensorpass";
// Of a package, which runs in the precision that its kernels were made for.
constexpr const char* kPrecisionEntry = "precision";

// Comes before any other check, since a later version's keys are unknown to this one.
void check_version(const Setting& root) {
  if (const Setting* version = root.find("version"); version && version->as_integer(1, INT32_MAX) > kPassFileVersion) {
    version->refuse(fmt::format("this is a version {} pass, and this tensorpass reads version {}\n  upgrade tensorpass",
                                version->number, kPassFileVersion));
  }
}

Keys joined(Keys keys, const Keys& more) {
  keys.insert(keys.end(), more.begin(), more.end());
  return keys;
}

std::string find_model(const Setting& setting, const std::string& pass_folder, PassFiles& files) {
  const auto within = [&](const std::string& folder) { return path_within(folder, setting.as_text()); };
  if (files.exists(within(pass_folder))) return within(pass_folder);
  if (is_builtin(setting.as_text())) return setting.as_text();
  const std::optional<std::string> shared_folder = environment_variable("TENSORPASS_MODEL_DIR");
  if (shared_folder && files.exists(within(*shared_folder))) {
    files.note_stand_in(within(pass_folder), within(*shared_folder));
    return within(*shared_folder);
  }
  setting.refuse(
      fmt::format("there is no model at {}\n  the path starts from the pass file's folder, or else from "
                  "$TENSORPASS_MODEL_DIR",
                  within(pass_folder)));
}

bool asks_for_fp32(const Setting& table) {
  const Setting* precision = table.find("precision");
  return precision != nullptr && precision->as_choice(Keys{"fp16", "fp32"}) == 1;
}

// `outer_keys` are those that the table has for another purpose.
PassStage read_stage(const Setting& table, const Keys& outer_keys, const std::string& folder, PassFiles& files,
                     const FeatureChannels& features) {
  PassStage stage;
  if (const Keys keys = routine_keys(table); !keys.empty()) {
    table.allow_only(joined(keys, outer_keys));
    read_routine_stage(table, folder, files, features, stage);
    return stage;
  }
  table.allow_only(joined(
      {"model", "kernel", "function", "callback", "backend", "operators", "frame", "inputs", "outputs"}, outer_keys));
  stage.model = files.read_model(find_model(table.require("model"), folder, files));
  if (const Setting* operators = table.find("operators")) {
    stage.model = with_operators(*stage.model, *operators, folder, files);
  }
  if (const Setting* backend = table.find("backend")) stage.backend = kBackendNames[backend->as_choice(kBackendNames)];
  stage.bindings = read_bindings(table, *stage.model, features);
  return stage;
}

void read_chain(const Setting& list, PassDescription& pass, PassFiles& files) {
  if (list.kind != Setting::Kind::List || list.children.empty() || list.children.size() > limits::kStages) {
    list.refuse(fmt::format("a chain is 1 to {} tables, each headed [[stages]]", limits::kStages));
  }
  FeatureChannels features;
  for (const Setting& table : list.children) {
    table.as_table();
    PassStage stage = read_stage(table, {"name", "precision"}, folder_of(pass.path), files, features);
    const Setting* name = table.find("name");
    stage.name = name != nullptr ? name->as_text() : std::to_string(pass.stages.size() + 1);
    stage.fp32 = asks_for_fp32(table);
    if (std::ranges::count(pass.stages, stage.name, &PassStage::name) > 0) {
      table.refuse(fmt::format("two stages have the name '{}'", stage.name));
    }
    for (const OutputBinding& output : stage.bindings.outputs) {
      if (output.features) features[output.port] = std::ssize(output.encoding.channels);
    }
    pass.stages.push_back(std::move(stage));
  }
  link_stages(pass.stages, list.children);
}

Setting open_pass_file(PassDescription& pass, PassFiles& files) {
  Setting root = parse_settings(pass.text ? *pass.text : files.read_text(pass.path), pass.path);
  check_version(root);
  const Keys own_keys{"version", "precision", "fp32_nodes", "stages"};
  if (const Setting* chain = root.find("stages")) {
    root.allow_only(own_keys);
    read_chain(*chain, pass, files);
  } else {
    pass.stages.push_back(read_stage(root, own_keys, folder_of(pass.path), files, {}));
    link_stages(pass.stages, {&root, 1});
  }
  return root;
}

// A model is data, so its metadata can name no code.
Setting open_model(PassDescription& pass, const std::optional<std::string_view>& contents, PassFiles& files) {
  PassStage& stage = pass.stages.emplace_back();
  stage.model =
      contents ? parse_model(std::string(*contents), pass.path, folder_of(pass.path)) : files.read_model(pass.path);
  Setting root{.place = pass.path};
  if (const auto metadata = stage.model->metadata.find(kMetadataKey); metadata != stage.model->metadata.end()) {
    root = parse_settings(metadata->second, pass.path + " (metadata)");
    check_version(root);
    root.allow_only(Keys{"version", "precision", "fp32_nodes", "frame", "inputs", "outputs"});
  }
  stage.bindings = read_bindings(root, *stage.model, {});
  link_stages(pass.stages, {&root, 1});
  return root;
}

void mark_precision(const PassDescription& pass, Graph& graph, bool check_names) {
  const std::set<std::string_view> asked(pass.fp32_nodes.begin(), pass.fp32_nodes.end());
  std::set<std::string_view> absent = asked;
  for (const Node& node : graph.nodes) absent.erase(node.name);
  if (check_names && !absent.empty()) {
    fail(ErrorCode::InvalidInput,
         "fp32_nodes names '{}', and the network computes nothing under that name\n"
         "  `tensorpass inspect` shows the names of its nodes",
         *absent.begin());
  }
  for (Node& node : graph.nodes) {
    const auto is_in_fp32_stage = [&](const PassStage& stage) {
      return stage.fp32 && node.name.starts_with(stage.name + "/");
    };
    node.fp32 |= asked.contains(node.name) || std::ranges::any_of(pass.stages, is_in_fp32_stage);
  }
}

// `pass` has what it takes to read it.
PassDescription complete(PassDescription pass, const std::optional<std::string_view>& model_bytes, PassFiles& files) {
  const Setting root = is_pass_file(pass.path) ? open_pass_file(pass, files) : open_model(pass, model_bytes, files);
  pass.fp32 = asks_for_fp32(root);
  if (const Setting* nodes = root.find("fp32_nodes")) {
    for (const Setting& node : nodes->as_list()) pass.fp32_nodes.push_back(node.as_text());
  }
  make_tensors_raw(pass);
  pass.files = files;
  return pass;
}

PassDescription complete_from_package(PassDescription pass, const std::optional<std::string_view>& contents,
                                      PassFiles& files) {
  pass.path = files.open_package(pass.path, contents);
  pass = complete(std::move(pass), std::nullopt, files);
  if (const auto precision = files.package()->find(kPrecisionEntry)) pass.fp32 = *precision == "fp32";
  return pass;
}

}  // namespace

bool is_pass_file(const std::string& path) { return ascii_lowercase(path).ends_with(".toml"); }

PassDescription read_pass(const std::string& path, const PassOverrides& overrides) {
  PassDescription pass{.path = path, .raw_inputs = overrides.raw_inputs, .raw_outputs = overrides.raw_outputs};
  PassFiles files;
  if (is_package(path, overrides.contents)) return complete_from_package(std::move(pass), overrides.contents, files);
  if (is_pass_file(path)) pass.text = overrides.contents;
  return complete(std::move(pass), overrides.contents, files);
}

PassDescription read_pass_again(const PassDescription& pass, PassFiles& files) {
  PassDescription again{.path = pass.path,
                        .raw_inputs = pass.raw_inputs,
                        .raw_outputs = pass.raw_outputs,
                        .text = pass.text,
                        .exposed = pass.exposed};
  if (!pass.files.package()) return complete(std::move(again), std::nullopt, files);
  again.path = pass.files.package()->name();
  return complete_from_package(std::move(again), std::nullopt, files);
}

PackageEntries pack_pass(const PassDescription& pass, bool fp32) {
  const PackedFile from_memory{pass.text.value_or(""), is_pass_file(pass.path) ? nullptr : pass.stages[0].model};
  PackageEntries entries = pass.files.pack(pass.path, from_memory);
  entries[kPrecisionEntry] = fp32 ? "fp32" : "fp16";
  return entries;
}

Graph lower_pass(const PassDescription& pass, std::span<const ExternalNetwork> externals) {
  try {
    Graph graph = lower_pass(pass.stages, externals);
    // The nodes of an external network are not in the graph.
    mark_precision(pass, graph,
                   std::ranges::none_of(externals, [](const auto& each) { return each.routine != nullptr; }));
    return graph;
  } catch (const Error& error) {
    const auto is_named = [&](const PassStage& stage) {
      return std::string_view(error.what()).starts_with(stage.model->name);
    };
    if (std::ranges::any_of(pass.stages, is_named)) throw;
    fail(error.code(), "{}: {}", pass.path, error.what());
  }
}

}  // namespace tensorpass
