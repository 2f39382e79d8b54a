// tensorpass simplify: searches for cheaper variants of a shader, on frames from files or from a scene.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "apps/progress.h"
#include "apps/run_inputs.h"
#include "apps/scene_options.h"
#include "apps/setup.h"
#include "apps/table.h"
#include "base/path.h"
#include "base/spelling.h"
#include "render/director.h"
#include "studio/simplify/simplify.h"

namespace app {
namespace {

namespace simplify = studio::simplify;

struct SimplifyOptions {
  simplify::Options search;
  std::vector<std::string> inputs;  // each "[NAME=]PATH"
  std::string scene_path, camera_path;
  Size size;
  uint32_t frames = 6, trials = 0;
  SceneOptions scene;
  PassOptions pass;
};

std::set<simplify::Means> parse_means(const std::string& list) {
  std::set<simplify::Means> means;
  for (size_t start = 0; start <= list.size();) {
    const size_t end = std::min(list.find(',', start), list.size());
    const std::string name = tensorpass::ascii_lowercase(list.substr(start, end - start));
    const auto found = std::ranges::find(simplify::kMeansNames, name);
    if (found == simplify::kMeansNames.end())
      kit::refuse("--means cannot have '{}'{}", name, tensorpass::suggest(name, simplify::kMeansNames));
    means.insert(static_cast<simplify::Means>(found - simplify::kMeansNames.begin()));
    start = end + 1;
  }
  return means;
}

// Evenly along the path, or else round the scene.
simplify::Views load_sample_views(const kit::Device& device, const SimplifyOptions& options) {
  const Size usual = device.is_software() ? Size{192, 108} : Size{1920, 1080},
             size = options.size.width != 0 ? options.size : usual;
  const std::string scene = options.scene_path.empty() ? "builtin:courtyard" : options.scene_path;
  simplify::Views views{std::make_shared<const render::GpuScene>(device, load_scene_and_warn(scene)),
                        renderer_desc(device, options.scene, options.pass)};
  views.setting = {tensorpass::file_name(scene), tensorpass::file_name(options.scene.environment),
                   tensorpass::file_name(options.camera_path)};
  views.renderer.extent = {size.width, size.height};
  if (device.is_software()) views.renderer.settings.shadow_map_side = 256;
  const bool has_path = !options.camera_path.empty();
  const render::Director director(views.scene->scene(),
                                  {.frames_per_second = has_path ? 30.0 : 3.0,
                                   .camera_path = options.camera_path,
                                   .orbit_degrees = has_path ? 0 : 360.0 / options.frames},
                                  render::aspect_of(views.renderer.extent));
  const double step = has_path ? (director.path_frames() - 1) / (options.frames - 1) : 1;
  for (uint32_t frame = 0; frame < options.frames; ++frame)
    views.shots.push_back(director.shot(std::llround(frame * step)));
  return views;
}

// The arguments of each sequence of frames: the first that is given for each input, then the second, and so on.
std::vector<std::vector<NamedPath>> group_sample_inputs(std::span<const std::string> arguments,
                                                        std::span<const tp::Port> ports) {
  std::vector<std::string> names;
  for (const tp::Port& port : ports) {
    if (std::ranges::count(names, sequence_name(port.name)) == 0) names.push_back(sequence_name(port.name));
  }
  std::vector<std::vector<NamedPath>> groups;
  std::map<std::string, size_t> counts;
  size_t unnamed = 0;
  for (const std::string& argument : arguments) {
    NamedPath given = parse_named_path(argument, names);
    if (given.name.empty()) given.name = names[unnamed++ % names.size()];
    const size_t group = counts[given.name]++;
    groups.resize(std::max(groups.size(), group + 1));
    groups[group].push_back(given);
  }
  return groups;
}

// Of more than are wanted, it takes some from evenly among them.
std::vector<simplify::PassFrame> read_sample_frames(const tp::Model& model, const SimplifyOptions& options) {
  std::vector<tp::Port> ports = kit::take(model.ports(TP_INPUT));
  std::erase_if(ports, [](const tp::Port& port) { return port.kind != TP_PORT_IMAGE; });
  std::vector<std::unique_ptr<Inputs>> sequences;
  uint64_t total = 0, index = 0;
  for (const std::vector<NamedPath>& group : group_sample_inputs(options.inputs, ports)) {
    total += std::max<uint64_t>(sequences.emplace_back(std::make_unique<Inputs>(group, ports))->frame_count(), 1);
  }
  std::vector<simplify::PassFrame> frames;
  for (const std::unique_ptr<Inputs>& inputs : sequences) {
    for (std::optional<InputFrame> frame; frames.size() < options.frames && (frame = inputs->read());) {
      if (index++ >= frames.size() * total / options.frames) frames.push_back(std::move(frame->values));
    }
  }
  if (frames.size() == 1) fmt::print(stderr, "warning: with one frame, none is held out\n");
  return frames;
}

std::string format_front(const simplify::Report& report, const std::string& folder) {
  std::vector<Row> rows{{"file", "ms", "speed", "FLIP", "held out", "changes"}};
  for (const simplify::Report::Variant& variant : report.variants) {
    Row row{variant.file,
            fmt::format("{:.4f}", variant.milliseconds),
            fmt::format("{:.2f}x", report.variants[0].milliseconds / variant.milliseconds),
            fmt::format("{:.4f}", variant.flip),
            variant.held_out_flip ? fmt::format("{:.4f}", *variant.held_out_flip) : "-",
            ""};
    if (variant.changes.empty()) rows.push_back(row);
    for (const std::string& change : variant.changes) {
      row.back() = printable(change);
      rows.push_back(std::exchange(row, Row(row.size())));
    }
  }
  const char* outcome = report.variants.size() > 1 ? "" : "no variant was faster within --max-flip\n";
  return fmt::format("{0}{1}{2} trials at {3}x{4}; see {5}/{6} and {5}/front.svg\n", format_table(rows, "<>>>><"),
                     outcome, report.trials.size(), report.extent.width, report.extent.height, folder,
                     render::kVariantsFileName);
}

void simplify_command(const SimplifyOptions& options) {
  if (!options.inputs.empty() &&
      (!options.scene_path.empty() || !options.camera_path.empty() || options.size.width != 0)) {
    kit::refuse("give image files with -i, or --scene, --camera-path and --size, not both");
  }
  kit::DeviceOptions wanted = device_options(options.pass);
  wanted.cache_directory = "";
  if (!options.pass.verbose) wanted.log = nullptr;
  const kit::Host host(wanted);
  require_device(host, "simplifying");
  announce_device(host, options.pass);
  const kit::Device& device = *host.device();
  if (device.is_software() && !options.pass.quiet)
    fmt::print(stderr, "warning: a software device's times say little about a GPU's\n");

  simplify::Options search = options.search;
  search.trials = options.trials != 0 ? options.trials : device.is_software() ? 48 : 200;
  for (const std::string& argument : options.scene.parameters) {
    auto [name, values] = parse_parameter(argument);
    search.parameters[name] = std::move(values);
  }
  search.load_views = [&] { return load_sample_views(device, options); };
  if (!options.inputs.empty())
    search.read_frames = [&](const tp::Model& model) { return read_sample_frames(model, options); };
  std::optional<Progress> progress;
  search.on_trial = [&] {
    if (!progress) progress.emplace(search.trials, "trials", !options.pass.quiet);
    progress->advance();
  };
  const simplify::Report report = simplify::simplify(device, search);
  progress.reset();
  if (const size_t used = report.frames + report.held_out_frames; options.inputs.empty() && used < options.frames) {
    fmt::print(stderr, "warning: the shader's surfaces are seen in only {} of {} frames{}\n", used, options.frames,
               used == 1 ? ", so none is held out" : "");
  }
  fmt::print("{}", options.pass.json ? simplify::format_manifest(report) : format_front(report, search.folder));
}

}  // namespace

void add_simplify_command(CommandLine& program) {
  auto [command, options] =
      program.add("simplify", "Search for cheaper variants of a GLSL pass or material function", simplify_command);
  simplify::Options& search = options.search;
  command.option("SHADER", search.shader, "A GLSL kernel or its pass file, a material function, or builtin:ssao")
      .required();
  command.option("-o,--output", search.folder, "Gets the variants, their manifest and a plot")
      .required()
      .value_name("DIR");
  command.option("-i,--input", options.inputs, "A pass's sample frames: images, folders or videos")
      .several_values()
      .value_name("[NAME=]FILE");
  command.option("--scene", options.scene_path, "To render sample frames from (default: builtin:courtyard)")
      .value_name("SCENE");
  command.option("--env", options.scene.environment, "An equirectangular .hdr or .exr file that lights it")
      .value_name("FILE");
  command.option("--camera-path", options.camera_path, "Where they are seen from (default: all round it)")
      .value_name("FILE");
  add_size(command, options.size, "Of rendered frames (default: 1920x1080, or 192x108 on a software device)");
  command.option("--frames", options.frames, "At most; every second one is held out (default: 6)").range(2, 64);
  command.option("--set", options.scene.parameters, "Sets a parameter of the pass").value_name("NAME=VALUE[,VALUE...]");
  command.option("--kernel", search.kernel, "The one to simplify, if the pass has several").value_name("FILE");
  command.option("--material", search.material, "The scene's material that a function is for (default: all)")
      .value_name("NAME");
  command.option("--image", search.image, "The one to compare (default: color, or all of a pass's outputs)")
      .value_name("NAME");
  command.option("--max-flip", search.most_flip, "The most error that is of interest (default: 0.1)").range(0.001, 1);
  command.option("--trials", options.trials, "How many variants to try (default: 200, or 48 on a software device)")
      .range(1, 10000);
  command
      .parsed_option(
          "--means", [&search](const std::string& list) { search.means = parse_means(list); },
          "Some of samples,mean,drop,half,polynomial,rate (default: all)")
      .value_name("LIST");
  command.option("--device", options.pass.device, "Part of the Vulkan device's name").value_name("NAME");
  command.flag("--json", options.pass.json, "Print the manifest");
  add_verbosity(command, options.pass);
}

}  // namespace app
