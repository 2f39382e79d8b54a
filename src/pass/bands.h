// Runs a tall image as horizontal bands that overlap by the network's reach, so the result is that of a single run.
//
// Each band is run as a whole image. Its rows near a cut are then wrong, and are not written.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "backends/run.h"

namespace tensorpass {

class Bands {
 public:
  // Takes the tallest bands that `can_hold` accepts. Fails with Unsupported, giving the reason, if the graph mixes all
  // rows or no useful band is accepted.
  Bands(const Graph& graph, Symbols largest, const std::function<bool(Symbols)>& can_hold);

  // How one frame is covered. All its bands have one height, and the last ends on the frame's last row.
  struct Cover {
    int64_t count = 1;
    int64_t advance = 0, last_start = 0;  // in periods
  };

  // Turns a frame's symbols into its bands'.
  Cover cover(std::span<int64_t> symbols) const;
  // Turns a frame's port states into those of band `index`.
  void place(const Cover& cover, int64_t index, std::span<PortState> inputs, std::span<PortState> outputs) const;
  // The symbols of the tallest band.
  const std::vector<int64_t>& largest() const { return largest_; }

 private:
  struct Output {
    int64_t step = 0;       // rows in a period
    int64_t first_row = 0;  // that is right below a cut
  };

  size_t symbol_ = 0;  // the height
  std::vector<int64_t> largest_;
  // Moving the image by this many rows moves every tensor by whole rows, and changes nothing else.
  int64_t period_ = 1;
  int64_t advance_ = 0;  // from one of the tallest bands to the next, in periods
  std::vector<int64_t> input_steps_;
  std::vector<Output> outputs_;
};

}  // namespace tensorpass
