// Spells a neural texture's network as three convolutions in ONNX, and runs them over bands of its latent grids.
#include "render/texture/neural_decode.h"

#include "kit/files/srgb.h"
#include "kit/onnx_writer.h"
#include "kit/recorder.h"
#include "kit/resources.h"
#include "render/scene/mip_chain.h"
#include "render/scene/neural_texture.h"

namespace render {
namespace {

constexpr uint32_t kCellsInBand = 1 << 16;

tp::Model decoder_model(const NeuralTexture& texture) {
  const size_t latents = texture.latents_per_cell, outputs = weight_row_count(texture) - kNeuralHidden;
  // `count` weights from `first` on, of each hidden unit or each output.
  const auto columns = [&](bool hidden, size_t first, size_t count) {
    std::vector<float> values;
    for (size_t row = 0; row < (hidden ? kNeuralHidden : outputs); ++row) {
      const float* start = &texture.weights[weight_row(texture, hidden ? row : kNeuralHidden + row).first + first];
      values.insert(values.end(), start, start + count);
    }
    return values;
  };
  kit::OnnxWriter onnx;
  onnx.add_input("latents", texture.latents_per_cell);
  onnx.add_output("blocks", static_cast<uint32_t>(outputs));
  onnx.add_weights("to_hidden", {kNeuralHidden, latents, 2, 2}, columns(true, 0, 4 * latents));
  onnx.add_weights("hidden_bias", {kNeuralHidden}, columns(true, 4 * latents, 1));
  onnx.add_weights("shortcut", {outputs, latents, 2, 2}, columns(false, 0, 4 * latents));
  onnx.add_weights("from_hidden", {outputs, kNeuralHidden, 1, 1}, columns(false, 4 * latents, kNeuralHidden));
  onnx.add_weights("bias", {outputs}, columns(false, 4 * latents + kNeuralHidden, 1));
  onnx.add_node("Conv", {"latents", "to_hidden", "hidden_bias"}, "sums");
  onnx.add_node("Relu", {"sums"}, "hidden");
  onnx.add_node("Conv", {"hidden", "from_hidden", "bias"}, "bent");
  onnx.add_node("Conv", {"latents", "shortcut"}, "straight");
  onnx.add_node("Add", {"bent", "straight"}, "blocks");
  const std::string file =
      onnx.encode("neural texture", "inputs.latents = {buffer = 'latents'}\noutputs.blocks = {buffer = 'blocks'}");
  return kit::take(tp::Model::load({.path = "neural-texture.onnx", .data = file.data(), .data_bytes = file.size()}));
}

// Rows of a grid's blocks.
struct LatentBand {
  LatentGrid grid;
  uint32_t first_row = 0, rows = 0;

  size_t cells() const { return size_t{grid.columns} * (rows + 1); }
  size_t blocks() const { return size_t{grid.columns - 1} * rows; }
};

class NeuralDecoder {
 public:
  NeuralDecoder(const kit::Device& device, const NeuralTexture& texture)
      : device_(device),
        texture_(texture),
        channels_(neural_channels(texture)),
        model_(decoder_model(texture)),
        pass_(kit::take(device.context().compile(model_))),
        band_rows_(kCellsInBand / latent_grids(texture)[0].columns),
        largest_(band_of(latent_grids(texture)[0], 0)),
        inputs_(device, largest_.cells() * texture.latents_per_cell * sizeof(float)),
        outputs_(device, largest_.blocks() * kBlockTexels * channels_.size() * sizeof(float)) {
    const std::array inputs{input_of(largest_)};
    kit::check(pass_.reserve({.inputs = inputs}));
  }

  std::array<MipChain, kSlotCount> decode() {
    std::array<MipChain, kSlotCount> maps;
    for (size_t slot = 0; slot < kSlotCount; ++slot) {
      if (texture_.maps[slot]) maps[slot] = white_chain();
    }
    for (const LatentGrid& grid : latent_grids(texture_)) {
      for (uint32_t row = 0; row < grid.rows - 1; row += band_rows_) {
        const LatentBand band = band_of(grid, row);
        const std::vector<std::byte> planes = run(band);
        for (size_t output = 0; output < kBlockTexels * channels_.size(); ++output) {
          const NeuralChannel channel = channels_[output % channels_.size()];
          scatter(band, reinterpret_cast<const float*>(planes.data()) + output * band.blocks(),
                  output / channels_.size(), channel.component, maps[channel.slot]);
        }
      }
    }
    return maps;
  }

 private:
  LatentBand band_of(const LatentGrid& grid, uint32_t row) const {
    return {grid, row, std::min(band_rows_, grid.rows - 1 - row)};
  }

  tp::Binding input_of(const LatentBand& band) const {
    return {.address = inputs_.address(),
            .shape = {4, {1, texture_.latents_per_cell, band.rows + 1, band.grid.columns}}};
  }

  MipChain white_chain() const {
    MipChain chain{.width = texture_.width, .height = texture_.height};
    for (size_t level = 0; level < level_count(chain.width, chain.height); ++level) {
      chain.levels.emplace_back(
          coded_bytes(chain.coding, level_side(chain.width, level), level_side(chain.height, level)), std::byte{255});
    }
    return chain;
  }

  // Gives a plane of floats for each output.
  std::vector<std::byte> run(const LatentBand& band) {
    const size_t cells = band.cells(), latents = texture_.latents_per_cell;
    const size_t first_cell = band.grid.first_cell + size_t{band.first_row} * band.grid.columns;
    std::vector<float> planes(cells * latents);
    for (size_t cell = 0; cell < cells; ++cell) {
      for (size_t latent = 0; latent < latents; ++latent) {
        planes[latent * cells + cell] = latent_value(texture_, (first_cell + cell) * latents + latent);
      }
    }
    kit::upload(device_, inputs_, std::as_bytes(std::span(planes)));
    const std::array inputs{input_of(band)};
    const std::array outputs{tp::Binding{.address = outputs_.address(),
                                         .shape = {1, {static_cast<int64_t>(outputs_.bytes() / sizeof(float))}}}};
    kit::Recorder recorder(device_);
    recorder.begin();
    recorder.record(pass_, {inputs, outputs});
    recorder.submit();
    recorder.wait();
    kit::check(pass_.collect());
    return kit::download(device_, outputs_);
  }

  // `plane` holds one component of one of the five texels of each block.
  static void scatter(const LatentBand& band, const float* plane, size_t texel, uint32_t component, MipChain& map) {
    const size_t level = band.grid.level + texel / 4, step = texel < 4 ? 2 : 1;
    if (level >= map.levels.size()) return;
    const size_t width = level_side(map.width, level), height = level_side(map.height, level);
    std::byte* rgba = map.levels[level].data() + component;
    for (size_t row = 0, y = band.first_row * step + texel / 2 % 2; row < band.rows && y < height; ++row, y += step) {
      const float* value = plane + row * (band.grid.columns - 1);
      for (size_t x = texel % 2; x < width; x += step) rgba[(y * width + x) * 4] = kit::to_unorm8(*value++);
    }
  }

  const kit::Device& device_;
  const NeuralTexture& texture_;
  std::vector<NeuralChannel> channels_;
  tp::Model model_;
  tp::Pass pass_;
  uint32_t band_rows_;
  LatentBand largest_;
  kit::Buffer inputs_, outputs_;
};

}  // namespace

std::array<MipChain, kSlotCount> decode_neural_texture(const kit::Device& device, const NeuralTexture& texture) {
  return NeuralDecoder(device, texture).decode();
}

}  // namespace render
