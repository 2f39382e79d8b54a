// Replaces images by small ones, and closes the gaps that they leave in the buffer.
#include "studio/bake/gltf/fallbacks.h"

#include <algorithm>

#include "kit/files/srgb.h"

namespace studio {
namespace {

constexpr uint32_t kFallbackSide = 128;

kit::Image shrunk(const kit::Image& image, bool srgb) {
  const uint32_t factor = (std::max(image.width, image.height) + kFallbackSide - 1) / kFallbackSide;
  const uint32_t width = std::max(image.width / factor, 1U), height = std::max(image.height / factor, 1U);
  const auto is_curved = [&](size_t at) { return srgb && !(image.has_alpha() && (at + 1) % image.channels == 0); };
  const std::vector<float> samples = kit::to_floats(image);
  std::vector<float> sums(size_t{width} * height * image.channels), counts(sums.size());
  for (size_t at = 0; at < samples.size(); ++at) {
    const size_t texel = at / image.channels, x = texel % image.width * width / image.width;
    const size_t y = texel / image.width * height / image.height;
    const size_t to = (y * width + x) * image.channels + at % image.channels;
    sums[to] += is_curved(at) ? kit::srgb_to_linear(samples[at]) : samples[at];
    counts[to] += 1;
  }
  for (size_t at = 0; at < sums.size(); ++at) {
    sums[at] = is_curved(at) ? kit::linear_to_srgb(sums[at] / counts[at]) : sums[at] / counts[at];
  }
  return kit::convert(kit::from_floats(width, height, image.channels, sums), image.channels, kit::SampleType::U8);
}

// Views may overlap, and keep their alignment.
void close_gaps(GltfDocument& document) {
  std::multimap<size_t, Json*> ranges;
  document.for_each_range([&](Json& range) { ranges.emplace(render::natural(range, "byteOffset", 0), &range); });
  kit::Bytes packed;
  size_t copied_to = 0, shift = 0;
  for (const auto& [offset, range] : ranges) {
    if (const size_t start = offset / 4 * 4; start > copied_to) {
      packed.resize((packed.size() + 3) / 4 * 4);
      copied_to = start;
      shift = start - packed.size();
    }
    const size_t end = std::max(offset + render::natural(range->at("byteLength")), copied_to);
    packed.insert(packed.end(), document.binary.data() + copied_to, document.binary.data() + end);
    copied_to = end;
    (*range)["byteOffset"] = offset - shift;
  }
  document.binary = std::move(packed);
}

}  // namespace

size_t shrink_fallbacks(GltfWriter& writer) {
  struct Use {
    bool needed = false, srgb = false;
  };
  const render::Scene& scene = writer.scene();
  std::map<uint32_t, Use> uses;
  for (const render::Material& material : scene.materials) {
    for (size_t slot = 0; slot < render::kSlotCount; ++slot) {
      const std::optional<render::Texture>& texture = material.textures[slot];
      if (!texture) continue;
      Use& use = uses[texture->image];
      use.needed |= !texture->chain && !(material.neural && scene.neural_textures[*material.neural].maps[slot]);
      use.srgb |= slot <= render::kEmissiveMap;
    }
  }
  GltfDocument& document = writer.document();
  size_t count = 0;
  for (const auto& [index, use] : uses) {
    const kit::Image& image = scene.images[index];
    const auto origin = writer.origins().images.find(index);
    if (use.needed || std::max(image.width, image.height) <= kFallbackSide || origin == writer.origins().images.end())
      continue;
    const kit::Bytes file = kit::encode_image(shrunk(image, use.srgb), kit::ImageFormat::Png);
    Json& view =
        document.root["bufferViews"][render::natural(document.root["images"][origin->second].at("bufferView"))];
    if (file.size() >= render::natural(view.at("byteLength"))) continue;
    view.update({{"byteOffset", document.append(file)}, {"byteLength", file.size()}});
    for (Json& each : document.root["images"]) {
      if (render::member(each, "bufferView") == document.root["images"][origin->second]["bufferView"])
        each["mimeType"] = "image/png";
    }
    ++count;
  }
  if (count > 0) close_gaps(document);
  return count;
}

}  // namespace studio
