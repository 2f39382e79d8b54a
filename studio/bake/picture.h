// The picture of a bake's report.
#pragma once

#include "kit/files/image.h"
#include "studio/bake/views/views.h"

namespace studio {

struct PictureTile {
  std::string label;
  kit::Image image;  // 8-bit sRGB, without alpha
};

struct PictureRow {
  std::string name;
  std::vector<PictureTile> tiles;  // as many in each row
};

PictureTile color_tile(std::string label, const Snapshot& snapshot);
PictureTile error_tile(std::string label, const kit::Plane& errors);

// Shows the middle square of each tile at one size. A small one is enlarged so that its pixels show.
kit::Image draw_report_picture(std::span<const PictureRow> rows);

}  // namespace studio
