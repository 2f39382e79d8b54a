// tensorpass fit: recovers the cameras, the light and the materials from photos.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <glm/ext/matrix_transform.hpp>

#include "apps/fit_inputs.h"
#include "apps/lighting_reports.h"
#include "apps/progress.h"
#include "apps/run_outputs.h"
#include "apps/scene_options.h"
#include "apps/setup.h"
#include "base/stopwatch.h"
#include "kit/files/read_log.h"
#include "studio/depth/depth_filter.h"
#include "studio/fit/depth_probe.h"
#include "studio/fit/findings.h"
#include "studio/fit/sheet.h"
#include "studio/light/export.h"

namespace app {
namespace {

constexpr uint32_t kDefaultFitSize = 256;
constexpr float kPoorOverlap = 0.85F, kPoorError = 0.3F;

enum class FitOutput : uint8_t { Light, Gltf, Environment, Sheet };

FitOutput kind_of_output(const std::string& path) {
  const std::string extension = kit::lowercase_extension(path);
  if (extension == ".json") return FitOutput::Light;
  if (extension == ".gltf") return FitOutput::Gltf;
  if (extension == ".hdr" || extension == ".exr") return FitOutput::Environment;
  if (kit::is_image_path(path)) return FitOutput::Sheet;
  kit::refuse(
      "{}: the extension names no output\n  use .json for the light, .hdr or .exr for its environment map, "
      ".gltf for its lights and materials, or .png for the sheet",
      path);
}

// The sheet goes beside the first output unless it is named. No input may be written over, but for --start, which is
// brought up to date.
std::vector<std::string> list_outputs(const FitArguments& arguments) {
  std::vector<std::string> paths =
      arguments.outputs.empty() ? std::vector<std::string>{"light.json"} : arguments.outputs;
  size_t sheets = 0;
  for (const std::string& path : paths) sheets += kind_of_output(path) == FitOutput::Sheet ? 1 : 0;
  if (sheets == 0) paths.push_back(paths[0].substr(0, paths[0].rfind('.')) + ".sheet.png");
  std::vector<std::string> inputs{arguments.scene, arguments.depth.path};
  for (const auto& list : {arguments.photos, arguments.masks}) inputs.insert(inputs.end(), list.begin(), list.end());
  for (const std::string& path : paths) refuse_to_replace(path, inputs);
  return paths;
}

void write_output(const std::string& path, const studio::Fit& fit) {
  switch (kind_of_output(path)) {
    case FitOutput::Light: return kit::write_text(path, studio::format_light_file(fit.file));
    case FitOutput::Gltf: return kit::write_text(path, studio::format_gltf(fit.file));
    case FitOutput::Environment: return kit::write_image(path, studio::make_environment_map(fit.file.light));
    case FitOutput::Sheet: return kit::write_image(path, studio::make_sheet(fit));
  }
}

studio::FitOptions choose_options(const FitArguments& arguments, const FitInputs& inputs,
                                  const studio::LightFile* start) {
  const bool has_mesh = !arguments.scene.empty();
  const studio::Unknowns usual{.pose = has_mesh, .focal = has_mesh && inputs.has_lens_from("assumed"), .light = true};
  studio::FitOptions options{arguments.unknowns.value_or(usual), arguments.steps, arguments.size};
  const studio::Unknowns& asked = options.unknowns;
  if (!has_mesh && (asked.pose || asked.focal || asked.albedo || asked.roughness || asked.metalness)) {
    kit::refuse("--solve: depth alone gives only the light\n  give the SCENE of something in the photo");
  }
  if (start == nullptr && !asked.light)
    kit::refuse("--solve leaves out the light, and nothing gives it\n  add light, or give --start");
  if (start != nullptr) options.light = start->light;
  if (options.size == 0) options.size = studio::natural_size(inputs.observations, kDefaultFitSize);
  return options;
}

studio::DepthMap read_registered_depth(const kit::Device& device, const DepthOptions& options,
                                       const studio::Intrinsics& camera) {
  const studio::DepthMap depth = options.read(options.path);
  if (depth.measured_share() == 0) kit::refuse("{}: the depth image has no measurement in it", options.path);
  return studio::DepthRegistration(device).run(depth, options.sensor(depth.size, camera.size), camera);
}

studio::Fit fit_to_scene(const kit::Device& device, const FitArguments& arguments, const render::Scene& scene,
                         const FitInputs& inputs, const studio::FitOptions& options, const studio::LightFile* start) {
  studio::Mesh mesh = studio::make_mesh(scene, render::rest_pose(scene), options.size);
  if (start != nullptr) studio::apply_materials(start->materials, mesh);
  studio::Fit fit = studio::fit(device, mesh, inputs.observations, options);
  fit.file.ground = studio::ground_beside(mesh, fit.file.cameras[0]);
  if (!arguments.depth.path.empty()) {
    const studio::DepthMap depth = read_registered_depth(device, arguments.depth, fit.file.cameras[0].intrinsics);
    fit.file.metres_per_unit = studio::metres_per_unit(fit.matches[0], mesh, inputs.observations[0].photo, depth);
    if (!fit.file.metres_per_unit)
      fmt::print(stderr, "warning: {}: there is no depth on the object\n", arguments.depth.path);
  }
  return fit;
}

studio::Fit fit_to_depth(const kit::Device& device, const FitArguments& arguments, const FitInputs& inputs,
                         const studio::FitOptions& options) {
  const studio::Observation& observation = inputs.observations[0];
  const studio::Intrinsics& lens = observation.camera.intrinsics;
  studio::Fit fit = studio::fit_to_depth(device, observation.photo,
                                         read_registered_depth(device, arguments.depth, lens), lens, options);
  if (!fit.file.ground) fmt::print(stderr, "warning: the depth shows no ground, so up is the top of the picture\n");
  return fit;
}

void note_assumed_lenses(const FitInputs& inputs, studio::LightFile& file) {
  for (size_t index = 0; index < inputs.observations.size(); ++index) {
    if (inputs.lens_sources[index] != "assumed") continue;
    const studio::Observation& observation = inputs.observations[index];
    file.ambiguities.push_back(
        {"focal-length", "focal",
         fmt::format("nothing gives the focal length of {}, so the field of view was held fixed at {:.0f} degrees. "
                     "Give --intrinsics or --fov",
                     observation.photo.name, glm::degrees(observation.camera.intrinsics.vertical_fov()))});
  }
}

bool camera_shows(const studio::Pinhole& camera, const glm::vec3& point) {
  const glm::vec3 seen = glm::inverse(camera.world_from_camera) * glm::vec4(point, 1);
  const glm::vec2 uv = camera.intrinsics.pixel_of(seen) / glm::vec2(camera.intrinsics.size);
  return seen.z < 0 && std::min(uv.x, uv.y) >= 0 && std::max(uv.x, uv.y) <= 1;
}

// Gives `file` what the start had and this fit did not solve. The light, the cameras and a scene's materials come
// through the fit itself.
void keep_from_start(const studio::LightFile& start, const FitArguments& arguments, const FitInputs& inputs,
                     const studio::Unknowns& solved, studio::LightFile& file) {
  const bool has_mesh = !arguments.scene.empty();
  const bool is_same_scene = has_mesh && std::ranges::equal(start.materials, file.materials, {},
                                                            &studio::NamedMaterial::name, &studio::NamedMaterial::name);
  // An assumption stands for as long as the values that rest on it do.
  const std::vector<studio::Ambiguity> own = file.ambiguities;
  for (const studio::Ambiguity& note : start.ambiguities) {
    const bool stands = note.kind == "focal-length"
                            ? !solved.focal && inputs.has_lens_from("start")
                            : !solved.light || (note.kind == "light-albedo-scale" && is_same_scene);
    if (stands && std::ranges::count(own, note.kind, &studio::Ambiguity::kind) == 0) file.ambiguities.push_back(note);
  }
  if (!has_mesh) {  // depth gives the ground and the scale anew
    file.materials = start.materials;
    return;
  }
  if (!is_same_scene && !start.cameras.empty() && !arguments.cameras.empty()) {
    if (start.metres_per_unit && !file.metres_per_unit) {
      fmt::print(stderr,
                 "warning: {} is of another scene, so its metres_per_unit is not kept\n  give --depth to measure it\n",
                 arguments.start);
    }
    return;
  }
  if (!file.metres_per_unit) file.metres_per_unit = start.metres_per_unit;
  if (!start.ground) return;
  const bool has_moved = solved.pose || !arguments.cameras.empty();
  const bool has_lost_it = has_moved && !start.cameras.empty() && camera_shows(start.cameras[0], start.ground->point) &&
                           !camera_shows(file.cameras[0], start.ground->point);
  if (has_lost_it) {
    file.ground->point.y = start.ground->point.y;
  } else {
    file.ground = start.ground;
  }
}

void warn_of_poor_matches(const FitInputs& inputs, const studio::Fit& fit, bool has_mesh) {
  for (size_t index = 0; has_mesh && index < fit.matches.size(); ++index) {
    const studio::Observation& observation = inputs.observations[index];
    const studio::Match& match = fit.matches[index];
    const std::string& name = observation.photo.name;
    if (observation.photo.mask.empty() && observation.is_guess) {
      fmt::print(stderr,
                 "warning: {}: with no --mask and no --camera, the scene's default view is taken for the photo's\n",
                 name);
    } else if (!observation.photo.mask.empty() && match.overlap < kPoorOverlap) {
      fmt::print(stderr, "warning: {}: the mesh and the mask overlap by only {:.0f}%, so the pose is doubtful\n", name,
                 100 * match.overlap);
    }
    if (match.error > kPoorError) {
      fmt::print(stderr, "warning: {}: the render is {:.0f}% off the photo; see the sheet\n", name, 100 * match.error);
    }
  }
}

void fit_command(const FitArguments& arguments) {
  if (arguments.scene.empty() && (arguments.depth.path.empty() || arguments.photos.size() > 1)) {
    kit::refuse(
        "there is no surface to fit to\n  give the SCENE of something in the photos, or one photo and its --depth");
  }
  const std::vector<std::string> outputs = list_outputs(arguments);
  std::unique_ptr<render::Scene> scene;
  if (!arguments.scene.empty()) {
    const kit::ReadLog read;
    scene = std::make_unique<render::Scene>(load_scene_and_warn(arguments.scene));
    for (const std::string& path : outputs) refuse_to_replace(path, read.paths);
  }
  const auto start =
      arguments.start.empty() ? nullptr : std::make_unique<studio::LightFile>(studio::read_light_file(arguments.start));
  const FitInputs inputs = read_fit_inputs(arguments, scene.get(), start.get());
  studio::FitOptions options = choose_options(arguments, inputs, start.get());

  PassOptions on_vulkan = arguments.pass;
  on_vulkan.backends = "vulkan";
  const kit::Host host(device_options(on_vulkan));
  require_device(host, "fitting");
  announce_device(host, arguments.pass);
  const tensorpass::Stopwatch watch;
  FitReport report{.device = device_name(host), .outputs = outputs};
  {
    Progress progress(options.steps, "steps", !arguments.pass.quiet);
    options.on_step = [&] { progress.advance(); };
    report.fit = scene ? fit_to_scene(*host.device(), arguments, *scene, inputs, options, start.get())
                       : fit_to_depth(*host.device(), arguments, inputs, options);
  }
  report.seconds = watch.milliseconds() / 1000;
  report.lens_sources = inputs.lens_sources;
  if (options.unknowns.focal) {
    std::ranges::fill(report.lens_sources, "fit");
  } else {
    note_assumed_lenses(inputs, report.fit.file);
  }
  if (start) keep_from_start(*start, arguments, inputs, options.unknowns, report.fit.file);
  report.photos = arguments.photos;
  warn_of_poor_matches(inputs, report.fit, scene != nullptr);
  for (const std::string& path : outputs) write_output(path, report.fit);
  fmt::print("{}", format_fit(report, arguments.pass.json));
}

glm::mat4 camera_from_numbers(const std::vector<float>& n) {
  const glm::vec3 eye(n[0], n[1], n[2]), target(n[3], n[4], n[5]);
  const glm::vec3 up = n.size() == 9 ? glm::vec3(n[6], n[7], n[8]) : glm::vec3(0, 1, 0);
  if (!std::isnormal(glm::length(glm::cross(target - eye, up)))) {
    kit::refuse("--camera: the eye is at the target, or looks straight along the up direction");
  }
  return glm::inverse(glm::lookAt(eye, target, up));
}

}  // namespace

void add_fit_command(CommandLine& program) {
  auto [command, arguments] = program.add("fit", "Recover the camera and the light from photos", fit_command);
  command.option("SCENE", arguments.scene, "The mesh of something in the photos; without it, --depth is the surface")
      .value_name("");
  command.option("--photo", arguments.photos, "A photo; repeat it for more views under the same light")
      .required()
      .value_name("FILE");
  command.option("--mask", arguments.masks, "White where each photo shows the mesh (default: its alpha)")
      .value_name("FILE");
  command
      .option("-o,--output", arguments.outputs,
              "The light as .json, .hdr, .exr or .gltf, or the sheet as .png; repeat it (default: light.json)")
      .value_name("FILE");
  const auto solve = [&chosen = arguments](const std::string& text) { chosen.unknowns = parse_unknowns(text); };
  command
      .parsed_option("--solve", solve,
                     "Among pose, focal, light, albedo, roughness and metalness\n"
                     "(default: pose and light, and focal if nothing gives it)")
      .value_name("LIST");
  const auto add_camera = [&cameras = arguments.cameras](const std::vector<float>& n) {
    cameras.push_back(camera_from_numbers(n));
  };
  add_numbers(command, "--camera", {6, 9}, add_camera,
              "Where each photo's camera starts, as x,y,z each (default: search)")
      .value_name("EYE,TARGET[,UP]");
  command.option("--start", arguments.start, "A light file, whose light, cameras and materials to start from")
      .value_name("FILE");
  add_lens_options(command, arguments.lens);
  add_depth_options(command, arguments.depth, "The first photo's depth, as an image or .npy");
  command.option("--steps", arguments.steps, "Of all stages together (default: 600)").range(1, 100000);
  command.option("--size", arguments.size, "Of the finest square that is compared (default: the object's, up to 256)")
      .range(16, 1024)
      .value_name("PIXELS");
  add_device(command, arguments.pass);
  command.flag("--json", arguments.pass.json, "Print the result as JSON");
  command.flag("-q,--quiet", arguments.pass.quiet, "Print only results, warnings and errors");
}

}  // namespace app
