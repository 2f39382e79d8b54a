// Walks the stages in order, with what each name stands for so far.
#include "pass/pass_file_links.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/spelling.h"
#include "model/bindings/defaults.h"

namespace tensorpass {
namespace {

// What a name is given or read as.
enum class Use : uint8_t { Image, Buffer, Parameter, Features };
constexpr std::array kUseNames{"an image", "a buffer", "a parameter", "features"};

Use use_of(const OutputBinding& output) { return output.features ? Use::Features : static_cast<Use>(output.kind); }

const Setting* export_setting(const Setting& stage, const std::string& tensor) {
  const Setting* outputs = stage.find("outputs");
  if (outputs == nullptr) return nullptr;
  const auto table = std::ranges::find(outputs->children, tensor, &Setting::key);
  return table != outputs->children.end() ? table->find("export") : nullptr;
}

class Linker {
 public:
  Linker(std::span<PassStage> stages, std::span<const Setting> tables) : stages_(stages), tables_(tables) {}

  void run() {
    for (stage_ = 0; stage_ < stages_.size(); ++stage_) {
      link_inputs(stages_[stage_].bindings.inputs);
      check_frame(stages_[stage_].bindings.inputs);
      for (OutputBinding& output : stages_[stage_].bindings.outputs) {
        if (!output.port.empty()) names_[output.port] = {use_of(output), &output};
      }
    }
    std::set<std::string> exported;
    for (stage_ = 0; stage_ < stages_.size(); ++stage_) {
      for (OutputBinding& output : stages_[stage_].bindings.outputs) settle_export(output, exported);
    }
    if (exported.empty()) tables_.back().refuse("the pass gives the host no output");
  }

 private:
  struct Named {
    Use use;
    const OutputBinding* output = nullptr;  // null if the host gives it
    int64_t value_count = 0;                // of a parameter
    std::vector<float> defaults;            // of a parameter
  };

  [[noreturn]] void refuse(const std::string& message) const {
    const Setting* inputs = tables_[stage_].find("inputs");
    (inputs != nullptr ? *inputs : tables_[stage_]).refuse(message);
  }

  void read(const std::string& name, Use use, int64_t value_count = 0) {
    if (use == Use::Features && !names_.contains(name)) {
      Keys made;
      for (const auto& [other, named] : names_) {
        if (named.use == Use::Features) made.emplace_back(other);
      }
      refuse(fmt::format("no earlier stage gives the features '{}'{}", name, suggest(name, made)));
    }
    const Named& named = names_.try_emplace(name, Named{use, nullptr, value_count}).first->second;
    if (named.use != use) {
      refuse(fmt::format("the name '{}' is bound both as {} and as {}", name, kUseNames[static_cast<size_t>(named.use)],
                         kUseNames[static_cast<size_t>(use)]));
    }
    if (named.value_count != value_count) {
      refuse(fmt::format("parameter '{}' has {} numbers here, and {} before", name, value_count, named.value_count));
    }
    read_.insert(named.output);
  }

  void read_parameter(const InputBinding& input) {
    read(input.port, Use::Parameter, element_count(Shape(input.shape.begin(), input.shape.end())).evaluate({}));
    std::vector<float>& defaults = names_.at(input.port).defaults;
    if (defaults.empty()) defaults = input.values;
    if (input.values.empty() || input.values == defaults) return;
    refuse(
        fmt::format("parameter '{}' has another default here than before, and stages that name one parameter share it\n"
                    "  give this one another name",
                    input.port));
  }

  void read_image(const ImageSource& source) {
    const auto present = names_.find(source.present_name());
    if (source.present_name() != source.image && present != names_.end() && present->second.output != nullptr) {
      refuse(
          fmt::format("an earlier stage makes '{}', and has not yet made '{}'\n  read future frames in the first stage",
                      present->first, source.image));
    }
    read(source.image, Use::Image);
  }

  bool is_made_from_here_on(const std::string& image) const {
    return std::ranges::any_of(stages_.subspan(stage_), [&](const PassStage& stage) {
      return std::ranges::any_of(stage.bindings.outputs, [&](const OutputBinding& output) {
        return output.port == image && use_of(output) == Use::Image;
      });
    });
  }

  void link_inputs(std::vector<InputBinding>& inputs) {
    for (const InputBinding& input : inputs) {
      if (input.kind == PortKind::Buffer && input.history.empty()) read(input.port, Use::Buffer);
      if (input.kind == PortKind::Parameter) read_parameter(input);
      for (const ImageSource& source : input.sources) {
        if (source.origin == Origin::Features) read(source.image, Use::Features);
        if (source.origin == Origin::Image && source.age == 0) read_image(source);
        if (source.warp) read(source.warp->image, Use::Image);
      }
    }
    for (InputBinding& input : inputs) {
      for (ImageSource& source : input.sources) {
        if (source.age == 0) continue;
        source.feedback = !names_.contains(source.current_name()) && is_made_from_here_on(source.current_name());
        if (!source.feedback) read(source.current_name(), Use::Image);
      }
    }
  }

  // An image's first binding sets its extent.
  void check_frame(const std::vector<InputBinding>& inputs) const {
    std::set<std::string> seen;
    for (const InputBinding& input : inputs) {
      for (const ImageSource& source : input.sources) {
        const bool is_first = seen.insert(source.origin == Origin::History ? "" : source.current_name()).second;
        if (is_first && gives_frame(source, input.zoom)) return;
      }
    }
    if (seen.empty()) return;
    refuse(
        "every image is history or has 'zoom' or 'resample', so none gives the frame its size\n"
        "  to run the network at one size, set size = [width, height] under [frame]");
  }

  void settle_export(OutputBinding& output, std::set<std::string>& exported) const {
    const Setting& table = tables_[stage_];
    const Setting* asked = export_setting(table, output.tensor);
    if (output.features && !read_.contains(&output)) {
      table.refuse(fmt::format("no later stage reads the features '{}'", output.port));
    }
    output.exported = !output.port.empty() && (asked != nullptr ? asked->as_flag() : !read_.contains(&output));
    if (!output.exported || exported.insert(output.port).second) return;
    table.refuse(
        fmt::format("two stages give the host an output '{}'\n  to chain them, have this stage read that name; "
                    "otherwise rename one",
                    output.port));
  }

  std::span<PassStage> stages_;
  std::span<const Setting> tables_;
  size_t stage_ = 0;
  std::map<std::string, Named> names_;
  std::set<const OutputBinding*> read_;  // by a later stage
};

}  // namespace

void link_stages(std::span<PassStage> stages, std::span<const Setting> tables) { Linker(stages, tables).run(); }

}  // namespace tensorpass
