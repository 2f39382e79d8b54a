// Formats a bake's report as tables or as JSON.
#include "apps/bake_report.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "apps/json_report.h"
#include "apps/table.h"

namespace app {
namespace {

constexpr size_t kMostBakeRows = 40;

std::string bake_size(uint64_t bytes) {
  const auto value = static_cast<double>(bytes);
  return bytes < 1000000 ? fmt::format("{:.1f} kB", value / 1e3) : fmt::format("{:.2f} MB", value / 1e6);
}

// Nothing if there are no rows below the headings.
std::string bake_table(std::vector<Row> rows, std::string_view alignment) {
  if (rows.size() == 1) return "";
  const size_t left_out = rows.size() - std::min(rows.size(), kMostBakeRows + 1);
  rows.resize(rows.size() - left_out);
  return '\n' + format_table(rows, alignment) +
         (left_out > 0 ? fmt::format("  and {} more rows, which --json gives\n", left_out) : "");
}

std::string describe_level(const studio::BakedLevel& level) {
  if (level.impostor) return "impostor";
  if (!level.refined) return "";
  return fmt::format("{}: FLIP {:.4f} to {:.4f}", level.refined->kept ? "refined" : "left plain",
                     level.refined->plain_flip, level.refined->refined_flip);
}

std::string mesh_table(std::span<const studio::BakedMesh> meshes) {
  std::vector<Row> rows{{"mesh", "triangles", "from pixels", ""}};
  for (const studio::BakedMesh& mesh : meshes) {
    rows.push_back({printable(mesh.name.empty() ? "(unnamed)" : mesh.name),
                    mesh.proxy ? "" : std::to_string(mesh.triangles), "", mesh.measured ? "" : "not measured"});
    for (const studio::BakedLevel& level : mesh.levels) {
      rows.push_back({"", std::to_string(level.triangles), fmt::format("{:.0f}", level.pixels), describe_level(level)});
    }
  }
  return bake_table(std::move(rows), "<>><");
}

std::string texture_table(std::span<const studio::BakedTexture> textures) {
  std::vector<Row> rows{{"texture", "format", "texels", "bytes", "PSNR"}};
  for (const studio::BakedTexture& texture : textures) {
    rows.push_back({printable(texture.name), texture.format, fmt::format("{}x{}", texture.width, texture.height),
                    bake_size(texture.bytes), fmt::format("{:.1f} dB", texture.psnr)});
  }
  return bake_table(std::move(rows), "<<>>>");
}

std::string byte_table(const BakeReport& report) {
  std::vector<Row> rows{{"bytes", "before", "after"},
                        {"files", bake_size(report.bytes_before), bake_size(report.bytes_after)}};
  if (const auto& measured = report.measured) {
    rows.push_back(
        {"textures on the GPU", bake_size(measured->before.texture_bytes), bake_size(measured->after.texture_bytes)});
    rows.push_back(
        {"meshes on the GPU", bake_size(measured->before.mesh_bytes), bake_size(measured->after.mesh_bytes)});
  }
  return bake_table(std::move(rows), "<>>");
}

std::string view_table(const studio::Measurement& measured) {
  const bool refined = measured.views[0].unrefined_flip.has_value();
  std::vector<Row> rows{{fmt::format("view at {}x{}", measured.extent.width, measured.extent.height), "pixels",
                         "triangles", "after", "GPU ms", "after", "FLIP", refined ? "unrefined" : ""}};
  for (const studio::MeasuredView& view : measured.views) {
    rows.push_back({view.name, view.pixels > 0 ? fmt::format("{:.0f}", view.pixels) : "",
                    std::to_string(view.before.triangles), std::to_string(view.after.triangles),
                    fmt::format("{:.3f}", view.before.gpu_ms), fmt::format("{:.3f}", view.after.gpu_ms),
                    fmt::format("{:.4f}", view.flip), refined ? fmt::format("{:.4f}", *view.unrefined_flip) : ""});
  }
  return bake_table(std::move(rows), "<>>>>>>>");
}

template <typename Value>
Json before_and_after(Value before, Value after) {
  return {{"before", before}, {"after", after}};
}

Json baked_mesh_json(const studio::BakedMesh& mesh) {
  Json json{{"name", mesh.name},
            {"proxy", mesh.proxy},
            {"triangles", mesh.triangles},
            {"measured", mesh.measured},
            {"levels", Json::array()}};
  for (const studio::BakedLevel& level : mesh.levels) {
    Json& item = json["levels"].emplace_back(Json{
        {"triangles", level.triangles}, {"pixels", level.pixels}, {"impostor", level.impostor}, {"refined", nullptr}});
    if (const auto& refined = level.refined) {
      item["refined"] = {{"kept", refined->kept},
                         {"views", refined->views},
                         {"flip", before_and_after(refined->plain_flip, refined->refined_flip)}};
    }
  }
  return json;
}

Json baked_texture_json(const studio::BakedTexture& texture) {
  return {{"name", texture.name},         {"format", texture.format}, {"width", texture.width},
          {"height", texture.height},     {"levels", texture.levels}, {"bytes", texture.bytes},
          {"bc_bytes", texture.bc_bytes}, {"psnr", texture.psnr},     {"psnr_all_levels", texture.psnr_all_levels}};
}

void add_measurement(const studio::Measurement& measured, Json& json) {
  json["bytes"]["gpu_textures"] = before_and_after(measured.before.texture_bytes, measured.after.texture_bytes);
  json["bytes"]["gpu_meshes"] = before_and_after(measured.before.mesh_bytes, measured.after.mesh_bytes);
  json.update({{"width", measured.extent.width},
               {"height", measured.extent.height},
               {"directions", measured.directions},
               {"samples", measured.samples}});
  for (const studio::MeasuredView& view : measured.views) {
    json["views"].push_back({{"name", view.name},
                             {"distance", view.distance},
                             {"pixels", view.pixels > 0 ? Json(view.pixels) : Json()},
                             {"triangles", before_and_after(view.before.triangles, view.after.triangles)},
                             {"gpu_ms", before_and_after(view.before.gpu_ms, view.after.gpu_ms)},
                             {"flip", view.flip},
                             {"unrefined_flip", view.unrefined_flip ? Json(*view.unrefined_flip) : Json()}});
  }
}

Json bake_json(const BakeReport& report) {
  Json json{{"scene", report.scene},
            {"output", report.output},
            {"picture", report.measured ? Json(report.picture) : Json()},
            {"device", report.device},
            {"error", report.error},
            {"seconds", report.seconds},
            {"warnings", report.warnings},
            {"meshes", Json::array()},
            {"textures", Json::array()},
            {"bytes", {{"files", before_and_after(report.bytes_before, report.bytes_after)}}},
            {"views", Json::array()}};
  for (const studio::BakedMesh& mesh : report.meshes) json["meshes"].push_back(baked_mesh_json(mesh));
  for (const studio::BakedTexture& texture : report.textures) json["textures"].push_back(baked_texture_json(texture));
  if (report.measured) add_measurement(*report.measured, json);
  return json;
}

}  // namespace

std::vector<std::string> budget_warnings(const BakeReport& report) {
  if (!report.measured) return {};
  std::vector<std::string> views;
  bool simplified = false;
  for (const studio::MeasuredView& view : report.measured->views) {
    if (view.flip <= report.error) continue;
    views.push_back(fmt::format("{:.4f} in the view '{}'", view.flip, view.name));
    simplified |= view.after.triangles != view.before.triangles;
  }
  if (views.empty()) return {};
  std::string remedy = "give a smaller --error";
  if (simplified) remedy += ", or --no-impostors, --no-proxies or --no-lods to leave out the levels at fault";
  if (!report.textures.empty()) remedy += ", or --textures keep";
  return {fmt::format("FLIP is over the budget of {}: {}\n  {} shows where\n  {}", report.error, fmt::join(views, ", "),
                      report.picture, remedy)};
}

std::string format_bake(const BakeReport& report, bool as_json) {
  if (as_json) return dump(bake_json(report));
  std::string text =
      fmt::format("{}: baked with an error budget of {} in {:.1f} s\n", report.output, report.error, report.seconds);
  text += mesh_table(report.meshes) + texture_table(report.textures) + byte_table(report);
  if (report.measured)
    text += view_table(*report.measured) + fmt::format("\n{}: the views, with maps of FLIP\n", report.picture);
  return text;
}

}  // namespace app
