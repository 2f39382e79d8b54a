// Formats the reports of `fit` and `composite`.
#include "apps/lighting_reports.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "apps/json_report.h"

namespace app {
namespace {

constexpr int kLightingReportVersion = 1;

std::array<float, 3> triple(const glm::vec3& vector) { return {vector.x, vector.y, vector.z}; }
std::string in_brackets(const glm::vec3& vector) { return fmt::format("({:.4g})", fmt::join(triple(vector), ", ")); }

Json fit_as_json(const FitReport& report) {
  const std::vector<std::string>& sources = report.lens_sources;
  const bool is_mixed = std::ranges::count(sources, sources[0]) < std::ssize(sources);
  Json json{{"version", kLightingReportVersion},
            {"device", report.device},
            {"seconds", report.seconds},
            {"size", report.fit.size},
            {"intrinsics_from", is_mixed ? "mixed" : sources[0]}};
  for (const studio::StageReport& stage : report.fit.stages) {
    json["stages"].push_back(
        {{"name", stage.name}, {"size", stage.size}, {"seconds", stage.seconds}, {"losses", stage.losses}});
  }
  for (size_t index = 0; index < report.photos.size(); ++index) {
    const studio::Match& match = report.fit.matches[index];
    json["photos"].push_back({{"path", report.photos[index]},
                              {"error", match.error},
                              {"overlap", match.overlap},
                              {"intrinsics_from", sources[index]}});
  }
  json["light"] = Json::parse(studio::format_light_file(report.fit.file));
  json["outputs"] = report.outputs;
  return json;
}

}  // namespace

std::string format_fit(const FitReport& report, bool json) {
  if (json) return dump(fit_as_json(report));
  const studio::LightFile& file = report.fit.file;
  const studio::Light& light = file.light;
  std::string text =
      fmt::format("sun: towards {}, irradiance {}\nambient: mean irradiance {}\n", in_brackets(light.to_sun),
                  in_brackets(light.sun), in_brackets(studio::mean_irradiance({.ambient = light.ambient})));
  for (size_t index = 0; index < report.photos.size(); ++index) {
    const studio::Pinhole& camera = file.cameras[index];
    const studio::Match& match = report.fit.matches[index];
    text += fmt::format("{}: camera at {}, field of view {:.1f} degrees ({}); the render is {:.1f}% off",
                        report.photos[index], in_brackets(camera.world_from_camera[3]),
                        glm::degrees(camera.intrinsics.vertical_fov()), report.lens_sources[index], 100 * match.error);
    text += match.overlap > 0 ? fmt::format(" and overlaps the mask by {:.1f}%\n", 100 * match.overlap) : "\n";
  }
  for (const studio::Ambiguity& ambiguity : file.ambiguities) text += fmt::format("note: {}\n", ambiguity.message);
  return text + fmt::format("wrote {}; the fit took {:.2f} s at {}x{}\n", fmt::join(report.outputs, ", "),
                            report.seconds, report.fit.size, report.fit.size);
}

std::string format_composite(const CompositeReport& report, bool json) {
  if (json) {
    Json all{{"version", kLightingReportVersion},
             {"device", report.device},
             {"position", triple(report.position)},
             {"height", report.height},
             {"outputs", report.outputs}};
    for (const auto& [name, milliseconds] : report.times)
      all["passes"].push_back({{"name", name}, {"ms", milliseconds}});
    for (const studio::Light& light : report.lights) {
      all["frames"].push_back({{"to_sun", triple(light.to_sun)},
                               {"sun", triple(light.sun)},
                               {"mean_irradiance", triple(studio::mean_irradiance(light))}});
    }
    return dump(all);
  }
  std::string text =
      fmt::format("the character stands at {}, and is {:.4g} high\n", in_brackets(report.position), report.height);
  for (const auto& [name, milliseconds] : report.times) text += fmt::format("{:9.3f} ms  {}\n", milliseconds, name);
  return text + fmt::format("wrote {} ({} frame{})\n", fmt::join(report.outputs, ", "), report.lights.size(),
                            report.lights.size() == 1 ? "" : "s");
}

}  // namespace app
