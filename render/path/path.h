// The passes that trace rays: the path tracer and ambient occlusion.
#pragma once

#include "render/frame.h"

namespace render {

// Keeps what it builds from the scene for all the graphs of one renderer, and builds nothing until a pass is added.
class RayTracer {
 public:
  RayTracer();
  RayTracer(const RayTracer&) = delete;
  RayTracer& operator=(const RayTracer&) = delete;
  ~RayTracer();

  // Brings the bounding volumes to each sample's pose. The other passes take what it returns as `trees`.
  Resource add_trees(Frame& frame);

  // One path through each pixel's sample. Writes its first hit to `visibility` (rg32ui: the instance plus 1, or 0, and
  // the triangle) and its light to `radiance` (rgba32f, with coverage in alpha).
  void add_paths(Frame& frame, Resource trees, Resource visibility, Resource radiance);

  // Writes to `ao` (r32f) the share of Settings::ao_rays cosine-weighted rays that are clear for the AO radius. Reads
  // `visibility` and the image "normal".
  void add_occlusion(Frame& frame, Resource trees, Resource visibility, Resource ao);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace render
