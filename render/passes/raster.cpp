// Puts the draws in the frame's graph.
#include "render/passes/raster.h"

#include <glm/ext/matrix_transform.hpp>

#include <algorithm>

#include "render/scene/camera.h"

namespace render {

Raster::Raster(Frame& frame, const SceneData& data, DrawPipelines& pipelines, Resource visibility)
    : frame_(frame),
      data_(data),
      pipelines_(pipelines),
      lists_(frame.graph.add_external("draw lists")),
      depth_(frame.add_image("depth buffer", VK_FORMAT_D32_SFLOAT)),
      solid_(frame, data, DrawKind::Visibility),
      blended_(frame, data, DrawKind::Blend) {
  for (size_t i = 0; i < data.atlas().tiles().size(); ++i) tiles_.push_back({{frame, data, DrawKind::Shadow}});
  FrameGraph& graph = frame.graph;
  const Resource atlas = graph.add_image("shadow atlas", data.atlas().extent(), VK_FORMAT_D32_SFLOAT, Lifetime::Kept);
  frame.shadow_maps = {nearest(atlas), {atlas, ImageBinding::DepthTest}};

  const Use scene{frame.scene_data, Access::DrawRead};
  const Use lists{lists_, Access::DrawRead};
  graph.add_pass("pose", {{lists_, Access::CopyWrite}}, [this](kit::Recorder& recorder) { cull(recorder); });
  if (!tiles_.empty()) {
    graph.add_pass("shadows", {scene, lists, {atlas, Access::DepthTarget}},
                   [this, atlas](kit::Recorder& recorder) { draw_shadows(recorder, frame_.graph[atlas]); });
  }
  graph.add_pass("visibility", {scene, lists, {visibility, Access::ColorTarget}, {depth_, Access::DepthTarget}},
                 [this, visibility](kit::Recorder& recorder) {
                   solid_.draw(recorder, pipelines_, &frame_.graph[visibility], frame_.graph[depth_],
                               {{}, frame_.extent});
                 });
}

void Raster::add_blended() {
  if (std::ranges::none_of(frame_.scene.scene().materials, &Material::blend)) return;
  const Resource color = frame_["color"];
  frame_.graph.add_pass("blend",
                        {{frame_.scene_data, Access::DrawRead},
                         {lists_, Access::DrawRead},
                         {frame_.shadow_maps[0].image, Access::DrawRead},
                         {color, Access::ColorTarget},
                         {depth_, Access::DepthTarget}},
                        [this, color](kit::Recorder& recorder) {
                          blended_.draw(recorder, pipelines_, &frame_.graph[color], frame_.graph[depth_],
                                        {{}, frame_.extent});
                        });
}

void Raster::cull(kit::Recorder& recorder) {
  const FrameState& state = frame_.state;
  const glm::vec2 shift = -2.0F * state.jitter / glm::vec2(frame_.extent.width, frame_.extent.height);
  const glm::mat4 jittered = glm::translate(glm::mat4(1), glm::vec3(shift, 0)) *
                             clip_from_relative(state.shot.camera, aspect_of(frame_.extent));
  solid_.update(recorder, state.shot.camera, jittered);
  blended_.update(recorder, state.shot.camera, jittered);

  if (state.posed || data_.shares_changed()) {
    for (Tile& tile : tiles_) tile.camera.reset();
  }
  for (const ShadowView& view : data_.shadow_views()) {
    Tile& tile = tiles_[view.tile];
    tile.stale = std::exchange(tile.camera, view.camera) != view.camera;
    if (tile.stale) tile.list.update(recorder, view.camera, clip_from_viewer(view.camera, 1, state.shot.camera));
  }
}

void Raster::draw_shadows(kit::Recorder& recorder, const kit::GpuImage& atlas) {
  bool first = true;
  for (const ShadowView& view : data_.shadow_views()) {
    if (!tiles_[view.tile].stale) continue;
    if (!std::exchange(first, false)) recorder.barrier();  // a clear may touch texels beside its tile
    tiles_[view.tile].list.draw(recorder, pipelines_, nullptr, atlas, data_.atlas().tiles()[view.tile]);
  }
}

}  // namespace render
