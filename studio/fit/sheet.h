// A picture by which to judge a fit.
#pragma once

#include "kit/files/image.h"
#include "studio/fit/fit.h"

namespace studio {

// A row of photo, render and difference for each photo, above the loss curve. It is 8-bit sRGB.
kit::Image make_sheet(const Fit& fit);

}  // namespace studio
