// Writes a pass as a commented pass file.
#include <fmt/ranges.h>

#include "base/error.h"
#include "base/path.h"
#include "base/spelling.h"
#include "model/bindings/defaults.h"
#include "model/bindings/tensors.h"
#include "pass/pass_file.h"
#include "pass/pass_file_settings.h"

namespace tensorpass {
namespace {

std::string escaped(std::string_view text) {
  std::string result;
  for (const char letter : text) {
    const bool is_plain = static_cast<uint8_t>(letter) >= 0x20 && letter != 0x7f && letter != '"' && letter != '\\';
    result += is_plain ? std::string(1, letter) : fmt::format("\\u{:04x}", static_cast<int>(letter));
  }
  return result;
}

std::string as_key(std::string_view name) {
  const bool is_bare =
      ascii_lowercase(name).find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_-") == std::string::npos;
  return is_bare && !name.empty() ? std::string(name) : in_quotes(name);
}

std::string as_numbers(const std::vector<float>& values) {
  return values.size() == 1 ? fmt::format("{}", values[0]) : fmt::format("[{}]", fmt::join(values, ", "));
}

class Writer {
 public:
  std::string take() { return std::move(text_); }

  void line(std::string_view code, std::string_view comment = {}) {
    text_ += comment.empty() ? fmt::format("{}\n", code) : fmt::format("{:<26}  # {}\n", code, comment);
  }
  void set(std::string_view key, std::string_view value, std::string_view comment = {}) {
    line(fmt::format("{} = {}", key, value), comment);
  }
  template <typename Enum>
  void choose(std::string_view key, std::span<const std::string_view> names, Enum value) {
    set(key, in_quotes(names[static_cast<size_t>(value)]), fmt::format("{}", fmt::join(names, ", ")));
  }
  void table(std::string_view group, const TensorSignature& tensor, bool is_part = false) {
    const std::string path = fmt::format("[{}.{}]", group, as_key(tensor.name));
    line("");
    line(is_part ? '[' + path + ']' : path, escaped(to_string(tensor)));
  }

  void encoding(const Encoding& encoding) {
    choose("content", kContentNames, encoding.content);
    set("channels", in_quotes(encoding.channels), "in the tensor's order, such as \"bgr\"; \"y\" is luma alone");
    choose("transfer", kTransferNames, encoding.transfer);
    set("scale", as_numbers(encoding.scale), "the tensor holds transfer(value) * scale + offset:");
    set("offset", as_numbers(encoding.offset), "255 and 0 give 0..255; 2 and -1 give -1..1");
  }

  void image(const ImageSource& source) {
    encoding(source.encoding);
    if (source.encoding.content == Content::Color || source.exposure != 1.0F) {
      set("exposure", source.exposure ? as_numbers({*source.exposure}) : "\"auto\"",
          "a factor on the light, or \"auto\"");
    }
    if (source.resample) set("resample", "true");
    if (const auto& depth = source.depth) {
      const std::string far_plane = depth->far_plane ? fmt::format(" far = {},", *depth->far_plane) : "";
      set("depth",
          fmt::format("{{ range = \"{}\", near = {},{} limit = {} }}",
                      kDepthRangeNames[static_cast<size_t>(depth->range)], depth->near_plane, far_plane, depth->limit));
    }
    if (const auto& motion = source.motion) {
      set("motion",
          fmt::format("{{ from = \"{}\", to = \"{}\" }}", kMotionUnitNames[static_cast<size_t>(motion->image)],
                      kMotionUnitNames[static_cast<size_t>(motion->tensor)]));
    }
  }

  void warp(const Warp& warp) {
    set("warp",
        fmt::format(R"({{ image = {}, units = "{}", direction = "{}", flip_y = {}, jitter = "{}", )"
                    R"(filter = "{}", outside = "{}" }})",
                    in_quotes(warp.image), kMotionUnitNames[static_cast<size_t>(warp.units)],
                    kDirectionNames[warp.forward], warp.flip_y, kJitterUseNames[static_cast<size_t>(warp.jitter)],
                    kFilterNames[warp.cubic], kOutsideNames[warp.zero_outside]));
  }

  void input(const InputBinding& binding, const TensorSignature& tensor) {
    for (const ImageSource& part : binding.sources) {
      table("inputs", tensor, binding.sources.size() > 1);
      const bool is_image = part.origin == Origin::Image;
      set(is_image ? "image" : "history", in_quotes(part.image), is_image ? "the name that the host binds" : "");
      if (&part == binding.sources.data()) {
        choose("layout", kLayoutNames, binding.layout);
        const float zoom = static_cast<float>(binding.zoom.up) / static_cast<float>(binding.zoom.down);
        if (zoom != 1 || !is_image) set("zoom", as_numbers({zoom}), "its size over the frame's");
      }
      if (is_image) image(part);
      if (part.warp) warp(*part.warp);
    }
    if (binding.kind == PortKind::Image) return;
    table("inputs", tensor);
    if (!binding.history.empty()) {
      set("history", in_quotes(binding.history));
      return set("shape", fmt::format("[{}]", fmt::join(binding.shape, ", ")));
    }
    if (binding.kind == PortKind::Buffer)
      line("# To fill it from images, replace its keys with image = [\"a\", \"b\", ...].");
    set(kPortKindNames[static_cast<size_t>(binding.kind)], in_quotes(binding.port), "the name that the host binds");
    set("shape", fmt::format("[{}]", fmt::join(binding.shape, ", ")),
        binding.kind == PortKind::Buffer ? "-1 is any extent" : "");
    if (binding.kind != PortKind::Parameter) return;
    const bool has_default = !binding.values.empty();
    set(has_default ? "value" : "# value", has_default ? as_numbers(binding.values) : "0",
        "used unless the host gives one");
    if (binding.range.least == binding.range.most) return;
    set("min", as_numbers({binding.range.least}));
    set("max", as_numbers({binding.range.most}));
  }

  void output(const OutputBinding& binding, const TensorSignature& tensor, const ImageSource* source) {
    if (binding.port.empty()) return;
    table("outputs", tensor);
    if (!binding.exported) set("export", "false");
    set(kPortKindNames[static_cast<size_t>(binding.kind)], in_quotes(binding.port));
    if (binding.kind != PortKind::Image) return;
    choose("layout", kLayoutNames, binding.layout);
    const Encoding mirrored =
        default_output_encoding(tensor, binding.port, std::ssize(binding.encoding.channels), source);
    // Left unsaid, these keep up with an edit to the input.
    if (source != nullptr && binding.encoding == mirrored && mirrored == source->encoding) {
      line("# content, channels, transfer, scale and offset are the source's, undone, unless they are set here.");
    } else {
      encoding(binding.encoding);
    }
    if (!binding.source.empty())
      set("source", in_quotes(binding.source), "the image that gives exposure, chroma and alpha");
    set("alpha", binding.alpha ? "true" : "false", "false writes 1, and is faster");
    set("clamp", binding.clamp ? "true" : "false", "to 0..1, before the transfer curve is undone");
  }

  void frame(const Framing& framing) {
    line("\n[frame]");
    choose("padding", kPaddingNames, framing.padding);
    set("border", std::to_string(framing.border), "pixels added on each side; what the network crops is added anyway");
    set(framing.multiple ? "multiple" : "# multiple", std::to_string(framing.multiple.value_or(16)),
        "found from the network unless set");
    const auto [height, width] = framing.size.value_or(std::array<int64_t, 2>{512, 512});
    set(framing.size ? "size" : "# size", fmt::format("[{}, {}]", width, height),
        "run at this width and height, by resampling");
  }

 private:
  std::string text_;
};

std::string path_from(const std::string& destination, const std::string& path) {
  std::error_code error;
  const std::filesystem::path target = std::filesystem::absolute(native_path(path), error);
  const std::filesystem::path folder = std::filesystem::absolute(native_path(destination), error).parent_path();
  const std::u8string text = std::filesystem::proximate(target, folder, error).generic_u8string();
  return error ? path : std::string(text.begin(), text.end());
}

}  // namespace

std::string in_quotes(std::string_view text) { return '"' + escaped(text) + '"'; }

std::string write_pass_file(const PassDescription& pass, const std::string& destination) {
  const PassStage& stage = pass.stages[0];
  const Model& model = *stage.model;
  if (const auto& package = pass.files.package()) {
    fail(ErrorCode::InvalidInput, "{}: a pass file cannot name a model inside a package\n  use the model itself",
         package->name());
  }
  if (!stage.name.empty() || !model.operators.empty()) {
    fail(ErrorCode::InvalidInput,
         "{}: only a pass of one network, with no code of its own, can be written out\n  copy the file", pass.path);
  }
  Writer writer;
  writer.line(
      "# A tensorpass pass. A model does not record its range or its channel order: check them against its training.");
  writer.set("version", std::to_string(kPassFileVersion));
  writer.set("model", in_quotes(is_builtin(model.name) ? model.name : path_from(destination, model.name)));
  writer.set("precision", pass.fp32 ? "\"fp32\"" : "\"fp16\"", "fp16, fp32");
  std::vector<std::string> nodes;
  for (const std::string& name : pass.fp32_nodes) nodes.push_back(in_quotes(name));
  writer.set("fp32_nodes", fmt::format("[{}]", fmt::join(nodes, ", ")), "names of nodes to keep in fp32");
  if (!stage.backend.empty()) writer.set("backend", in_quotes(stage.backend));
  writer.frame(stage.bindings.framing);
  const std::vector<InputBinding>& inputs = stage.bindings.inputs;
  for (size_t index = 0; index < inputs.size(); ++index) writer.input(inputs[index], model.inputs[index]);
  for (const OutputBinding& output : stage.bindings.outputs) {
    writer.output(output, model.outputs[output_index(model, output.tensor)], find_source(inputs, output.source));
  }
  return writer.take();
}

}  // namespace tensorpass
