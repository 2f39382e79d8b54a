// Finds the extents at which a network runs, and how its outputs' extents follow from them.
#pragma once

#include "model/bindings/tensors.h"

namespace tensorpass {

// An output has the extent (numerator * n + offset) / denominator where the network is given n.
struct Scaling {
  int64_t numerator = 1, denominator = 1, offset = 0;

  Dim scale(const Dim& extent) const { return ceil_div(extent * numerator, denominator); }
  // Where the frame begins in the output, if `border` pixels came before it in the input.
  int64_t frame_start(int64_t border) const { return (2 * numerator * border + offset) / (2 * denominator); }
};

struct NetworkFit {
  // The network takes the extents multiple * k + remainder, for k >= fewest_multiples.
  int64_t multiple = 1, remainder = 0, fewest_multiples = 0;
  int64_t border = 0;
  std::optional<std::array<int64_t, 2>> only_extent;
  // For each of Bindings::outputs, along y and x; nothing where its extent does not follow the frame's.
  std::vector<std::optional<std::array<Scaling, 2>>> scalings;

  // What the network is given for a frame of this extent.
  Dim padded(const Dim& extent) const;
};

// The frame's height and width, if the model fixes them.
std::optional<std::array<int64_t, 2>> declared_frame(const Model& model, const Bindings& bindings);

// From the network's graph. Fails with Unsupported if the importer does.
NetworkFit fit_by_import(const Model& model, const Bindings& bindings);
// By running the network at a few sizes.
NetworkFit fit_by_probe(const Model& model, const Bindings& bindings, const ShapeProbe& probe);

// The lines of a message that say what to pad the first input to, if it is a buffer of a size that the network refuses.
std::string padding_advice(const Model& model, const Bindings& bindings);

// The shapes of Bindings::outputs, given the network's inputs, by running it once and once more for each symbol.
std::vector<Shape> probe_output_shapes(std::span<const Value> inputs, size_t symbol_count, const NetworkFit& fit,
                                       const ShapeProbe& probe);

}  // namespace tensorpass
