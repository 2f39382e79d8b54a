// The passes that rasterise: shadow maps, the nearest triangle of each pixel, and blended surfaces.
#pragma once

#include "render/passes/draw.h"

namespace render {

class Raster {
 public:
  // Adds the passes up to `visibility`, and sets the frame's shadow maps.
  Raster(Frame& frame, const SceneData& data, DrawPipelines& pipelines, Resource visibility);
  Raster(const Raster&) = delete;
  Raster& operator=(const Raster&) = delete;
  ~Raster() = default;

  // Draws over "color".
  void add_blended();
  uint32_t drawn_instances() const { return solid_.size(); }
  uint64_t drawn_triangles() const { return solid_.triangle_count(); }

 private:
  // A shadow map is drawn again only when its camera or the scene has moved, or a level of detail has changed.
  struct Tile {
    DrawList list;
    std::optional<Camera> camera;
    bool stale = false;
  };

  void cull(kit::Recorder& recorder);
  void draw_shadows(kit::Recorder& recorder, const kit::GpuImage& atlas);

  Frame& frame_;
  const SceneData& data_;
  DrawPipelines& pipelines_;
  Resource lists_, depth_;
  DrawList solid_, blended_;
  std::vector<Tile> tiles_;
};

}  // namespace render
