// Receptive-field analysis: which rows of each tensor are right when a band is run as if it were the whole image.
#pragma once

#include <cstdint>
#include <vector>

#include "backends/run.h"

namespace tensorpass {

struct Rows {
  int axis = -1;     // whose extent follows the image's height; -1 if none does
  int64_t step = 0;  // rows in a period
  // These rows are right in a band that is cut at both ends. At an end of the image, all up to that end are.
  int64_t first = 0, end = 0;
};

// For each node. `whole` is an image that is `periods` periods taller than `band`, at least 2. Fails with Unsupported,
// naming the node, if a result depends on all rows or on where its row is.
std::vector<Rows> trace_rows(const Graph& graph, Symbols band, Symbols whole, int64_t periods);

}  // namespace tensorpass
