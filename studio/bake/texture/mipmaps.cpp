// Box filters of any ratio, in linear light, with alpha-weighted colour, unit normals and kept alpha coverage.
#include "studio/bake/texture/mipmaps.h"

#include <glm/common.hpp>
#include <glm/geometric.hpp>

#include <functional>

#include "kit/files/srgb.h"
#include "render/scene/mip_chain.h"

namespace studio {
namespace {

// Between 8-bit texels and values that mix linearly.
class MixingSpace {
 public:
  explicit MixingSpace(const TexelContent& content) : content_(content) {
    for (size_t code = 0; code < values_.size(); ++code) {
      const float unit = static_cast<float>(code) / 255;
      values_[code] = content.kind == TexelContent::kSrgb ? kit::srgb_to_linear(unit) : unit;
    }
  }

  glm::vec4 load(const std::byte* rgba) const {
    const auto value = [&](size_t c) { return values_[static_cast<size_t>(rgba[c])]; };
    const float alpha = content_.alpha ? static_cast<float>(rgba[3]) / 255 : 1;
    const float weight = weight_of(alpha);
    return {value(0) * weight, value(1) * weight, value(2) * weight, alpha};
  }

  void store(const glm::vec4& mixed, std::byte* rgba) const {
    glm::vec3 value = glm::vec3(mixed) / weight_of(mixed.w);
    if (content_.kind == TexelContent::kNormal) {
      const glm::vec3 normal = value - 0.5F;
      value = glm::length(normal) > 0.01F ? glm::normalize(normal) / 2.0F + 0.5F : glm::vec3(0.5F, 0.5F, 1);
    }
    for (int c = 0; c < 3; ++c) {
      rgba[c] = content_.kind == TexelContent::kSrgb ? std::byte{srgb_(value[c])} : kit::to_unorm8(value[c]);
    }
    rgba[3] = kit::to_unorm8(mixed.w);
  }

 private:
  // Never 0, so that a clear region keeps its colour for the texels that are filtered with it.
  static float weight_of(float alpha) { return alpha + 1e-4F; }

  TexelContent content_;
  std::array<float, 256> values_{};
  kit::SrgbTable srgb_;
};

struct FilterTap {
  size_t texel;
  float weight;
};
// For each texel that is made along one axis.
using AxisFilter = std::vector<std::vector<FilterTap>>;

AxisFilter box_filter(size_t from, size_t to) {
  AxisFilter filter(to);
  for (size_t made = 0; made < to; ++made) {
    const size_t start = made * from, end = start + from;  // in units of which a given texel has `to`
    for (size_t given = start / to; given * to < end; ++given) {
      const size_t overlap = std::min(end, (given + 1) * to) - std::max(start, given * to);
      filter[made].push_back({given, static_cast<float>(overlap) / static_cast<float>(from)});
    }
  }
  return filter;
}

AxisFilter magnifying_filter(size_t from, size_t to, render::Filter kind, render::Wrap wrap) {
  const auto wrapped = [&](double texel) {
    const auto side = static_cast<double>(from);
    return static_cast<size_t>(wrap == render::Wrap::Repeat ? std::fmod(texel + side, side)
                                                            : std::clamp(texel, 0.0, side - 1));
  };
  AxisFilter filter(to);
  for (size_t made = 0; made < to; ++made) {
    double place = (static_cast<double>(made) + 0.5) * static_cast<double>(from) / static_cast<double>(to) - 0.5;
    if (kind == render::Filter::Nearest) place = std::floor(place + 0.5);
    const double before = std::floor(place);
    const auto share = static_cast<float>(place - before);
    filter[made] = {{wrapped(before), 1 - share}, {wrapped(before + 1), share}};
  }
  return filter;
}

// `read` takes a given texel's index, and `write` a made one's with its value.
template <typename Read, typename Write>
void apply_filters(const AxisFilter& across, const AxisFilter& down, size_t given_width, Read read, Write write) {
  size_t made = 0;
  for (const std::vector<FilterTap>& rows : down) {
    for (const std::vector<FilterTap>& columns : across) {
      glm::vec4 sum(0);
      for (const FilterTap& row : rows) {
        for (const FilterTap& column : columns) {
          sum += read(row.texel * given_width + column.texel) * (row.weight * column.weight);
        }
      }
      write(made++, sum);
    }
  }
}

// The lowest alpha that passes.
int cutoff_code(float cutoff) { return static_cast<int>(std::ceil(cutoff * 255)); }

double coverage_of(const kit::Bytes& rgba, float cutoff) {
  size_t covered = 0;
  for (size_t at = 3; at < rgba.size(); at += 4) covered += static_cast<int>(rgba[at]) >= cutoff_code(cutoff) ? 1 : 0;
  return 4 * static_cast<double>(covered) / static_cast<double>(rgba.size());
}

// Scales alpha so that the most opaque texels pass, after Castaño, "Computing Alpha Mipmaps" (2010). Equal texels are
// dithered, or a fine regular pattern would pass whole or vanish whole.
void keep_coverage(std::span<const glm::vec4> texels, size_t width, double coverage, float cutoff, kit::Bytes& rgba) {
  constexpr int kMargin = 4;  // from the cutoff, which compression seldom crosses
  std::vector<std::pair<float, size_t>> ranked;
  for (size_t index = 0; index < texels.size(); ++index) {
    const size_t x = index % width, y = index / width;
    const double dither = std::fmod(static_cast<double>(x) * 0.7548776662 + static_cast<double>(y) * 0.5698402910, 1);
    ranked.emplace_back(texels[index].w + static_cast<float>(dither) / 2048, index);
  }
  const auto passing = static_cast<size_t>(std::llround(coverage * static_cast<double>(texels.size())));
  const bool mixed = passing > 0 && passing < ranked.size();
  const auto first_failing = ranked.begin() + static_cast<ptrdiff_t>(passing);
  std::ranges::nth_element(ranked, first_failing, std::greater());
  const float threshold =
      mixed ? (first_failing->first + std::min_element(ranked.begin(), first_failing)->first) / 2 : 0;
  const float scale = mixed ? cutoff / threshold : 1;
  for (size_t rank = 0; rank < ranked.size(); ++rank) {
    const size_t index = ranked[rank].second;
    const int code = static_cast<int>(kit::to_unorm8(texels[index].w * scale));
    const int kept = rank < passing ? std::max(code, cutoff_code(cutoff) + kMargin)
                                    : std::min(code, cutoff_code(cutoff) - 1 - kMargin);
    rgba[4 * index + 3] = static_cast<std::byte>(std::clamp(kept, 0, 255));
  }
}

}  // namespace

render::MipChain make_mip_chain(const kit::Image& image, const TexelContent& content, bool mipmapped) {
  const MixingSpace space(content);
  const kit::Bytes given = kit::convert(image, 4, kit::SampleType::U8).data;
  render::MipChain chain{
      .width = image.width, .height = image.height, .srgb = content.kind == TexelContent::kSrgb, .levels = {given}};
  for (size_t at = 0; at < given.size(); at += 4) space.store(space.load(&given[at]), &chain.levels[0][at]);
  const bool masks = content.alpha && content.cutoff > 0 && content.cutoff <= 1;
  const double coverage = masks ? coverage_of(given, content.cutoff) : 0;

  std::vector<glm::vec4> finer;  // unrounded, and with neither normals nor alpha rescaled
  for (size_t level = 1; mipmapped && level < render::level_count(image.width, image.height); ++level) {
    const auto halving = [&](uint32_t side) {
      return box_filter(render::level_side(side, level - 1), render::level_side(side, level));
    };
    const AxisFilter across = halving(image.width), down = halving(image.height);
    std::vector<glm::vec4> texels(across.size() * down.size());
    kit::Bytes& rgba = chain.levels.emplace_back(4 * texels.size());
    apply_filters(
        across, down, render::level_side(image.width, level - 1),
        [&](size_t index) { return level == 1 ? space.load(&given[4 * index]) : finer[index]; },
        [&](size_t index, const glm::vec4& value) { space.store(texels[index] = value, &rgba[4 * index]); });
    if (masks) keep_coverage(texels, across.size(), coverage, content.cutoff, rgba);
    finer = std::move(texels);
  }
  return chain;
}

kit::Image enlarge(const kit::Image& image, uint32_t width, uint32_t height, const TexelContent& content,
                   const render::Sampler& sampler) {
  kit::Image given = kit::convert(image, 4, kit::SampleType::U8);
  if (image.width == width && image.height == height) return given;
  const MixingSpace space(content);
  kit::Image made = kit::make_image(width, height, 4, kit::SampleType::U8);
  apply_filters(
      magnifying_filter(image.width, width, sampler.magnify, sampler.wrap_u),
      magnifying_filter(image.height, height, sampler.magnify, sampler.wrap_v), image.width,
      [&](size_t index) { return space.load(&given.data[4 * index]); },
      [&](size_t index, const glm::vec4& value) { space.store(value, &made.data[4 * index]); });
  return made;
}

}  // namespace studio
