// A loaded model that the Python tests can run, whatever runs it.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "model/tensor.h"

namespace driver {

struct Request {
  std::string target;  // "interpreter", "rewritten", or a back end's name
  std::string path, bytes;
  // One for each input. A negative extent is left open, and equal ones are the same symbol.
  std::vector<std::vector<int64_t>> shapes;
  bool fp32 = false;
  uint32_t flags = 0, tiling = 0;
};

class Subject {
 public:
  virtual ~Subject() = default;
  virtual std::vector<tensorpass::Tensor> run(const std::vector<tensorpass::Tensor>& inputs) = 0;
  // A line for each node of the IR, or for each launch of the latest run.
  virtual std::string describe() = 0;
};

std::unique_ptr<Subject> load_on_interpreter(const Request& request);

// The back ends, through the public API.
class Backends {
 public:
  Backends();
  Backends(const Backends&) = delete;
  Backends& operator=(const Backends&) = delete;
  ~Backends();

  // "software" or "hardware". Fails with the reason if the back end does not work here.
  std::string probe(const std::string& backend) const;
  std::unique_ptr<Subject> load(const Request& request) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace driver
