// tensorpass bake: makes a scene cheaper to draw, within an error budget.
#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <chrono>

#include "apps/bake_report.h"
#include "apps/progress.h"
#include "apps/run_outputs.h"
#include "apps/setup.h"
#include "apps/table.h"
#include "base/path.h"
#include "kit/files/read_log.h"
#include "render/scene/load.h"
#include "studio/bake/gltf/source.h"

namespace app {
namespace {

struct BakeArguments {
  std::string path, output, picture;
  std::string textures{studio::kTextureModeNames[0]};
  bool measures = true;
  Size size;
  studio::BakeOptions bake;
  PassOptions pass;
};

// A bar for each step in turn.
class StepProgress {
 public:
  explicit StepProgress(bool visible) : visible_(visible) {}

  void operator()(std::string_view unit, size_t done, size_t total) {
    if (unit != unit_) {
      unit_ = unit;
      done_ = 0;
      bar_.emplace(total, unit_, visible_);
    }
    for (; bar_ && done_ < done; ++done_) bar_->advance();
    if (done == total) bar_.reset();
  }

 private:
  bool visible_;
  std::string unit_;
  size_t done_ = 0;
  std::optional<Progress> bar_;
};

uint32_t parse_refine_views(const std::string& text) {
  constexpr uint32_t kLeast = 4, kMost = 4096;
  if (text.empty()) return 0;
  uint32_t views = 0;
  const char* end = text.data() + text.size();
  if (std::from_chars(text.data(), end, views).ptr != end || views < kLeast || views > kMost) {
    kit::refuse("--refine: '{}' is not a number of views from {} to {}\n  put SCENE before --refine", text, kLeast,
                kMost);
  }
  return views;
}

// Empty if there is to be none.
std::string check_bake_arguments(const BakeArguments& arguments) {
  if (kit::lowercase_extension(arguments.output) != ".glb") {
    kit::refuse("{}: a baked scene is binary glTF\n  give -o a name that ends in .glb", arguments.output);
  }
  if (arguments.bake.refine_views && !arguments.bake.lods) kit::refuse("give --refine or --no-lods, not both");
  if (!arguments.measures && !arguments.picture.empty()) kit::refuse("give --picture or --no-measure, not both");
  if (!arguments.measures) return "";
  if (arguments.picture.empty()) return arguments.output.substr(0, arguments.output.size() - 4) + ".report.png";
  if (kit::is_float(kit::image_format(arguments.picture)))
    kit::refuse("{}: the picture is a PNG or JPEG file", arguments.picture);
  return arguments.picture;
}

uint64_t total_file_bytes(std::span<const std::string> paths) {
  uint64_t sum = 0;
  for (const std::string& path : paths) sum += std::filesystem::file_size(tensorpass::native_path(path));
  return sum;
}

void note_warnings(std::span<const std::string> warnings, BakeReport& report) {
  for (const std::string& warning : warnings) {
    fmt::print(stderr, "warning: {}: {}\n", report.scene, printable_lines(warning));
    report.warnings.push_back(warning);
  }
}

// Refuses outputs that cannot be written, or that are among the scene's files, before any slow work.
studio::BakeSource open_for_baking(BakeReport& report) {
  const kit::ReadLog inputs;
  studio::BakeSource source = studio::open_source(report.scene);
  const InputFiles files(inputs.paths);
  files.protect_from(report.output);
  if (const auto input = files.replaced_by(report.picture))
    kit::refuse("{}: the report's picture would replace an input\n  give --picture another name", *input);
  for (const std::string& output : {report.output, report.picture}) {
    if (output.empty()) continue;
    const kit::PendingFile trial(output);
  }
  report.bytes_before = inputs.paths.empty() ? source.document.encode().size() : total_file_bytes(inputs.paths);
  note_warnings(source.scene.warnings, report);
  return source;
}

void bake_command(const BakeArguments& arguments) {
  const auto start = std::chrono::steady_clock::now();
  BakeReport report{.scene = arguments.path,
                    .output = arguments.output,
                    .picture = check_bake_arguments(arguments),
                    .error = arguments.bake.error};
  studio::BakeSource source = open_for_baking(report);
  const kit::Host host(device_options(arguments.pass));
  require_device(host, "baking");
  announce_device(host, arguments.pass);
  report.device = device_name(host);
  if (source.was_baked && !arguments.pass.quiet) {
    fmt::print(stderr, "{} is baked already, so this starts from the original inside it\n", arguments.path);
  }

  StepProgress progress(!arguments.pass.quiet);
  studio::BakeOptions options = arguments.bake;
  options.textures = static_cast<studio::TextureMode>(std::ranges::find(studio::kTextureModeNames, arguments.textures) -
                                                      studio::kTextureModeNames.begin());
  options.on_progress = std::ref(progress);
  render::Scene before = arguments.measures ? source.scene : render::Scene();
  studio::Baked baked = studio::bake(*host.device(), std::move(source), options);
  note_warnings(baked.warnings, report);
  render::Scene after = render::decode_scene(baked.file, arguments.output);  // what cannot be read is never written
  kit::write_file(arguments.output, baked.file);
  report.bytes_after = baked.file.size();
  report.meshes = std::move(baked.meshes);
  report.textures = std::move(baked.textures);
  report.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();

  if (arguments.measures) {
    report.measured =
        studio::measure_bake(*host.device(), {std::move(before), std::move(after), std::move(baked.unrefined)},
                             {arguments.size.width, arguments.size.height},
                             [&](size_t done, size_t total) { progress("views measured", done, total); });
    kit::write_image(report.picture, report.measured->picture);
    note_warnings(budget_warnings(report), report);
  }
  fmt::print("{}", format_bake(report, arguments.pass.json));
}

}  // namespace

void add_bake_command(CommandLine& program) {
  auto [command, arguments] = program.add("bake", "Make a scene cheaper to draw, within an error budget", bake_command);
  studio::BakeOptions& bake = arguments.bake;
  command.option("SCENE", arguments.path, "A .gltf, .glb, .obj or .ply file, or a builtin: scene").required();
  command.option("-o,--output", arguments.output, "The baked scene").required().value_name("OUT.glb");
  command.option("--error", bake.error, "The mean FLIP by which an object may come to differ (default: 0.05)")
      .range(0.001, 0.5)
      .value_name("FLIP");
  command
      .parsed_option(
          "--refine", [&bake](const std::string& text) { bake.refine_views = parse_refine_views(text); },
          "Optimise the simplified meshes' textures against so many renders of the original (default: by the device)")
      .optional_value()
      .value_name("[VIEWS]");
  command.option("--textures", arguments.textures, "How to store them (default: bc, which chooses by the error)")
      .one_of({studio::kTextureModeNames.begin(), studio::kTextureModeNames.end()});
  command.option("--neural-steps", bake.neural_steps, "How long to fit each neural texture (default: by the device)")
      .range(1, 1000000);
  command.flag("--small-fallbacks", bake.small_fallbacks, "Shrink the plain images that other viewers fall back on");
  command.flag("!--no-lods", bake.lods, "Leave the meshes as they are");
  command.flag("!--no-proxies", bake.proxies, "Do not merge distant groups");
  command.flag("!--no-impostors", bake.impostors, "Do not end in impostors");
  command.option("--picture", arguments.picture, "The report's picture (default: OUT.report.png)").value_name("FILE");
  add_size(command, arguments.size, "Of the report's frames (default: 1280x720, or 480x270 on a software device)");
  command.flag("!--no-measure", arguments.measures, "Render nothing for the report");
  command.flag("--json", arguments.pass.json, "Print the report as JSON");
  add_device(command, arguments.pass);
  add_verbosity(command, arguments.pass);
}

}  // namespace app
