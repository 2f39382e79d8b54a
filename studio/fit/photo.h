// Photos, and the square targets that the differentiable renderer compares with.
#pragma once

#include "studio/diff/problem.h"

namespace studio {

struct Photo {
  std::string name;
  glm::uvec2 size{0};
  std::vector<float> rgba;  // linear
  bool clips = false;       // whether 1 is the most that its file could hold
  float gain = 1;           // brings it to the first photo's exposure
  // How much of each pixel the mesh covers. Empty if that is unknown.
  std::vector<float> mask;
  std::string mask_name;
  // How far each pixel's colour is trusted. Empty means fully.
  std::vector<float> trust;

  glm::vec3 color(size_t pixel) const { return {rgba[4 * pixel], rgba[4 * pixel + 1], rgba[4 * pixel + 2]}; }
};

// Throws kit::InputError for a mask that is empty, and for a value that is not finite on the mask.
void check_photo(const Photo& photo);

// A square of a photo, in its pixels. It may reach outside.
struct Window {
  glm::vec2 corner{0};
  float side = 1;
};

Window whole_window(glm::uvec2 size);
// Round the mask, with room for the silhouette's fade; the whole photo if there is no mask.
Window mask_window(const Photo& photo);

View view_of(const Pinhole& camera, const Mesh& mesh, const Window& window);
Pinhole camera_of(const View& view, const Mesh& mesh, const Window& window, glm::uvec2 size);

// A window of a photo, from which targets of any size are quickly made.
class Crop {
 public:
  // Keeps enough for targets up to `detail` wide.
  Crop(const Photo& photo, const Window& window, uint32_t detail);

  const Window& window() const { return window_; }
  bool has_outline() const { return !outline_.empty(); }
  // Colours are multiplied by `scale`.
  std::vector<Target> targets(uint32_t size, float scale) const;

  // Means over a part of the photo.
  struct Cell {
    glm::vec3 color{0}, clipped{0};
    float mask = 0, trust = 0, in_frame = 0;
  };

 private:
  void find_outline();
  void add_silhouette(uint32_t size, std::span<Target> targets) const;

  Window window_;
  uint32_t side_;
  std::vector<Cell> cells_;
  std::vector<glm::vec2> outline_;  // points on the mask's edge, in widths of the window
};

// Of the colours, by their weights; 0 if they have none.
float mean_luminance(std::span<const Target> targets);

}  // namespace studio
