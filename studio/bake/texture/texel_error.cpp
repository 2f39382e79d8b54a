// Sums squared differences over the levels of two mip chains.
#include "studio/bake/texture/texel_error.h"

#include <cmath>

#include "kit/files/srgb.h"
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

double amplified_psnr(const render::MipChain& original, const render::MipChain& coded,
                      std::span<const uint32_t> components, bool srgb, float gain) {
  if (!srgb)
    return std::max(measure_error(original, coded, components).first_level.psnr() - 20 * std::log10(gain), 0.0);
  std::array<int, 256> shown{};
  for (size_t code = 0; code < shown.size(); ++code) {
    const float light = gain * kit::srgb_to_linear(static_cast<float>(code) / 255);
    shown[code] = static_cast<int>(kit::to_unorm8(kit::linear_to_srgb(light)));
  }
  const kit::Image decoded = render::decode_level(coded, 0);
  const kit::Bytes& wanted = original.levels[0];
  SquaredError error;
  for (const uint32_t component : components) {
    for (size_t at = component; at < wanted.size(); at += 4) {
      const int difference = shown[static_cast<size_t>(decoded.data[at])] - shown[static_cast<size_t>(wanted[at])];
      error += {static_cast<uint64_t>(difference * difference), 1};
    }
  }
  return error.psnr();
}

}  // namespace studio
