// Messages for the host's log.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

namespace tensorpass {

enum class LogLevel : uint8_t { Debug, Info, Warning };

// Never empty. Call it only on the thread that the host called the library on.
using LogSink = std::function<void(LogLevel, const std::string&)>;

}  // namespace tensorpass
