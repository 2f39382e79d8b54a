// What the commands' JSON reports have in common.
#pragma once

#include <nlohmann/json.hpp>

#include <string>

namespace app {

using Json = nlohmann::ordered_json;

// Names come from files, and need not be UTF-8.
inline std::string dump(const Json& json) { return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n'; }

}  // namespace app
