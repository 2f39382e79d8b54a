// Chooses the report's views, and renders them.
#include "studio/bake/measure.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/median.h"
#include "studio/bake/picture.h"
#include "studio/bake/views/views.h"

namespace studio {
namespace {

struct Thoroughness {
  VkExtent2D extent;
  uint32_t directions, samples, timed_frames;
};
constexpr Thoroughness kOnGpu{{1280, 720}, 8, 32, 31}, kOnSoftware{{480, 270}, 2, 8, 1};

constexpr float kLeastScenePixels = 6, kCropMargin = 8, kDistanceStep = 1.03F;

// One version of the scene.
class Contestant {
 public:
  Contestant(const kit::Device& device, render::Scene scene, render::RendererDesc desc)
      : device_(device),
        scene_(std::make_shared<render::GpuScene>(device, std::move(scene))),
        desc_(std::move(desc)),
        renderer_(scene_, desc_),
        recorder_(device) {}

  MemoryCost memory() const {
    const render::GpuScene::Buffers& buffers = scene_->buffers();
    return {scene_->texture_bytes(), buffers.vertices.bytes() + buffers.indices.bytes() + buffers.influences.bytes() +
                                         buffers.morph_deltas.bytes()};
  }

  // The frame is recorded, and never run.
  uint64_t triangles(const render::Camera& camera) {
    prepare(desc_.extent, 1);
    recorder_.begin();
    const uint64_t count = renderer_.record(recorder_, {camera}).drawn_triangles;
    renderer_.reset();
    return count;
  }

  double frame_ms(const render::Camera& camera) {
    prepare(desc_.extent, 1);
    double sum = 0;
    for (const render::PassTime& pass : renderer_.render({camera})) sum += pass.milliseconds;
    return sum;
  }

  Snapshot snapshot(const render::Camera& camera, VkExtent2D extent, uint32_t samples) {
    prepare(extent, samples);
    return take_snapshot(device_, renderer_, {camera});
  }

 private:
  void prepare(VkExtent2D extent, uint32_t samples) {
    render::Settings settings = desc_.settings;
    settings.samples = samples;
    renderer_.set_settings(settings);
    renderer_.resize(extent);
  }

  const kit::Device& device_;
  std::shared_ptr<const render::GpuScene> scene_;
  render::RendererDesc desc_;
  render::Renderer renderer_;
  kit::Recorder recorder_;
};

class Contest {
 public:
  Contest(const kit::Device& device, MeasuredScenes scenes, const Thoroughness& thoroughness)
      : thoroughness_(thoroughness),
        own_camera_(scenes.before.camera),
        bounds_(render::world_bounds(scenes.before)),
        radius_(std::max(bounds_.radius(), 1e-12F)),
        environment_(
            std::make_shared<render::GpuEnvironment>(device, render::make_environment(scenes.before.lighting))),
        before_(device, std::move(scenes.before), {thoroughness.extent, {.lod_error = 0}, environment_}),
        after_(device, std::move(scenes.after), {thoroughness.extent, {}, environment_}) {
    if (scenes.unrefined) {
      unrefined_.emplace(device, *std::move(scenes.unrefined),
                         render::RendererDesc{thoroughness.extent, {}, environment_});
    }
  }

  Measurement run(const std::function<void(size_t, size_t)>& on_progress) {
    Measurement result{thoroughness_.extent, thoroughness_.directions, thoroughness_.samples,
                       before_.memory(),     after_.memory(),          choose_views()};
    std::vector<PictureRow> rows;
    on_progress(0, result.views.size());
    for (MeasuredView& view : result.views) {
      const render::Camera camera =
          view.pixels == 0 ? *own_camera_ : orbiting(view.distance, 0, thoroughness_.extent.height);
      measure_costs(camera, view);
      rows.push_back(compare(view));
      on_progress(rows.size(), result.views.size());
    }
    result.picture = draw_report_picture(rows);
    return result;
  }

 private:
  float focal_pixels() const {
    return static_cast<float>(thoroughness_.extent.height) / 2 / std::tan(render::Camera().vertical_fov / 2);
  }
  float pixels_at(float distance) const { return 2 * focal_pixels() * std::tan(std::asin(radius_ / distance)); }

  // Direction 0 is the one that is timed and pictured. An image of fewer rows is a crop of the frame.
  render::Camera orbiting(float distance, uint32_t direction, uint32_t rows) const {
    const uint32_t count = thoroughness_.directions;
    return camera_at(bounds_.center(), viewing_direction((direction + count * 5 / 8) % count, count), distance,
                     static_cast<float>(rows) * distance / focal_pixels());
  }

  std::vector<MeasuredView> choose_views() {
    constexpr std::array<std::pair<const char*, uint64_t>, 4> kShares{
        {{"a half", 2}, {"a quarter", 4}, {"a tenth", 10}, {"a hundredth", 100}}};
    std::vector<MeasuredView> views;
    if (own_camera_) {
      views.push_back({"its camera", glm::distance(glm::vec3(own_camera_->world_from_camera[3]), bounds_.center())});
    }
    const auto narrower = static_cast<float>(std::min(thoroughness_.extent.width, thoroughness_.extent.height));
    float distance = radius_ / std::sin(std::atan(narrower / 2 / focal_pixels()));
    views.push_back({"whole", distance, narrower});
    const auto camera = [&] { return orbiting(distance, 0, thoroughness_.extent.height); };
    const uint64_t all = before_.triangles(camera());
    const auto shares_reached = [&] {
      const uint64_t drawn = after_.triangles(camera());
      return std::ranges::count_if(kShares, [&](const auto& share) { return drawn * share.second <= all; });
    };
    for (auto reached = shares_reached(); reached < std::ssize(kShares) && pixels_at(distance) > kLeastScenePixels;) {
      distance *= kDistanceStep;
      if (const auto now = shares_reached(); now > reached) {
        views.push_back({kShares[now - 1].first, distance, pixels_at(distance)});
        reached = now;
      }
    }
    return views;
  }

  // The two take turns, so that a GPU whose clock is still rising favours neither. The first frame compiles.
  void measure_costs(const render::Camera& camera, MeasuredView& view) {
    std::vector<double> before, after;
    for (uint32_t frame = 0; frame <= thoroughness_.timed_frames; ++frame) {
      before.push_back(before_.frame_ms(camera));
      after.push_back(after_.frame_ms(camera));
    }
    view.before = {before_.triangles(camera), tensorpass::median({before.begin() + 1, before.end()})};
    view.after = {after_.triangles(camera), tensorpass::median({after.begin() + 1, after.end()})};
  }

  PictureRow compare(MeasuredView& view) {
    const bool is_own = view.pixels == 0;
    const auto side = static_cast<uint32_t>(view.pixels + kCropMargin);
    const VkExtent2D extent = is_own ? thoroughness_.extent : VkExtent2D{side, side};
    ObjectFlip flip, unrefined_flip;
    PictureRow row{.name = view.name};
    for (uint32_t direction = 0; direction < (is_own ? 1 : thoroughness_.directions); ++direction) {
      const render::Camera camera = is_own ? *own_camera_ : orbiting(view.distance, direction, side);
      const auto take = [&](Contestant& each) { return each.snapshot(camera, extent, thoroughness_.samples); };
      const Snapshot before = take(before_), after = take(after_);
      std::vector<PictureTile> tiles{color_tile("before", before), color_tile("after", after),
                                     error_tile("FLIP", flip.add(before, after))};
      if (unrefined_) tiles.push_back(error_tile("FLIP unrefined", unrefined_flip.add(before, take(*unrefined_))));
      if (direction == 0) row.tiles = std::move(tiles);
    }
    view.flip = flip.mean();
    row.tiles[0].label += fmt::format(" - {} triangles", view.before.triangles);
    row.tiles[1].label += fmt::format(" - {} triangles", view.after.triangles);
    row.tiles[2].label += fmt::format(" {:.3f}", view.flip);
    if (unrefined_) {
      view.unrefined_flip = unrefined_flip.mean();
      row.tiles[3].label += fmt::format(" {:.3f}", unrefined_flip.mean());
    }
    return row;
  }

  Thoroughness thoroughness_;
  std::optional<render::Camera> own_camera_;
  render::Bounds bounds_;
  float radius_;
  std::shared_ptr<const render::GpuEnvironment> environment_;
  Contestant before_, after_;
  std::optional<Contestant> unrefined_;
};

}  // namespace

Measurement measure_bake(const kit::Device& device, MeasuredScenes scenes, VkExtent2D extent,
                         const std::function<void(size_t done, size_t total)>& on_progress) {
  Thoroughness thoroughness = device.is_software() ? kOnSoftware : kOnGpu;
  if (extent.width != 0) thoroughness.extent = extent;
  return Contest(device, std::move(scenes), thoroughness).run(on_progress);
}

}  // namespace studio
