// Draws each moment twice, cheaply and converged, and encodes one frame's files while the next is drawn.
#include "apps/capture_job.h"

#include <future>

#include "base/spelling.h"
#include "render/director.h"
#include "render/scene/procedural.h"
#include "studio/capture/random_paths.h"

namespace app {
namespace {

// So that no two uses of a seed share numbers.
enum class SeedUse : uint8_t { Path, Images, Targets };

uint32_t derive_seed(const CapturePlan& plan, uint32_t sequence, SeedUse use, uint32_t frame = 0) {
  const uint32_t stream = 3 * frame + static_cast<uint32_t>(use);
  return static_cast<uint32_t>(render::hash(plan.scene.settings.seed, sequence, stream) * 0x1p24F);
}

void check_image_names(const render::Renderer& renderer, const std::vector<std::string>& wanted) {
  const render::FrameImages images = renderer.images();
  std::vector<std::string_view> names;
  for (const auto& entry : images) names.push_back(entry.first);
  for (const std::string& name : wanted) {
    if (!images.contains(name)) kit::refuse("the frame has no image '{}'{}", name, tensorpass::suggest(name, names));
    if (name.starts_with('.') || name.find_first_of("/\\:") != std::string::npos) {
      kit::refuse("'{}' cannot name a folder\n  give that output another 'image' in a pass file", name);
    }
  }
}

render::Settings lit_as(render::Settings settings, const studio::Moment& moment, uint32_t seed) {
  settings.environment_rotation += moment.environment_rotation;
  settings.environment_intensity *= moment.environment_gain;
  settings.seed = seed;
  return settings;
}

// The files of one frame, each on a thread of its own.
class PendingFrame {
 public:
  void add(const kit::Device& device, const render::Renderer& renderer, const std::string& name,
           const std::string& path) {
    const render::FrameImage source = renderer.images().at(name);
    const bool needs_floats = name == "depth" || name == "motion";
    auto write = [extent = source.image->extent(), channels = source.channels == 1 ? 1U : 3U, needs_floats, path,
                  rgba = kit::download_rgba(device, *source.image)] {
      kit::write_image(path, kit::convert(kit::from_floats(extent.width, extent.height, 4, rgba), channels,
                                          needs_floats ? kit::SampleType::F32 : kit::SampleType::F16));
    };
    writes_.push_back(std::async(std::launch::async, std::move(write)));
  }

  // Throws if one failed.
  void wait() {
    for (std::future<void>& write : std::exchange(writes_, {})) write.get();
  }

 private:
  std::vector<std::future<void>> writes_;
};

}  // namespace

CaptureJob::CaptureJob(const kit::Device& device, const CapturePlan& plan, const std::string& scene,
                       render::RendererDesc desc)
    : plan_(plan),
      path_(scene),
      scene_(upload_scene(device, load_scene_and_warn(scene), plan.scene)),
      animations_(render::choose_animations(scene_->scene(), plan.scene.animations)),
      recorder_(device) {
  if (!desc.environment) {
    desc.environment = std::make_shared<render::GpuEnvironment>(device, make_environment(scene_->scene().lighting));
  }
  desc.extent = {plan.size.width, plan.size.height};
  images_.emplace(scene_, desc);
  set_parameters(*images_, plan.scene);
  check_image_names(*images_, plan.images);
  if (plan.targets.empty()) return;
  const VkExtent2D larger{plan.size.width * plan.scale, plan.size.height * plan.scale};
  std::erase_if(desc.shaders, [](const render::ShaderDesc& each) { return each.kind != render::ShaderKind::Material; });
  targets_.emplace(
      scene_, render::RendererDesc{
                  .extent = larger, .settings = plan.target, .environment = desc.environment, .shaders = desc.shaders});
  check_image_names(*targets_, plan.targets);
}

void CaptureJob::run(const CaptureFolder& folder, uint32_t sequence, const std::function<void()>& on_frame) {
  const kit::Device& device = scene_->device();
  std::optional<studio::RandomPath> path;
  try {
    path.emplace(scene_->scene(), animations_, derive_seed(plan_, sequence, SeedUse::Path));
  } catch (const kit::InputError& error) {
    kit::refuse("{}: {}", path_, error.what());
  }
  folder.tidy(sequence);
  images_->reset();
  std::vector<CapturedFrame> frames;
  PendingFrame pending;
  for (uint32_t drawn = 0; drawn < plan_.warm_up + plan_.frames; ++drawn) {
    studio::Moment moment = path->at(drawn / plan_.frames_per_second);
    moment.shot.seconds = static_cast<float>(1 / plan_.frames_per_second);

    // Also for a frame that is done: the next needs its history.
    const render::Settings lit = lit_as(plan_.scene.settings, moment, derive_seed(plan_, sequence, SeedUse::Images));
    images_->set_settings(lit);
    recorder_.begin();
    const glm::vec2 jitter = images_->record(recorder_, moment.shot).jitter;
    recorder_.submit();
    recorder_.wait();
    images_->check_frame();
    if (drawn < plan_.warm_up) continue;
    const uint32_t frame = drawn - plan_.warm_up;
    frames.push_back({moment.shot.camera, lit.taa || lit.averages() ? glm::vec2(0) : jitter, lit.environment_rotation,
                      lit.environment_intensity});
    if (folder.has_frame(sequence, frame)) continue;

    if (targets_) {
      targets_->set_settings(lit_as(plan_.target, moment, derive_seed(plan_, sequence, SeedUse::Targets, frame)));
      targets_->reset();
      targets_->render(moment.shot);
    }
    pending.wait();
    for (const auto& name : plan_.images) pending.add(device, *images_, name, folder.image_file(sequence, name, frame));
    for (const auto& name : plan_.targets) {
      pending.add(device, *targets_, name, folder.target_file(sequence, name, frame));
    }
    on_frame();
  }
  pending.wait();
  folder.finish(sequence, frames);
}

}  // namespace app
