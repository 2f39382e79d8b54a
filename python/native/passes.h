// Models, and passes that run on arrays.
#pragma once

#include <tensorpass/tensorpass.hpp>

#include "python/native/calls.h"

namespace python {

// How a model is compiled.
struct PassOptions {
  std::string name;  // in messages, and of its function if it is live
  std::string backends;
  tp_precision precision = TP_PRECISION_DEFAULT;
  bool tune = false;
  bool is_live = false;
};

// Holds all that a tp::PassDesc points to.
class PassSetup {
 public:
  explicit PassSetup(PassOptions options) : options_(std::move(options)), callback_(live_callback(options_.name)) {}
  PassSetup(const PassSetup&) = delete;
  PassSetup& operator=(const PassSetup&) = delete;
  ~PassSetup() = default;

  const PassOptions& options() const { return options_; }
  tp::PassDesc desc() const;

 private:
  PassOptions options_;
  tp::Callback callback_;
};

void bind_passes(nb::module_& module);

}  // namespace python
