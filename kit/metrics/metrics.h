// How far one image is from another: PSNR, SSIM and FLIP.
#pragma once

#include <string>

#include "kit/files/image.h"
#include "kit/metrics/flip.h"

namespace kit {

// The values as they are. Grey is repeated, and alpha is dropped.
RgbPlanes to_planes(const Image& image);

// These take finite values of one size, whose range is `peak`. The PSNR of equal images is infinite.
double psnr(const RgbPlanes& reference, const RgbPlanes& test, double peak = 1);
// Wang et al. (2004): the mean over the channels and over each 11x11 Gaussian window that lies inside the image. If
// none does, the border's values continue outwards.
double ssim(const RgbPlanes& reference, const RgbPlanes& test, double peak = 1);

enum class DynamicRange : uint8_t {
  Automatic,  // high if both images hold floats
  Low,        // sRGB codes from 0 to 1; floats are clamped and encoded
  High,       // linear light; integers are decoded
};

struct CompareOptions {
  DynamicRange range = DynamicRange::Automatic;
  double pixels_per_degree = kDefaultPixelsPerDegree;
  std::string reference_name = "the reference", test_name = "the test image";  // for errors
};

struct Comparison {
  bool hdr = false;
  double peak = 1;  // in HDR, the reference's largest magnitude if that is more
  double psnr_db = 0, ssim = 0, flip = 0;
  double largest_error = 0;  // of any one sample
  Plane flip_map;
};

// Integers are taken as sRGB, and floats as linear light. Refuses unequal sizes, and values that are not finite.
Comparison compare(const Image& reference, const Image& test, const CompareOptions& options = {});

// "PSNR 31.20 dB", "SSIM 0.9412" and "FLIP 0.0521", with `separator` between them.
std::string summarize(const Comparison& comparison, std::string_view separator);

// 8-bit RGBA in the magma colours, from black at 0 to pale yellow at 1.
Image heat_map(const Plane& errors);

}  // namespace kit
