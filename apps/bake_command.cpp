// tensorpass bake: makes a scene cheaper to draw, within an error budget.
#include "apps/run_outputs.h"
#include "apps/setup.h"
#include "kit/files/read_log.h"
#include "studio/bake/gltf/record.h"
#include "studio/bake/gltf/source.h"
#include "studio/bake/gltf/writer.h"

namespace app {
namespace {

struct BakeArguments {
  std::string path, output;
  PassOptions pass;
};

void bake_command(const BakeArguments& arguments) {
  const kit::ReadLog inputs;
  studio::BakeSource source = studio::open_source(arguments.path);
  refuse_to_replace(arguments.output, inputs.paths);
  const kit::Host host(device_options(arguments.pass));
  if (host.device() == nullptr) throw std::runtime_error("baking needs a Vulkan device: " + host.device_error());
  const studio::Json original = source.document.root;
  const size_t original_bytes = source.document.binary.size();
  studio::GltfWriter writer(source.scene, source.document, source.origins);
  studio::record_bake(original, original_bytes, source.document);
  kit::write_file(arguments.output, source.document.encode());
}

}  // namespace

void add_bake_command(CommandLine& program) {
  auto [command, options] = program.add("bake", "Make a scene cheaper to draw, within an error budget", bake_command);
  command.option("SCENE", options.path, "A .gltf, .glb, .obj or .ply file, or builtin:courtyard[:SEED]").required();
  command.option("-o,--output", options.output, "The baked scene").required().value_name("OUT.glb");
}

}  // namespace app
