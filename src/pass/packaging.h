// Makes a package of a pass.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "backends/platform.h"
#include "pass/pass_file.h"

namespace tensorpass {

// `architectures` is as for parse_architectures. Needs no device.
std::string make_package(const Platform& platform, const PassDescription& pass, std::string_view architectures,
                         std::optional<bool> fp32);

}  // namespace tensorpass
