// Sums squared differences over the levels of two mip chains.
#include "studio/bake/texture/texel_error.h"

#include <cmath>

#include "render/scene/mip_chain.h"

namespace studio {

double SquaredError::psnr() const {
  constexpr double kExact = 100;
  if (sum == 0) return kExact;
  return std::min(kExact, 10 * std::log10(255.0 * 255 * static_cast<double>(count) / static_cast<double>(sum)));
}

ChainError measure_error(const render::MipChain& original, const render::MipChain& coded,
                         std::span<const uint32_t> components) {
  ChainError error;
  for (size_t level = 0; level < coded.levels.size(); ++level) {
    kit::Image decoded = render::decode_level(coded, level);
    if (coded.coding == render::TexelCoding::Bc5) render::restore_normal_z(decoded);
    const kit::Bytes& wanted = original.levels[level];
    for (const uint32_t component : components) {
      for (size_t at = component; at < wanted.size(); at += 4) {
        const int difference = static_cast<int>(decoded.data[at]) - static_cast<int>(wanted[at]);
        error.all_levels += {static_cast<uint64_t>(difference * difference), 1};
      }
    }
    if (level == 0) error.first_level = error.all_levels;
  }
  return error;
}

}  // namespace studio
