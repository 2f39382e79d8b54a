// All that a host does with the library, from making a context to destroying it, on the stand-ins.
#pragma once

#include <string>
#include <vector>

#include "contract/support/fixture.h"
#include "faults/injector.h"
#include "faults/stand_ins.h"

namespace faults {

struct SessionOptions {
  const char* backends = "";
  bool retries = false;  // makes a failed call once more and goes on, where it would otherwise stop
  bool cold = false;     // with no cache
  bool launches_on_another_thread = false;
};

struct Failure {
  std::string call;
  tp_error_code code{};
  std::string message;
};

struct Outcome {
  std::vector<Failure> failures;
  bool finished = false;
  std::string backend, refusals;  // of the pass
};

// Loads, compiles, and reserves and runs frames at two sizes. Fails the test on a wrong pixel or on anything that is
// not given back, and ends the process if it hangs.
Outcome run_session(const SessionOptions& options, const Fault& fault = {});

// Puts the stand-ins in place of the libraries.
class OnStandIns : public testing::Test {
 protected:
  OnStandIns();

  // Skips the test unless a session with no fault works here.
  static void require(const char* backend);
  static std::string library_path();

 private:
  std::optional<ScopedVariable> cuda_, nvrtc_, onnx_runtime_;
};

}  // namespace faults
