// `tensorpass compare`: the PSNR, SSIM and FLIP of one image file against another, and a map of the error.
#include <fmt/format.h>

#include <array>

#include "apps/reports.h"
#include "apps/run_outputs.h"
#include "kit/metrics/metrics.h"

namespace app {
namespace {

struct CompareOptions {
  std::string reference, test, map_path;
  std::string range;  // "ldr", "hdr", or empty to follow the files
  double pixels_per_degree = kit::kDefaultPixelsPerDegree;
  bool json = false;
};

void check_map_path(const CompareOptions& options) {
  kit::image_format(options.map_path);
  refuse_to_replace(options.map_path, std::array{options.reference, options.test});
}

void write_map(const std::string& path, const kit::Plane& errors) {
  kit::write_image(path, kit::is_float(kit::image_format(path))
                             ? kit::from_floats(errors.width, errors.height, 1, errors.values)
                             : kit::convert(kit::heat_map(errors), 3, kit::SampleType::U8));
}

bool alphas_differ(const kit::Image& first, const kit::Image& second) {
  if (!first.has_alpha() && !second.has_alpha()) return false;
  const auto samples = [](const kit::Image& image) {
    return kit::to_floats(kit::convert(image, 2, kit::SampleType::U8));
  };
  const std::vector<float> a = samples(first), b = samples(second);
  for (size_t at = 1; at < a.size(); at += 2) {
    if (a[at] != b[at]) return true;
  }
  return false;
}

void compare_command(const CompareOptions& options) {
  using enum kit::DynamicRange;
  if (!options.map_path.empty()) check_map_path(options);
  const kit::Image reference = kit::read_image(options.reference), test = kit::read_image(options.test);
  const kit::DynamicRange range = options.range.empty() ? Automatic : options.range == "hdr" ? High : Low;
  const kit::Comparison result =
      kit::compare(reference, test, {range, options.pixels_per_degree, options.reference, options.test});
  if (range == Automatic && kit::is_float(reference.type) != kit::is_float(test.type)) {
    fmt::print(stderr, "warning: only one image is HDR, so it is clamped to 1 and encoded as sRGB\n");
  }
  if (alphas_differ(reference, test)) fmt::print(stderr, "warning: the alpha channels differ, and are not compared\n");
  if (!options.map_path.empty()) write_map(options.map_path, result.flip_map);
  fmt::print("{}", format_compare(options.reference, options.test, result, options.json));
}

}  // namespace

void add_compare_command(CommandLine& program) {
  auto [command, options] =
      program.add("compare", "Give the PSNR, SSIM and FLIP of one image against another", compare_command);
  command.option("A", options.reference, "The reference: a PNG, JPEG, EXR or HDR file").required();
  command.option("B", options.test, "The image to judge, of the same size").required();
  command.option("-o,--output", options.map_path, "Write FLIP's heat map; an .exr file gets the errors themselves")
      .value_name("FILE");
  command.option("--range", options.range, "Compare sRGB codes or linear light (default: hdr if both files are)")
      .one_of({"ldr", "hdr"});
  command.option("--ppd", options.pixels_per_degree, "Pixels per degree of the observer's view, for FLIP (default: 67)")
      .range(10, 1000);
  command.flag("--json", options.json, "Print the result as JSON");
}

}  // namespace app
