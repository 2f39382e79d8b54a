// Measures, on the GPU, the values that a shader's expressions take and how many turns its loops make.
#pragma once

#include <array>

#include "kit/resources.h"
#include "studio/simplify/flow.h"

namespace studio::simplify {

// One of the times that a node ran for one pixel, chosen at random. Nodes that run together are sampled together.
struct Sample {
  std::array<float, 4> value{};  // for a loop, the turns that it had made before this test
  uint32_t count = 0;            // of those times
  uint32_t which = 0;            // from 1
};

// By node.
using Samples = std::map<int, std::vector<Sample>>;

// Edits that give a loop a counter whose name starts with `stem`, and put `test`, in which {} stands for the counter,
// before the loop's own condition.
std::vector<Edit> count_turns(const Tree& tree, const Loop& loop, std::string_view stem, std::string_view test);

class Probes {
 public:
  // `nodes` are loops, and expressions of floats. Some may be left out.
  Probes(const kit::Device& device, const Tree& tree, const Flow& flow, const std::set<int>& nodes,
         const std::string& prelude);

  // The shader, which does as it did and also writes to this object's buffer.
  const std::string& code() const { return code_; }
  // Adds what a run of it has left, and clears the buffer.
  void collect(Samples& samples) const;

 private:
  std::string instrument(std::span<const int> nodes) const;
  void clear() const;

  const kit::Device& device_;
  const Tree& tree_;
  const Flow& flow_;
  std::vector<int> nodes_;
  kit::Buffer buffer_;
  std::string code_;
};

}  // namespace studio::simplify
