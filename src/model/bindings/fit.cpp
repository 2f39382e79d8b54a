// Searches for the smallest period of extents over which a network runs and its outputs grow in a straight line.
#include "model/bindings/fit.h"

#include <algorithm>
#include <map>
#include <numeric>

#include "base/error.h"
#include "model/bindings/defaults.h"
#include "model/interpreter.h"

namespace tensorpass {
namespace {

constexpr int64_t kLargestMultiple = 256;
constexpr int64_t kMostAdvisedChannels = 4096;

using Shapes = std::vector<Extents>;
// The shapes of Bindings::outputs where the network is given this height and width, if it takes them.
using Measure = std::function<std::optional<Shapes>(int64_t height, int64_t width)>;

// Values for the symbols of add_network_inputs. A buffer beside the images is taken to be a tensor of their extent.
std::vector<int64_t> symbols_at(std::span<const InputBinding> inputs, int64_t height, int64_t width) {
  std::vector<int64_t> symbols{height, width};
  for (const InputBinding& input : inputs) {
    const auto open = std::ranges::count(input.shape, kFreeExtent);
    for (auto left = open; left > 0; --left) symbols.push_back(left == 1 ? width : left == 2 ? height : 1);
  }
  return symbols;
}

Shapes shapes_at(std::span<const Value> values, std::span<const int64_t> symbols) {
  Shapes shapes;
  for (const Value& value : values) shapes.push_back(evaluate(value.shape(), symbols));
  return shapes;
}

class Search {
 public:
  // Trials are made at extents from `start` up.
  Search(const Bindings& bindings, Measure measure, int64_t start)
      : bindings_(bindings), measure_(std::move(measure)), start_(start) {}

  // With `must_follow`, every image output has to grow with the frame.
  std::optional<NetworkFit> run(bool must_follow) {
    const std::optional<int64_t> given = bindings_.framing.multiple;
    for (int64_t multiple = given.value_or(1); multiple <= given.value_or(kLargestMultiple);
         multiple += multiple < 64 ? 1 : 32) {
      for (int64_t remainder = 0; remainder < (given ? 1 : multiple); ++remainder) {
        auto fit = attempt(multiple, remainder);
        if (fit && (!must_follow || follows(*fit))) return fit;
      }
    }
    return std::nullopt;
  }

  int64_t fewest_multiples(const NetworkFit& fit) {
    int64_t count = start_ / fit.multiple + 1;
    const auto extent = [&] { return (count - 1) * fit.multiple + fit.remainder; };
    while (extent() > 0 && measured(extent(), extent())) --count;
    return count;
  }

 private:
  const std::optional<Shapes>& measured(int64_t height, int64_t width) {
    const auto [entry, is_new] = measurements_.try_emplace({height, width});
    if (is_new) entry->second = measure_(height, width);
    return entry->second;
  }

  bool follows(const NetworkFit& fit) const {
    for (size_t output = 0; output < fit.scalings.size(); ++output) {
      if (bindings_.outputs[output].kind == PortKind::Image && !fit.scalings[output]) return false;
    }
    return true;
  }

  std::optional<NetworkFit> attempt(int64_t multiple, int64_t remainder) {
    // Neighbouring steps find a longer period, the far one a plateau, and the unequal pair any mixing of the axes.
    const int64_t far = 64 / multiple + 3;
    const int64_t base = (start_ / multiple + 1) * multiple + remainder;
    std::vector<std::array<int64_t, 2>> trials;
    for (const auto& [rows, columns] : {std::array<int64_t, 2>{0, 0}, {1, 1}, {2, 2}, {far, far}, {0, 1}}) {
      trials.push_back({base + rows * multiple, base + columns * multiple});
      if (!measured(trials.back()[0], trials.back()[1])) return std::nullopt;
    }
    NetworkFit fit{.multiple = multiple, .remainder = remainder, .border = bindings_.framing.border};
    fit.scalings.resize(bindings_.outputs.size());
    for (size_t output = 0; output < fit.scalings.size(); ++output) {
      if (bindings_.outputs[output].kind != PortKind::Image) continue;
      const auto rows = straight_line(output, 0, trials);
      const auto columns = straight_line(output, 1, trials);
      if (!rows || !columns) return std::nullopt;
      if (rows->numerator <= 0 || columns->numerator <= 0) continue;
      fit.scalings[output] = {*rows, *columns};
      fit.border = std::max({fit.border, cropped_border(*rows), cropped_border(*columns)});
    }
    return fit;
  }

  std::optional<Scaling> straight_line(size_t output, size_t axis, std::span<const std::array<int64_t, 2>> trials) {
    const Layout layout = bindings_.outputs[output].layout;
    const auto result = [&](const std::array<int64_t, 2>& trial) -> int64_t {
      const Extents& shape = (*measured(trial[0], trial[1]))[output];
      return can_hold_image(shape, layout) ? image_extent(shape, layout)[axis] : 0;
    };
    const int64_t rise = result(trials[1]) - result(trials[0]);
    const int64_t run = trials[1][axis] - trials[0][axis];
    Scaling line{rise / std::gcd(rise, run), run / std::gcd(rise, run)};
    line.offset = result(trials[0]) * line.denominator - trials[0][axis] * line.numerator;
    const auto lies_on_line = [&](const std::array<int64_t, 2>& trial) {
      return result(trial) * line.denominator == trial[axis] * line.numerator + line.offset;
    };
    return std::ranges::all_of(trials, lies_on_line) ? std::optional(line) : std::nullopt;
  }

  static int64_t cropped_border(const Scaling& scaling) {
    return std::max<int64_t>(0, (2 * scaling.numerator - 1 - scaling.offset) / (2 * scaling.numerator));
  }

  const Bindings& bindings_;
  Measure measure_;
  int64_t start_;
  std::map<std::array<int64_t, 2>, std::optional<Shapes>> measurements_;
};

// The frame goes in as it is, but for the border, and the outputs come out whole.
NetworkFit no_fit(const Model& model, const Bindings& bindings) {
  NetworkFit fit{.only_extent = declared_frame(model, bindings)};
  if (fit.only_extent) fit.border = bindings.framing.border;
  fit.scalings.resize(bindings.outputs.size());
  return fit;
}

bool has_images(const Bindings& bindings) {
  return std::ranges::count(bindings.inputs, PortKind::Image, &InputBinding::kind) > 0;
}

std::optional<NetworkFit> search_fit(Search& search, const Model& model, const Bindings& bindings) {
  const bool fixed = declared_frame(model, bindings).has_value();
  std::optional<NetworkFit> fit = search.run(fixed);
  if (!fit && !fixed && bindings.framing.multiple) {
    fail(ErrorCode::InvalidInput,
         "the network does not run at every multiple of {}\n  leave out 'multiple', which is then found for you",
         *bindings.framing.multiple);
  }
  return fit;
}

}  // namespace

std::optional<std::array<int64_t, 2>> declared_frame(const Model& model, const Bindings& bindings) {
  for (size_t index = 0; index < bindings.inputs.size(); ++index) {
    const InputBinding& input = bindings.inputs[index];
    if (input.kind != PortKind::Image || input.zoom != Zoom()) continue;
    const auto extent = image_extent(declared_extents(model.inputs[index]), input.layout);
    if (extent[0] > 0 && extent[1] > 0) return extent;
  }
  return std::nullopt;
}

Dim NetworkFit::padded(const Dim& extent) const {
  return max(ceil_div(extent + 2 * border - remainder, multiple), fewest_multiples) * multiple + remainder;
}

NetworkFit fit_by_import(const Model& model, const Bindings& bindings) {
  if (!has_images(bindings)) return no_fit(model, bindings);
  GraphBuilder builder;
  std::vector<Value> results;
  try {
    results = add_network(builder, model, add_network_inputs(builder, model, bindings.inputs), bindings.outputs);
  } catch (const Error&) {
    if (!declared_frame(model, bindings)) throw;
    return no_fit(model, bindings);  // if the model's own size fails too, lowering it will say so
  }
  const Measure measure = [&](int64_t height, int64_t width) -> std::optional<Shapes> {
    const std::vector<int64_t> symbols = symbols_at(bindings.inputs, height, width);
    const auto is_met = [&](const Requirement& requirement) { return holds(requirement, symbols); };
    if (!std::ranges::all_of(builder.requirements(), is_met)) return std::nullopt;
    return shapes_at(results, symbols);
  };
  Search search(bindings, measure, 512);
  std::optional<NetworkFit> fit = search_fit(search, model, bindings);
  if (!fit) return no_fit(model, bindings);
  fit->fewest_multiples = search.fewest_multiples(*fit);
  return *fit;
}

NetworkFit fit_by_probe(const Model& model, const Bindings& bindings, const ShapeProbe& probe) {
  // Each trial is a run, so a model that fixes its size is taken at its word, and the search starts low.
  if (!has_images(bindings) || declared_frame(model, bindings)) return no_fit(model, bindings);
  GraphBuilder builder;
  const std::vector<Value> inputs = add_network_inputs(builder, model, bindings.inputs);
  const Measure measure = [&](int64_t height, int64_t width) {
    return probe(shapes_at(inputs, symbols_at(bindings.inputs, height, width)));
  };
  Search search(bindings, measure, 63);
  const std::optional<NetworkFit> fit = search_fit(search, model, bindings);
  return fit ? *fit : no_fit(model, bindings);
}

std::string padding_advice(const Model& model, const Bindings& bindings) {
  // The same tensors as if they were images, whose extents are free.
  Bindings as_images{.inputs = bindings.inputs};
  std::optional<std::array<int64_t, 2>> given;
  for (size_t index = 0; index < as_images.inputs.size(); ++index) {
    InputBinding& input = as_images.inputs[index];
    const Layout layout = guess_layout(declared_extents(model.inputs[index]));
    if (input.kind != PortKind::Buffer || !can_hold_image(input.shape, layout)) continue;
    if (std::ranges::min(input.shape) < 1 || image_channels(input.shape, layout) > kMostAdvisedChannels) continue;
    if (!given) given = image_extent(input.shape, layout);
    const Encoding encoding{.channels = std::string(static_cast<size_t>(image_channels(input.shape, layout)), 'r')};
    input = {input.tensor, PortKind::Image, layout, {{input.tensor, encoding}}};
  }
  if (!given) return {};
  try {
    const NetworkFit fit = fit_by_import(model, as_images);
    const std::array padded{*fit.padded((*given)[0]).constant(), *fit.padded((*given)[1]).constant()};
    if (padded == *given || fit.multiple == 1) return {};
    return fmt::format(
        "\n  the network needs a width and a height that are {}multiples of {}, and the input is {}x{}\n"
        "  bind an image, which is padded for you, or pad the tensor to {}x{}",
        fit.remainder == 0 ? "" : fmt::format("{} more than ", fit.remainder), fit.multiple, (*given)[1], (*given)[0],
        padded[1], padded[0]);
  } catch (const Error&) {
    return {};  // so the fault is not one of size
  }
}

std::vector<Shape> probe_output_shapes(std::span<const Value> inputs, size_t symbol_count, const NetworkFit& fit,
                                       const ShapeProbe& probe) {
  const auto run = [&](std::span<const int64_t> symbols) {
    std::optional<Shapes> shapes = probe(shapes_at(inputs, symbols));
    if (!shapes) fail(ErrorCode::Unsupported, "the network did not run on trial inputs, so its outputs are unknown");
    return *std::move(shapes);
  };
  const int64_t step = std::lcm(fit.multiple, int64_t{64});
  const std::vector<int64_t> base(symbol_count, step);
  const Shapes at_base = run(base);
  std::vector<Shape> shapes;
  for (const Extents& extents : at_base) shapes.emplace_back(extents.begin(), extents.end());

  Shape input_dims;
  for (const Value& input : inputs) input_dims.insert(input_dims.end(), input.shape().begin(), input.shape().end());
  for (size_t symbol = 0; symbol < symbol_count; ++symbol) {
    std::vector<int64_t> moved = base;
    moved[symbol] += step;
    const auto growth = [&](const Dim& dim) { return dim.evaluate(moved) - dim.evaluate(base); };
    const auto driver = std::ranges::find_if(input_dims, growth);
    if (driver == input_dims.end()) continue;
    const Shapes at_moved = run(moved);
    for (size_t output = 0; output < shapes.size(); ++output) {
      for (size_t axis = 0; axis < std::min(shapes[output].size(), at_moved[output].size()); ++axis) {
        const int64_t rise = at_moved[output][axis] - at_base[output][axis];
        Dim& dim = shapes[output][axis];
        dim = dim + floor_div((*driver - driver->evaluate(base)) * rise, growth(*driver));
      }
    }
  }
  return shapes;
}

}  // namespace tensorpass
