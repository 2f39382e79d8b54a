// A material function or SSAO, which runs inside the renderer's frame.
#include <algorithm>
#include <cstring>

#include "base/spelling.h"
#include "render/variants/glsl.h"
#include "render/variants/screen_shaders.h"
#include "studio/simplify/subject.h"

namespace studio::simplify {
namespace {

class ScreenSubject : public Subject {
 public:
  ScreenSubject(const kit::Device& device, const Options& options, render::ShaderKind shader_kind,
                const std::string& scratch_folder)
      : views_(options.load_views()),
        faults_(device, sizeof(uint32_t), 0, kit::Memory::Download),
        desc_{.kind = shader_kind,
              .path = options.shader,
              .material = options.material,
              .fault_count = faults_.address()} {
    const bool is_ssao = shader_kind == render::ShaderKind::Ssao;
    kind = shader_kind;
    text = render::read_glsl(options.shader, false);
    prelude = is_ssao ? "" : "#include \"render/variants/material.glsl\"\n";
    entries = is_ssao ? std::vector<std::string>{"ambient_occlusion", "blurred_occlusion"}
                      : std::vector<std::string>{"material"};
    const auto sets_rate = [&](std::string_view name) {
      return text.find(fmt::format("#define {}_RATE", name)) != std::string::npos;
    };
    if (std::ranges::none_of(render::kRateNames, sets_rate)) stages = entries;
    image_names = {options.image.empty() ? "color" : options.image};
    extent = views_.renderer.extent;
    setting = views_.setting;

    render::RendererDesc desc = views_.renderer;
    if (is_ssao) desc.settings.ao = render::Ao::Screen;
    desc.settings.shadows = desc.settings.shadows && (image_names[0] == "color" || image_names[0] == "radiance");
    desc.shaders = {desc_};
    renderer_.emplace(views_.scene, desc);
    if (!renderer_->images().contains(image_names[0])) {
      kit::refuse("the frame has no image '{}'{}", image_names[0],
                  tensorpass::suggest(image_names[0], render::kImageNames));
    }
    find_shown(scratch_folder);
    if (shown.empty()) refuse_unseen(options);
    frame_count = shown.size();
  }

  std::string write(const Candidate& candidate, const std::string& folder, const std::string& name) const override {
    std::string rates;
    for (const Rate& rate : candidate.rates) {
      rates += fmt::format("#define {0}_RATE {1}\n#define {0}_TOLERANCE {2}\n", render::kRateNames[rate.stage],
                           rate.spacing, rate.tolerance);
    }
    const std::string file = name + (kind == render::ShaderKind::Ssao ? ".comp" : ".glsl");
    kit::write_text(folder + "/" + file, with_heading(candidate, rates + candidate.code));
    return file;
  }

  void load(std::span<const std::string> paths) override {
    desc_.variants = render::VariantSet{kind};
    for (const std::string& path : paths) desc_.variants->variants.push_back({.path = path, .milliseconds = 1});
    renderer_->set_shaders({desc_});
  }

  Run run(size_t variant, size_t frame) override {
    render::Settings settings = renderer_->settings();
    settings.first_variant = static_cast<uint32_t>(variant);
    renderer_->set_settings(settings);
    std::ranges::fill(faults_.mapped(), std::byte{0});
    const std::vector<render::PassTime> times = renderer_->render(views_.shots[frame]);
    uint32_t faults = 0;
    std::memcpy(&faults, faults_.mapped().data(), sizeof(faults));
    return {std::ranges::find(times, desc_.name(), &render::PassTime::name)->milliseconds,
            faults,
            {renderer_->images().at(image_names[0])}};
  }

 private:
  // SSAO works on every surface. A material function's pixels are found by one that marks them with its emission.
  void find_shown(const std::string& scratch_folder) {
    constexpr std::array kMark{61440.0F, 0.25F, 49152.0F};  // exact as halves
    const bool is_ssao = kind == render::ShaderKind::Ssao;
    if (!is_ssao) {
      const Candidate marker{
          fmt::format("void material(Point point, inout Material surface) {{ surface.emission = vec3({}, {}, {}); }}\n",
                      kMark[0], kMark[1], kMark[2])};
      load(std::array{scratch_folder + "/" + write(marker, scratch_folder, "marker")});
    }
    for (render::Shot& shot : std::exchange(views_.shots, {})) {
      renderer_->render(shot);
      const std::vector<float> rgba =
          kit::download_rgba(views_.scene->device(), *renderer_->images().at(is_ssao ? "depth" : "emission").image);
      PixelMask mask(rgba.size() / 4);
      for (size_t at = 0; at < mask.size(); ++at)
        mask[at] = is_ssao ? rgba[4 * at] != 0 : std::ranges::equal(std::span(rgba).subspan(4 * at, 3), kMark);
      if (std::ranges::count(mask, true) == 0) continue;
      shown.push_back(std::move(mask));
      views_.shots.push_back(std::move(shot));
    }
  }

  [[noreturn]] void refuse_unseen(const Options& options) const {
    const bool is_ssao = kind == render::ShaderKind::Ssao;
    kit::refuse("{}: no frame shows {}, so its error cannot be measured\n  give a --camera-path that sees it{}",
                options.shader,
                options.material.empty() || is_ssao ? "a surface that it works on"
                                                    : fmt::format("the material '{}'", options.material),
                is_ssao ? "" : "; a function reaches no unlit or see-through surface, and no impostor");
  }

  Views views_;
  kit::Buffer faults_;
  render::ShaderDesc desc_;
  std::optional<render::Renderer> renderer_;
};

}  // namespace

std::unique_ptr<Subject> make_screen_subject(const kit::Device& device, const Options& options, render::ShaderKind kind,
                                             const std::string& scratch_folder) {
  if (options.read_frames)
    kit::refuse("{}: it is drawn on a scene, and takes no image files\n  give --scene", options.shader);
  if (!options.parameters.empty()) kit::refuse("{}: only a pass has parameters to set", options.shader);
  return std::make_unique<ScreenSubject>(device, options, kind, scratch_folder);
}

}  // namespace studio::simplify
