// Wraps expressions in calls that write to a buffer, whose address is a constant in the shader.
#include "studio/simplify/probes.h"

#include <algorithm>
#include <cstring>

#include "embedded/probe_glsl.h"
#include "kit/files/error.h"
#include "kit/recorder.h"
#include "render/variants/glsl.h"

namespace studio::simplify {
namespace {

constexpr size_t kSlots = 2048;
static_assert(sizeof(Sample) == 24);

constexpr std::string_view kProbePrototypes =
    "#extension GL_EXT_buffer_reference : require\n#extension GL_EXT_buffer_reference_uvec2 : require\n"
    "float tp_note(int, float); vec2 tp_note(int, vec2); vec3 tp_note(int, vec3); vec4 tp_note(int, vec4);\n";

// How many times a driver compiles the function, since it inlines every call.
double copies_of(const Tree& tree, const Flow& flow, int function, std::map<int, double>& known) {
  if (known.emplace(function, 1).second) {
    double sum = 0;
    for (const int call : flow.calls_of(function)) sum += copies_of(tree, flow, tree[call].function, known);
    known[function] = std::max(sum, 1.0);
  }
  return known[function];
}

// A software driver takes a twentieth of a second for each copy of a probe. Those with the most go first, but for
// loops.
std::vector<int> affordable(const kit::Device& device, const Tree& tree, const Flow& flow,
                            const std::set<int>& wanted) {
  std::map<int, double> known;
  const auto copies = [&](int node) {
    return tree[node].is_loop() ? 0 : copies_of(tree, flow, tree[node].function, known);
  };
  std::vector<int> nodes(wanted.begin(), wanted.end());
  std::ranges::stable_sort(nodes, {}, copies);
  double room = device.is_software() ? 96 : 2000;
  nodes.erase(std::ranges::find_if(nodes, [&](int node) { return (room -= copies(node)) < 0; }), nodes.end());
  return nodes;
}

}  // namespace

std::vector<Edit> count_turns(const Tree& tree, const Loop& loop, std::string_view stem, std::string_view test) {
  const ShaderText& text = tree.text();
  const std::string name = fmt::format("{}_{}", stem, loop.node), first = fmt::format(fmt::runtime(test), name);
  const int condition = tree.child(loop.node, Role::Condition),
            gap = text.find_outside_brackets(tree[loop.node].token + 2, ";");
  return {text.wrap(loop.statement, "{ int " + name + " = 0; ", " }"),
          condition != kNoNode ? text.wrap(tree[condition].span, first + " && (", ")")
                               : text.replace({gap, gap}, "; " + first)};
}

Probes::Probes(const kit::Device& device, const Tree& tree, const Flow& flow, const std::set<int>& nodes,
               const std::string& prelude)
    : device_(device), tree_(tree), flow_(flow), nodes_(affordable(device, tree, flow, nodes)) {
  const auto compiles = [&](std::span<const int> some) {
    try {
      render::print_syntax_tree(prelude + instrument(some), "the probes");
      return true;
    } catch (const kit::InputError&) {
      return false;
    }
  };
  if (!compiles(nodes_)) std::erase_if(nodes_, [&](const int& node) { return !compiles({&node, 1}); });
  buffer_ = kit::Buffer(device, std::max<size_t>(nodes_.size(), 1) * kSlots * sizeof(Sample));
  clear();
  code_ = fmt::format("{}\n#define TP_SLOTS {}u\n#define TP_SAMPLES uvec2({}u, {}u)\n{}", instrument(nodes_), kSlots,
                      buffer_.address() & UINT32_MAX, buffer_.address() >> 32, embedded::probe_glsl);
}

std::string Probes::instrument(std::span<const int> nodes) const {
  std::vector<Edit> edits;
  for (size_t probe = 0; probe < nodes.size(); ++probe) {
    if (const Loop* loop = flow_.loop(nodes[probe])) {
      const auto more = count_turns(tree_, *loop, "tp_turns", fmt::format("tp_note({}, float({{}}++)) >= 0", probe));
      edits.insert(edits.end(), more.begin(), more.end());
    } else {
      const Node& node = tree_[nodes[probe]];
      edits.push_back(
          tree_.text().wrap(node.span, fmt::format("tp_note({}, {}(", probe, float_type(node.width())), "))"));
    }
  }
  return std::string(kProbePrototypes) + tree_.text().edited(edits);
}

void Probes::clear() const {
  kit::run_commands(device_, [&](VkCommandBuffer commands) {
    device_.vk().vkCmdFillBuffer(commands, buffer_.handle(), 0, VK_WHOLE_SIZE, 0);
  });
}

void Probes::collect(Samples& samples) const {
  const std::vector<std::byte> bytes = kit::download(device_, buffer_);
  for (size_t index = 0; index < nodes_.size() * kSlots; ++index) {
    Sample sample;
    std::memcpy(&sample, &bytes[index * sizeof(Sample)], sizeof(Sample));
    if (sample.count != 0) samples[nodes_[index / kSlots]].push_back(sample);
  }
  clear();
}

}  // namespace studio::simplify
