// Adam on the latents and the weights together. The latents step once for each pass over the blocks, and the weights
// once for each batch. No atomics are needed, because a batch's blocks are all of one colour of a 2x2 chequerboard.
#include "studio/bake/texture/neural_fit.h"

#include <cmath>
#include <numbers>
#include <numeric>

#include "base/half.h"
#include "embedded/fit_blocks_comp_spv.h"
#include "embedded/fit_latents_comp_spv.h"
#include "embedded/fit_weights_comp_spv.h"
#include "kit/compute.h"
#include "render/scene/mip_chain.h"
#include "render/scene/neural_texture.h"
#include "render/scene/procedural.h"

namespace studio {
namespace {

using render::kNeuralHidden;
using render::NeuralTexture;
using MapChains = std::array<render::MipChain, render::kSlotCount>;

constexpr float kTexelScale = 4;          // as in fit.glsl
constexpr uint32_t kMostTraced = 8192;    // blocks of a batch that the weights learn from
constexpr uint32_t kBatchesPerColor = 4;  // at most
constexpr uint32_t kSmallBatch = 1024;    // is not split
constexpr uint32_t kMostLatentGroups = 1 << 15;
constexpr size_t kBlocksInFitSubmit = 1 << 21;

// As in fit.glsl.
struct FitConstants {
  VkDeviceAddress blocks, weights, weight_moments, latents, latent_gradients, latent_states, trace;
  uint32_t first_block, block_count, traced_count, latent_count, step_number;
  float progress, rate;
};

uint32_t output_quads(const NeuralTexture& texture) {
  return static_cast<uint32_t>(render::weight_row_count(texture) - kNeuralHidden + 3) / 4;
}

// The specialisation constants of fit.glsl.
std::vector<uint32_t> network_shape(const NeuralTexture& texture) {
  const std::vector<render::NeuralChannel> channels = render::neural_channels(texture);
  const auto colors =
      std::ranges::count_if(channels, [](auto channel) { return channel.slot <= render::kEmissiveMap; });
  return {texture.latents_per_cell, output_quads(texture), static_cast<uint32_t>(channels.size()),
          static_cast<uint32_t>(colors)};
}

struct FitBatch {
  uint32_t first = 0, count = 0;
};

// The blocks of all grids, in batches that are each spread over the whole texture.
class FitBlocks {
 public:
  FitBlocks(const MapChains& maps, const NeuralTexture& texture)
      : maps_(maps),
        channels_(render::neural_channels(texture)),
        grids_(render::latent_grids(texture)),
        record_words_(2 + output_quads(texture)),
        sums_(render::kBlockTexels * channels_.size()) {
    for (uint16_t color = 0; color < 4; ++color) add_color(color % 2, color / 2);
  }

  const std::vector<uint32_t>& records() const { return records_; }
  const std::vector<FitBatch>& batches() const { return batches_; }
  uint32_t count() const { return static_cast<uint32_t>(records_.size() / record_words_); }
  // From 0 to 1.
  float mean_output(size_t output) const { return static_cast<float>(sums_[output] / 255 / count()); }

 private:
  struct Place {
    uint16_t grid, x, y;
  };

  void add_color(uint16_t first_x, uint16_t first_y) {
    std::vector<Place> places;
    for (size_t grid = 0; grid < grids_.size(); ++grid) {
      for (uint16_t y = first_y; y + 1U < grids_[grid].rows; y += 2) {
        for (uint16_t x = first_x; x + 1U < grids_[grid].columns; x += 2) {
          places.push_back({static_cast<uint16_t>(grid), x, y});
        }
      }
    }
    const auto total = static_cast<uint32_t>(places.size());
    const uint32_t parts = std::min((total + kSmallBatch - 1) / kSmallBatch, kBatchesPerColor);
    for (uint32_t part = 0; part < parts; ++part) {
      const uint32_t first = total * part / parts;
      batches_.push_back({count() + first, total * (part + 1) / parts - first});
    }
    auto stride = static_cast<uint64_t>(total / std::numbers::phi);
    while (total > 0 && std::gcd(stride, uint64_t{total}) != 1) ++stride;
    for (uint64_t i = 0; i < total; ++i) add_block(places[i * stride % total]);
  }

  // A texel outside its level, or of a level past the last, repeats the nearest that there is.
  void add_block(const Place& place) {
    const render::LatentGrid& grid = grids_[place.grid];
    const size_t start = records_.size();
    records_.resize(start + record_words_);
    records_[start] = static_cast<uint32_t>(grid.first_cell) + place.y * grid.columns + place.x;
    records_[start + 1] = grid.columns;
    const render::MipChain& any = maps_[channels_[0].slot];
    size_t output = 0;
    for (uint32_t texel = 0; texel < render::kBlockTexels; ++texel) {
      const size_t level = std::min<size_t>(grid.level + texel / 4, any.levels.size() - 1);
      const uint32_t width = render::level_side(any.width, level), height = render::level_side(any.height, level);
      const size_t x = std::min(texel < 4 ? 2 * place.x + texel % 2 : place.x, width - 1);
      const size_t y = std::min(texel < 4 ? 2 * place.y + texel / 2 : place.y, height - 1);
      for (const auto [slot, component] : channels_) {
        const auto code = static_cast<uint32_t>(maps_[slot].levels[level][(y * width + x) * 4 + component]);
        records_[start + 2 + output / 4] |= code << output % 4 * 8;
        sums_[output++] += code;
      }
    }
  }

  const MapChains& maps_;
  std::vector<render::NeuralChannel> channels_;
  std::vector<render::LatentGrid> grids_;
  size_t record_words_;
  std::vector<double> sums_;
  std::vector<uint32_t> records_;
  std::vector<FitBatch> batches_;
};

// In the shaders' layout, where each row has three more weights and the outputs fill whole vectors. The padding is
// zero, and stays so.
std::vector<float> first_weights(const NeuralTexture& texture, const FitBlocks& blocks) {
  const size_t inputs = size_t{4} * texture.latents_per_cell;
  std::vector<float> weights;
  for (size_t row = 0; row < kNeuralHidden + size_t{4} * output_quads(texture); ++row) {
    const size_t start = weights.size(), length = render::weight_row(texture, row).count;
    weights.resize(start + length + 3);
    if (row >= render::weight_row_count(texture)) continue;
    for (size_t i = 0; i + 1 < length; ++i) {
      const float range = row < kNeuralHidden ? std::sqrt(3 / static_cast<float>(inputs)) : i < inputs ? 0.09F : 0.035F;
      weights[start + i] = range * (2 * render::hash(static_cast<uint32_t>(row), static_cast<uint32_t>(i)) - 1);
    }
    if (row >= kNeuralHidden) weights[start + length - 1] = kTexelScale * blocks.mean_output(row - kNeuralHidden);
  }
  return weights;
}

class NeuralFit {
 public:
  NeuralFit(const kit::Device& device, const FitBlocks& blocks, const NeuralTexture& texture, uint32_t steps)
      : device_(device),
        batches_(blocks.batches()),
        steps_(steps),
        weight_rate_(0.06F / std::pow(static_cast<float>(steps * batches_.size()), 0.25F)),
        latent_rate_(std::min(2 / std::sqrt(static_cast<float>(steps)), 0.3F)),
        tiles_{texture.latents_per_cell + 1 + kNeuralHidden / 4, kNeuralHidden / 4 + output_quads(texture)},
        latent_count_(static_cast<uint32_t>(render::latent_count(texture))),
        blocks_(kit::make_buffer(device, blocks.records())),
        weights_(kit::make_buffer(device, first_weights(texture, blocks))),
        weight_moments_(kit::make_buffer(device, kit::Bytes(2 * weights_.bytes()))),
        latents_(device, sizeof(float) * latent_count_),
        latent_gradients_(device, latents_.bytes()),
        latent_states_(device, 4 * latents_.bytes()),
        trace_(device, sizeof(glm::vec4) * (tiles_.x + tiles_.y) * kMostTraced),
        run_blocks_(device, embedded::fit_blocks_comp_spv, network_shape(texture)),
        step_weights_(device, embedded::fit_weights_comp_spv, network_shape(texture)),
        step_latents_(device, embedded::fit_latents_comp_spv) {}

  // Steps count from 1. Step 0 sets the latents up.
  void record_step(kit::Recorder& recorder, uint32_t step) {
    FitConstants constants{blocks_.address(),  weights_.address(),          weight_moments_.address(),
                           latents_.address(), latent_gradients_.address(), latent_states_.address(),
                           trace_.address()};
    constants.latent_count = latent_count_;
    constants.progress = static_cast<float>(step) / static_cast<float>(steps_);
    const float decay = (1 + std::cos(std::numbers::pi_v<float> * constants.progress)) / 2;
    constants.rate = weight_rate_ * (decay + 0.01F);
    for (size_t index = 0; step > 0 && index < batches_.size(); ++index) {
      constants.first_block = batches_[index].first;
      constants.block_count = batches_[index].count;
      constants.traced_count = std::min(constants.block_count, kMostTraced);
      constants.step_number = ++weight_steps_;
      run(recorder, run_blocks_, constants, {(constants.block_count + 63) / 64});
      run(recorder, step_weights_, constants, tiles_);
    }
    constants.step_number = step;
    constants.rate = latent_rate_ * (0.1F + 0.9F * decay);
    run(recorder, step_latents_, constants, {std::min((latent_count_ + 255) / 256, kMostLatentGroups)});
  }

  void download(NeuralTexture& texture) const {
    const std::vector<std::byte> latents = kit::download(device_, latents_), weights = kit::download(device_, weights_);
    texture.latents.assign((size_t{latent_count_} + 1) / 2, std::byte{0});
    for (size_t i = 0; i < latent_count_; ++i) {
      const long code = std::lround((reinterpret_cast<const float*>(latents.data())[i] + 1) * 7.5F);
      texture.latents[i / 2] |= static_cast<std::byte>(code) << i % 2 * 4;
    }
    texture.weights.clear();
    const auto* padded = reinterpret_cast<const float*>(weights.data());
    for (size_t row = 0; row < render::weight_row_count(texture); ++row) {
      const size_t length = render::weight_row(texture, row).count;
      for (const float weight : std::span(padded, length)) {
        const float unscaled = row < kNeuralHidden ? weight : weight / kTexelScale;
        texture.weights.push_back(tensorpass::from_half(tensorpass::to_half(unscaled)));
      }
      padded += length + 3;
    }
  }

 private:
  static void run(kit::Recorder& recorder, kit::ComputeShader& shader, const FitConstants& constants,
                  kit::Groups groups) {
    shader.run(recorder, {.push = constants}, groups);
    recorder.barrier();
  }

  const kit::Device& device_;
  std::vector<FitBatch> batches_;
  uint32_t steps_, weight_steps_ = 0;
  float weight_rate_, latent_rate_;  // at the start: a longer fit takes shorter steps
  kit::Groups tiles_;                // of 4x4 weights
  uint32_t latent_count_;
  kit::Buffer blocks_, weights_, weight_moments_, latents_, latent_gradients_, latent_states_, trace_;
  kit::ComputeShader run_blocks_, step_weights_, step_latents_;
};

}  // namespace

void fit_neural_texture(const kit::Device& device, const MapChains& maps, uint32_t steps,
                        const std::function<void(float done)>& on_progress, NeuralTexture& texture) {
  const FitBlocks blocks(maps, texture);
  NeuralFit fit(device, blocks, texture, steps);
  const size_t steps_in_submit = std::clamp<size_t>(kBlocksInFitSubmit / blocks.count(), 1, 32);
  kit::Recorder recorder(device);
  for (uint32_t step = 0; step <= steps;) {
    recorder.begin();
    for (size_t i = 0; i < steps_in_submit && step <= steps; ++i) fit.record_step(recorder, step++);
    recorder.submit();
    recorder.wait();
    if (on_progress) on_progress(static_cast<float>(step - 1) / static_cast<float>(steps));
  }
  fit.download(texture);
}

}  // namespace studio
