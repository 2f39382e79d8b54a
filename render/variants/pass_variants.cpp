// Compiles the passes that a manifest lists.
#include "render/variants/pass_variants.h"

#include "base/parallel.h"

namespace render {

PassVariants::PassVariants(const kit::Device& device, const std::string& path, const tp::PassDesc& options,
                           const std::string& backends)
    : set_(usable_variants(read_variants(path, ShaderKind::Pass), device)), passes_(set_.variants.size() - 1) {
  tp::PassDesc desc = options;
  desc.backends = backends.c_str();
  tensorpass::parallel_for(passes_.size(), [&](size_t i) {
    const tp::Model model = kit::take(tp::Model::load({.path = set_.variants[i + 1].path.c_str()}));
    passes_[i] = kit::take(device.context().compile(model, desc));
  });
}

void PassVariants::reserve(const tp::Sizes& sizes) {
  for (tp::Pass& pass : passes_) kit::check(pass.reserve(sizes));
}

}  // namespace render
