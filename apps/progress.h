// A progress bar on stderr.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

namespace app {

// Redraws one line on a terminal, and prints a line every ten seconds and at the end elsewhere.
class Progress {
 public:
  // `total` may be an estimate, or 0 if it is unknown. `unit` is a plural, such as "frames".
  Progress(uint64_t total, std::string unit, bool visible = true);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  void advance();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace app
