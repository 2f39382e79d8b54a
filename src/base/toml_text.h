// Makes a pass file's bytes fit for a TOML parser.
#pragma once

#include <string>
#include <string_view>

namespace tensorpass {

// The text as UTF-8, line for line, with slashes in its paths. Fails with InvalidInput on more nesting or values than
// limits.h allows: the parser has no limit on dotted keys, and takes a stack frame for each part.
std::string tidy_toml(std::string_view bytes, const std::string& file_name);

}  // namespace tensorpass
