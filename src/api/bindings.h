// Reads the C API's arguments: sorts bindings into port order, and checks that each has what its port needs.
#pragma once

#include <tensorpass/tensorpass.h>

#include <span>
#include <vector>

#include "pass/pass_model.h"
#include "pass/ports.h"

namespace tensorpass {

bool wants_fp32(const PassDescription& pass, tp_precision precision);

// Fails with InvalidArgument on a rank or an extent that cannot be.
std::span<const int64_t> extents_of(const tp_shape& shape);

std::vector<PortBinding> read_sizes(const PassModel& model, const tp_sizes* sizes);

enum class Residence : uint8_t { Device, Host };

// Reads one frame after another, and allocates only to fail.
class FrameReader {
 public:
  explicit FrameReader(const PassModel& model)
      : model_(model), inputs_(model.inputs().size()), outputs_(model.outputs().size()) {}

  // The result lives until the next call.
  FrameBindings read(const tp_frame* frame, Residence residence);

 private:
  const PassModel& model_;
  std::vector<PortBinding> inputs_, outputs_;
};

}  // namespace tensorpass
