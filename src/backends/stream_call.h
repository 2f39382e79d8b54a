// Describes a launch to the function that does its work.
#pragma once

#include "backends/run.h"

namespace tensorpass {

// `address_of` is given the index of a tensor among the launch's: its inputs, its outputs and then its scratch.
StreamCall make_stream_call(void* stream, const Launch& launch, Symbols symbols, const Dispatch& dispatch,
                            const std::function<uint64_t(size_t)>& address_of);

}  // namespace tensorpass
