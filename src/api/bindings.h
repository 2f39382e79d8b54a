// Reads the C API's arguments: sorts bindings into port order, and checks that each has what its port needs.
#pragma once

#include <tensorpass/tensorpass.h>

#include <span>
#include <vector>

#include "pass/build.h"

namespace tensorpass {

// Nothing if the pass file is to say.
std::optional<bool> wants_fp32(tp_precision precision);

// Fails with InvalidArgument on a rank or an extent that cannot be.
std::span<const int64_t> extents_of(const tp_shape& shape);

std::vector<PortBinding> read_sizes(const PassModel& model, const tp_sizes* sizes);

PortTexels read_port_formats(const PassModel& model, const tp_pass_desc& desc);

enum class Residence : uint8_t { Device, Host, HostWithoutOutputs };

// The result lives in the build's scratch, until the next call. Allocates only to fail.
FrameBindings read_frame(Build& build, const tp_frame* frame, Residence residence);

}  // namespace tensorpass
