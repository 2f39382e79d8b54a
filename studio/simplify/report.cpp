// Writes the manifest and the plot.
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>

#include "studio/simplify/simplify.h"

namespace studio::simplify {
namespace {

// Five digits.
double rounded(double value) {
  if (!(value > 0)) return 0;
  const double scale = std::pow(10, 4 - std::floor(std::log10(value)));
  return std::round(value * scale) / scale;
}

std::string xml_text(std::string_view text) {
  std::string escaped;
  for (const char letter : text) {
    escaped += letter == '<'                              ? "&lt;"
               : letter == '>'                            ? "&gt;"
               : letter == '&'                            ? "&amp;"
               : static_cast<unsigned char>(letter) < ' ' ? " "
                                                          : std::string(1, letter);
  }
  return escaped;
}

// 1, 2 or 5 times a power of ten, that cuts the range into at most eight parts.
double tick_step(double range) {
  const double power = std::pow(10, std::floor(std::log10(range / 8)));
  for (const double factor : {1.0, 2.0, 5.0}) {
    if (range / (power * factor) <= 8) return power * factor;
  }
  return power * 10;
}

class Plot {
 public:
  Plot(double most_time, double most_flip) : most_time_(most_time), most_flip_(most_flip) {}

  double x(double milliseconds) const { return kLeft + milliseconds / most_time_ * (kRight - kLeft); }
  double y(double flip) const { return kBottom - flip / most_flip_ * (kBottom - kTop); }
  bool shows(double milliseconds, double flip) const { return milliseconds <= most_time_ && flip <= most_flip_; }

  void add_label(double left, double top, std::string_view anchor, std::string_view text) {
    body += fmt::format(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="{}">{}</text>)"
                        "\n",
                        left, top, anchor, xml_text(text));
  }
  void add_dot(double left, double top, std::string_view style, std::span<const std::string> changes = {}) {
    std::string title;
    for (const std::string& change : changes) title += xml_text(change) + "\n";
    body += fmt::format(R"(<circle cx="{:.1f}" cy="{:.1f}" {}><title>{}</title></circle>)"
                        "\n",
                        left, top, style, title);
  }
  void add_axes() {
    for (int tick = 0; tick * tick_step(most_time_) <= most_time_; ++tick) {
      const double time = tick * tick_step(most_time_);
      body += fmt::format(R"(<path d="M{:.1f} {}V{}" stroke="#e4e4e4"/>)", x(time), kTop, kBottom);
      add_label(x(time), kBottom + 18, "middle", fmt::format("{:g}", time));
    }
    for (int tick = 0; tick * tick_step(most_flip_) <= most_flip_; ++tick) {
      const double flip = tick * tick_step(most_flip_);
      body += fmt::format(R"(<path d="M{} {:.1f}H{}" stroke="#e4e4e4"/>)", kLeft, y(flip), kRight);
      add_label(kLeft - 8, y(flip) + 4, "end", fmt::format("{:g}", flip));
    }
    add_label((kLeft + kRight) / 2, kBottom + 42, "middle", "milliseconds");
    add_label(kLeft, kTop - 10, "middle", "mean FLIP");
  }

  std::string body;

 private:
  static constexpr double kLeft = 70, kRight = 770, kTop = 70, kBottom = 440;
  double most_time_, most_flip_;
};

}  // namespace

std::string format_manifest(const Report& report) {
  using Json = nlohmann::ordered_json;
  Json variants = Json::array(), trials = Json::array();
  for (const Report::Variant& variant : report.variants) {
    variants.push_back({{"name", variant.name},
                        {"file", variant.file},
                        {"digest", variant.digest},
                        {"ms", rounded(variant.milliseconds)},
                        {"speedup", rounded(report.variants[0].milliseconds / variant.milliseconds)},
                        {"flip", rounded(variant.flip)},
                        {"held_out_flip", variant.held_out_flip ? Json(rounded(*variant.held_out_flip)) : Json()},
                        {"needs_float16", variant.needs_float16},
                        {"changes", variant.changes}});
  }
  for (const Report::Trial& trial : report.trials) {
    Json means = Json::array();
    for (const Means each : trial.means) means.push_back(kMeansNames[static_cast<size_t>(each)]);
    trials.push_back({{"ms", trial.failed ? Json() : Json(rounded(trial.milliseconds))},
                      {"flip", trial.failed ? Json() : Json(rounded(trial.flip))},
                      {"means", means},
                      {"changes", trial.changes}});
  }
  Json parameters = Json::object();
  for (const auto& [name, values] : report.parameters) {
    // By way of text, so that 0.1 is not widened to 0.10000000149.
    for (const float value : values) parameters[name].push_back(Json::parse(fmt::format("{}", value)));
  }
  const auto or_null = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
  const Json manifest{{"version", render::kVariantsVersion},
                      {"kind", render::kShaderKindNames[static_cast<size_t>(report.kind)]},
                      {"shader", report.shader},
                      {"parameters", parameters},
                      {"scene", or_null(report.setting.scene)},
                      {"environment", or_null(report.setting.environment)},
                      {"camera_path", or_null(report.setting.camera_path)},
                      {"material", or_null(report.material)},
                      {"device", report.device},
                      {"width", report.extent.width},
                      {"height", report.extent.height},
                      {"images", report.images},
                      {"frames", report.frames},
                      {"held_out_frames", report.held_out_frames},
                      {"variants", variants},
                      {"trials", trials}};
  return manifest.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

std::string format_plot(const Report& report, double most_flip) {
  constexpr std::array<std::string_view, 3> kStyles{R"(r="2.5" fill="#b4b4b4")", R"(r="4" fill="#0b62c4")",
                                                    R"(r="4" fill="none" stroke="#d9540b" stroke-width="1.5")"};
  Plot plot(1.15 * report.variants[0].milliseconds, 1.1 * most_flip);
  plot.add_axes();
  plot.add_label(
      420, 24, "middle",
      fmt::format("{} at {}x{} on {}", report.shader, report.extent.width, report.extent.height, report.device));
  double left = 330;
  for (const auto& [style, name] :
       {std::pair(kStyles[0], "tried"), {kStyles[1], "the front"}, {kStyles[2], "on held-out frames"}}) {
    plot.add_dot(left, 50, style);
    plot.add_label(std::exchange(left, left + 110) + 10, 54, "start", name);
  }
  for (const Report::Trial& trial : report.trials) {
    if (!trial.failed && plot.shows(trial.milliseconds, trial.flip))
      plot.add_dot(plot.x(trial.milliseconds), plot.y(trial.flip), kStyles[0], trial.changes);
  }
  std::string line;
  for (size_t i = 0; i < report.variants.size(); ++i) {
    const Report::Variant& variant = report.variants[i];
    const double x = plot.x(variant.milliseconds), y = plot.y(variant.flip);
    line += fmt::format("{:.1f},{:.1f} ", x, y);
    plot.add_dot(x, y, kStyles[1], variant.changes);
    if (variant.held_out_flip && plot.shows(0, *variant.held_out_flip))
      plot.add_dot(x, plot.y(*variant.held_out_flip), kStyles[2]);
    plot.add_label(x + (i == 0 ? 0 : -8), y + (i == 0 ? -10 : 10), i == 0 ? "middle" : "end",
                   i == 0 ? variant.name : std::to_string(i));
  }
  return fmt::format(
      R"(<svg xmlns="http://www.w3.org/2000/svg" width="800" height="500" font-family="sans-serif" font-size="13">)"
      "\n"
      R"(<rect width="800" height="500" fill="white"/>)"
      "\n{}"
      R"(<polyline points="{}" fill="none" stroke="#0b62c4" pointer-events="none"/>)"
      "\n</svg>\n",
      plot.body, line);
}

}  // namespace studio::simplify
