// The three kinds of number that an image can hold, each of which a shader must declare in its own way.
#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace tensorpass {

// Float takes in the normalised, scaled, sRGB, compressed and depth formats.
enum class Texels : uint8_t { Float, Unsigned, Signed };

// Of a pass's images, by the names of their ports.
struct PortTexels {
  std::map<std::string, Texels> inputs, outputs;

  Texels of(const std::string& port, bool is_output) const {
    const std::map<std::string, Texels>& side = is_output ? outputs : inputs;
    const auto found = side.find(port);
    return found != side.end() ? found->second : Texels::Float;
  }
};

}  // namespace tensorpass
