// Finds what each image is used for, and chooses the smallest form of it that the error budget allows.
#include "studio/bake/texture/bake_textures.h"

#include <cmath>
#include <set>

#include "kit/files/srgb.h"
#include "render/scene/mip_chain.h"
#include "render/scene/neural_texture.h"
#include "render/scene/reading.h"
#include "render/texture/neural_decode.h"
#include "studio/bake/texture/block_encoder.h"
#include "studio/bake/texture/mipmaps.h"
#include "studio/bake/texture/neural_fit.h"
#include "studio/bake/texture/texel_error.h"

namespace studio {
namespace {

using render::kSlotCount;
using render::MipChain;
using render::NeuralTexture;
using render::TexelCoding;
using render::TextureSlot;

// In dB from the PSNR that the budget asks for. BC1's errors are blocks, which show more than noise does. One map may
// fall this far short before it costs four times the memory.
constexpr double kBc1Margin = 5, kMapAllowance = 5;
constexpr double kDecibelsPerLatent = 1.2, kSurplusForHalving = 7;
constexpr uint32_t kNeuralSteps = 1500, kSoftwareNeuralSteps = 200;
constexpr size_t kProgressPerMaterial = 100;

// 35 dB at a mean FLIP of 0.05, and 6 dB more for each halving.
double wanted_psnr(float error) { return 35 - 20 * std::log10(std::max(error, 1e-5F) / 0.05); }

// Past this, a neural texture is not worth its decoding.
size_t most_neural_bytes(size_t bc_bytes) { return bc_bytes / 3 * 2; }

// An image as one kind of map.
struct ImageRole {
  uint32_t image = 0;
  TexelContent content;

  auto operator<=>(const ImageRole&) const = default;
};
using MaterialRoles = std::array<std::optional<ImageRole>, kSlotCount>;

// What all materials together ask of one ImageRole.
struct RoleNeeds {
  std::set<uint32_t> components;
  std::set<float> gains;  // by which materials amplify it, and its errors
  bool mipmapped = false;
  bool fitted_color = false;
  std::string name;
};

struct CodedImage {
  MipChain chain;
  ChainError error;
  std::optional<uint32_t> index;  // in the scene, once a material draws it
};

bool has_clear_texels(const kit::Image& image) {
  if (!image.has_alpha()) return false;
  const kit::Bytes grey_alpha = kit::convert(image, 2, kit::SampleType::U8).data;
  for (size_t at = 1; at < grey_alpha.size(); at += 2) {
    if (grey_alpha[at] != std::byte{255}) return true;
  }
  return false;
}

// Those that are still plain images.
MaterialRoles roles_of(const render::Scene& scene, const render::Material& material) {
  MaterialRoles roles;
  if (material.impostor_views != 0 || material.neural) return roles;
  for (size_t slot = 0; slot < kSlotCount; ++slot) {
    const std::optional<render::Texture>& map = material.textures[slot];
    if (!map || map->chain) continue;
    TexelContent content;
    if (slot <= render::kEmissiveMap) content.kind = TexelContent::kSrgb;
    if (slot == render::kNormalMap) content.kind = TexelContent::kNormal;
    content.alpha = slot == render::kBaseColorMap && (material.blend || material.alpha_cutoff > 0) &&
                    has_clear_texels(scene.images[map->image]);
    if (content.alpha && !material.blend)
      content.cutoff = material.alpha_cutoff / std::max(material.base_color.w, 1e-6F);
    roles[slot] = {map->image, content};
  }
  return roles;
}

float gain_of(const render::Material& material, size_t slot) {
  if (slot == render::kEmissiveMap) return std::max({material.emissive.r, material.emissive.g, material.emissive.b});
  return slot == render::kNormalMap ? std::abs(material.normal_scale) : 1;
}

// Without those of levels that were made and then dropped.
std::set<uint32_t> drawn_materials(const render::Scene& scene) {
  std::set<uint32_t> drawn;
  for (const render::Node& node : scene.nodes) {
    for (const uint32_t index : node.primitives) drawn.insert(scene.primitives[index].material);
    for (const render::Level& level : node.levels) {
      for (const uint32_t index : level.primitives) drawn.insert(scene.primitives[index].material);
    }
  }
  return drawn;
}

// So that they take none of a block's precision.
void whiten_unused(MipChain& plain, const std::set<uint32_t>& components) {
  for (uint32_t component = 0; component < 4; ++component) {
    if (components.contains(component)) continue;
    for (kit::Bytes& level : plain.levels) {
      for (size_t at = component; at < level.size(); at += 4) level[at] = std::byte{255};
    }
  }
}

// BC5 would mirror a normal that points into the surface, so it is laid flat on it, which is nearer.
MipChain without_inward_normals(MipChain plain) {
  for (kit::Bytes& level : plain.levels) {
    for (size_t at = 0; at < level.size(); at += 4) {
      if (level[at + 2] >= std::byte{127}) continue;
      const float x = static_cast<float>(level[at]) - 127.5F, y = static_cast<float>(level[at + 1]) - 127.5F;
      level[at] = kit::to_unorm8(0.5F + x / std::hypot(x, y) / 2);
      level[at + 1] = kit::to_unorm8(0.5F + y / std::hypot(x, y) / 2);
    }
  }
  return plain;
}

BakedTexture describe_texture(std::string name, std::string_view format, const MipChain& chain, size_t bytes,
                              const ChainError& error) {
  return {.name = std::move(name),
          .format = std::string(format),
          .width = chain.width,
          .height = chain.height,
          .levels = static_cast<uint32_t>(chain.levels.size()),
          .bytes = bytes,
          .psnr = error.first_level.psnr(),
          .psnr_all_levels = error.all_levels.psnr()};
}

class TextureBaker {
 public:
  TextureBaker(const kit::Device& device, render::Scene& scene, const TextureOptions& options)
      : device_(device), scene_(scene), options_(options), psnr_(wanted_psnr(options.error)), encoder_(device) {}

  std::vector<BakedTexture> bake() && {
    std::vector<MaterialRoles> roles(scene_.materials.size());
    for (const uint32_t index : drawn_materials(scene_))
      note_needs(index, roles[index] = roles_of(scene_, scene_.materials[index]));
    for (material_ = 0; material_ < roles.size(); ++material_) {
      show_progress(0);
      if (roles[material_] == MaterialRoles{}) continue;
      render::Material& material = scene_.materials[material_];
      if (options_.mode == TextureMode::Neural && material_ < options_.first_fitted_material) {
        material.neural = neural_texture(roles[material_]);
      }
      for (size_t slot = 0; slot < kSlotCount && !material.neural; ++slot) {
        if (roles[material_][slot]) material.textures[slot]->chain = chain(*roles[material_][slot]);
      }
    }
    show_progress(0);
    return std::move(report_);
  }

 private:
  struct Fitted {
    NeuralTexture texture;
    ChainError error;
    double surplus = 0;  // in dB over what the budget asks, of the whole or of its worst map
  };

  std::string material_name(size_t index) const {
    const std::string& name = scene_.materials[index].name;
    return name.empty() ? fmt::format("material {}", index) : name;
  }

  // Of the current material.
  void show_progress(float done) const {
    if (!options_.on_progress) return;
    options_.on_progress(material_ * kProgressPerMaterial + static_cast<size_t>(done * (kProgressPerMaterial - 1)),
                         scene_.materials.size() * kProgressPerMaterial);
  }

  void note_needs(size_t material, const MaterialRoles& roles) {
    for (size_t slot = 0; slot < kSlotCount; ++slot) {
      if (!roles[slot]) continue;
      RoleNeeds& needs = needs_[*roles[slot]];
      const std::vector<uint32_t> used =
          render::used_components(static_cast<TextureSlot>(slot), roles[slot]->content.alpha);
      needs.components.insert(used.begin(), used.end());
      if (const float gain = gain_of(scene_.materials[material], slot); gain > 1) needs.gains.insert(gain);
      needs.mipmapped |= scene_.materials[material].textures[slot]->sampler.mipmap.has_value();
      needs.fitted_color |= slot == render::kBaseColorMap && material >= options_.first_fitted_material;
      if (needs.name.empty()) needs.name = fmt::format("{}: {}", material_name(material), render::kMapNames[slot]);
    }
  }

  // From the smallest up, each with the PSNR that it must reach.
  std::vector<std::pair<TexelCoding, double>> candidates(const ImageRole& role, const RoleNeeds& needs) const {
    const bool fixed = options_.mode == TextureMode::Bc1 || options_.mode == TextureMode::Bc7;
    const double least = fixed ? 0 : psnr_ - kMapAllowance;
    std::vector<std::pair<TexelCoding, double>> codings;
    if (role.content.kind == TexelContent::kNormal) {
      codings.emplace_back(TexelCoding::Bc5, least);
    } else if (needs.components.size() == 1) {
      codings.emplace_back(TexelCoding::Bc4, least);
    } else if (!role.content.alpha && options_.mode != TextureMode::Bc7 && (fixed || !needs.fitted_color)) {
      codings.emplace_back(TexelCoding::Bc1, fixed ? 0 : psnr_ + kBc1Margin);
    }
    codings.emplace_back(TexelCoding::Bc7, least);
    return codings;
  }

  // The lowest that any material shows.
  double shown_psnr(const ImageRole& role, const MipChain& plain, const MipChain& stored,
                    std::span<const uint32_t> components, const ChainError& error) const {
    double psnr = error.first_level.psnr();
    for (const float gain : needs_.at(role).gains) {
      psnr = std::min(psnr, amplified_psnr(plain, stored, components, role.content.kind == TexelContent::kSrgb, gain));
    }
    return psnr;
  }

  CodedImage& coded(const ImageRole& role) {
    if (const auto found = coded_.find(role); found != coded_.end()) return found->second;
    const RoleNeeds& needs = needs_.at(role);
    const std::vector<uint32_t> components(needs.components.begin(), needs.components.end());
    MipChain plain = make_mip_chain(scene_.images[role.image], role.content, needs.mipmapped);
    whiten_unused(plain, needs.components);
    for (const auto& [coding, least] : candidates(role, needs)) {
      MipChain blocks = encoder_.encode(coding == TexelCoding::Bc5 ? without_inward_normals(plain) : plain, coding);
      const ChainError error = measure_error(plain, blocks, components);
      if (shown_psnr(role, plain, blocks, components, error) >= least) return coded_[role] = {std::move(blocks), error};
    }
    return coded_[role] = {std::move(plain)};
  }

  uint32_t chain(const ImageRole& role) {
    CodedImage& image = coded(role);
    if (image.index) return *image.index;
    report_.push_back(describe_texture(needs_.at(role).name,
                                       render::kTexelCodingNames[static_cast<size_t>(image.chain.coding)], image.chain,
                                       render::stored_bytes(image.chain), image.error));
    image.index = static_cast<uint32_t>(scene_.chains.size());
    scene_.chains.push_back(image.chain);
    return *image.index;
  }

  std::optional<uint32_t> neural_texture(const MaterialRoles& roles) {
    const auto [entry, is_new] = neural_.try_emplace(roles);
    if (is_new) entry->second = add_neural_texture(roles);
    return entry->second;
  }

  std::optional<uint32_t> add_neural_texture(const MaterialRoles& roles) {
    NeuralTexture shape{.latents_per_cell = 1};
    std::set<ImageRole> distinct;
    size_t bc_bytes = 0;
    for (size_t slot = 0; slot < kSlotCount; ++slot) {
      if (!roles[slot]) continue;
      shape.maps[slot] = true;
      shape.alpha |= roles[slot]->content.alpha;
      shape.width = std::max(shape.width, scene_.images[roles[slot]->image].width);
      shape.height = std::max(shape.height, scene_.images[roles[slot]->image].height);
      if (distinct.insert(*roles[slot]).second) bc_bytes += render::stored_bytes(coded(*roles[slot]).chain);
    }
    if (std::max(shape.width, shape.height) > render::kNeuralSide) return keep_blocks("its maps are too large");
    if (render::stored_bytes(shape) > most_neural_bytes(bc_bytes))
      return keep_blocks("a neural texture would save too little");

    std::array<MipChain, kSlotCount> maps;
    for (size_t slot = 0; slot < kSlotCount; ++slot) {
      if (!roles[slot]) continue;
      const auto& [image, content] = *roles[slot];
      const render::Sampler& sampler = scene_.materials[material_].textures[slot]->sampler;
      maps[slot] = make_mip_chain(enlarge(scene_.images[image], shape.width, shape.height, content, sampler), content);
    }
    Fitted fitted = search(roles, maps, shape, bc_bytes);
    if (fitted.surplus < 0) {
      return keep_blocks(fmt::format("a neural texture fell {:.1f} dB short of the error budget", -fitted.surplus));
    }
    const MipChain& any = maps[render::neural_channels(shape)[0].slot];
    report_.push_back(
        describe_texture(material_name(material_), "neural", any, render::stored_bytes(fitted.texture), fitted.error));
    report_.back().bc_bytes = bc_bytes;
    scene_.neural_textures.push_back(std::move(fitted.texture));
    return static_cast<uint32_t>(scene_.neural_textures.size() - 1);
  }

  std::nullopt_t keep_blocks(const std::string& reason) {
    render::warn(scene_, fmt::format("{} keeps block textures: {}", material_name(material_), reason));
    return std::nullopt;
  }

  // Starts at a third of the blocks' bytes. Goes up while that is short of the budget, or down while it is far over.
  Fitted search(const MaterialRoles& roles, const std::array<MipChain, kSlotCount>& maps, NeuralTexture shape,
                size_t bc_bytes) const {
    const auto most_latents = [&](size_t bytes) {
      shape.latents_per_cell = render::kMostLatents;
      while (shape.latents_per_cell > 1 &&
             (render::stored_bytes(shape) > bytes || render::latent_count(shape) > kMostFittedLatents)) {
        --shape.latents_per_cell;
      }
      return shape.latents_per_cell;
    };
    const uint32_t most = most_latents(most_neural_bytes(bc_bytes)), first = most_latents(bc_bytes / 3);
    Fitted best = fit(roles, maps, shape, first);
    while (best.surplus >= kSurplusForHalving && best.texture.latents_per_cell > 1) {
      Fitted smaller = fit(roles, maps, shape, (best.texture.latents_per_cell + 1) / 2);
      if (smaller.surplus < 0) break;
      best = std::move(smaller);
    }
    while (best.surplus < 0 && best.texture.latents_per_cell < most) {
      const auto more = static_cast<uint32_t>(std::ceil(-best.surplus / kDecibelsPerLatent));
      best = fit(roles, maps, shape, std::min(best.texture.latents_per_cell + more, most));
    }
    return best;
  }

  // The errors are those of the texels that loading will give.
  Fitted fit(const MaterialRoles& roles, const std::array<MipChain, kSlotCount>& maps, const NeuralTexture& shape,
             uint32_t latents) const {
    Fitted fitted{shape};
    fitted.texture.latents_per_cell = latents;
    const uint32_t usual_steps = device_.is_software() ? kSoftwareNeuralSteps : kNeuralSteps;
    fit_neural_texture(
        device_, maps, options_.neural_steps != 0 ? options_.neural_steps : usual_steps,
        [this](float done) { show_progress(done); }, fitted.texture);
    const std::array<MipChain, kSlotCount> decoded = render::decode_neural_texture(device_, fitted.texture);
    double worst = SquaredError{}.psnr();
    for (size_t slot = 0; slot < kSlotCount; ++slot) {
      if (!shape.maps[slot]) continue;
      const std::vector<uint32_t> components = render::used_components(static_cast<TextureSlot>(slot), shape.alpha);
      const ChainError error = measure_error(maps[slot], decoded[slot], components);
      fitted.error += error;
      worst = std::min(worst, shown_psnr(*roles[slot], maps[slot], decoded[slot], components, error));
    }
    fitted.surplus = std::min(fitted.error.first_level.psnr(), worst + kMapAllowance) - psnr_;
    return fitted;
  }

  const kit::Device& device_;
  render::Scene& scene_;
  const TextureOptions& options_;
  double psnr_;
  BlockEncoder encoder_;
  size_t material_ = 0;
  std::map<ImageRole, RoleNeeds> needs_;
  std::map<ImageRole, CodedImage> coded_;
  std::map<MaterialRoles, std::optional<uint32_t>> neural_;
  std::vector<BakedTexture> report_;
};

}  // namespace

std::vector<BakedTexture> bake_textures(const kit::Device& device, render::Scene& scene,
                                        const TextureOptions& options) {
  if (options.mode == TextureMode::Keep) return {};
  return TextureBaker(device, scene, options).bake();
}

}  // namespace studio
