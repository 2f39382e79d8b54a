// The reference renderer. docs/renderer.md states what each of its images holds.
#pragma once

#include "render/frame.h"
#include "render/variants/manifest.h"

namespace render {

// A user's network or kernel.
struct UserPassDesc {
  std::string path;            // may also be a manifest of variants
  std::optional<Point> point;  // by default, from what the pass reads and writes
  bool curve = true;           // before tone mapping, compress the highlights round a network that is made for 0 to 1
  std::string backends;        // empty means auto
  tp::PassDesc options{};      // its `backends` is ignored
  std::function<tp::Model()> load;  // optional, in place of reading `path`
  bool names_inputs = false;        // keeps what each image input is given, as the image "input PORT"
};

// A material function, or a replacement for the renderer's SSAO.
struct ShaderDesc {
  ShaderKind kind = ShaderKind::Material;
  std::string path;                    // of GLSL, or of a manifest of variants
  std::string material;                // the name or the index of those that a function applies to; empty means all
  std::optional<VariantSet> variants;  // in place of reading `path`
  VkDeviceAddress fault_count = 0;     // optional: of a word that counts the NaNs and infinities that were held back

  // Of its time.
  std::string name() const;
};

struct PassBuffer {
  kit::Buffer buffer;
  tp::Shape shape{};
};

struct UserPassInfo {
  std::string path;
  std::string name;  // of its time: the path, with a number if an earlier pass has the same
  Point point{};
  bool curved = false;
  std::string result;  // the name of its first image output
  // They last until the passes are replaced or reloaded.
  const tp::Model* model = nullptr;
  tp::Pass* pass = nullptr;
  std::map<std::string, std::vector<float>> parameters;
  std::map<std::string, PassBuffer> buffers;  // the outputs that are not images
};

// A program's own passes. Called each time that the graph is built, ahead of the users' passes at that point.
struct Extension {
  Point point;
  std::function<void(Frame&)> add_passes;
};

struct RendererDesc {
  VkExtent2D extent{};
  Settings settings;
  std::shared_ptr<const GpuEnvironment> environment;  // by default, the scene's own sky and sun
  std::vector<UserPassDesc> passes;                   // those at one point run in this order
  std::vector<Extension> extensions;
  std::vector<ShaderDesc> shaders;  // material functions run in this order
  std::function<void()> on_sample;  // called as each sample is recorded, for a progress bar
};

struct PassTime {
  std::string name;
  double milliseconds = 0;
};

struct RecordedFrame {
  std::vector<PassMark> marks;
  std::vector<PassTime> earlier_samples;
  uint32_t samples = 0;  // in the picture so far
  glm::vec2 jitter{0};
  uint32_t drawn_instances = 0;  // that culling left for the camera
  uint64_t drawn_triangles = 0;  // of those, at their levels of detail

  // The GPU's time in each pass, in order. Takes Recorder::timestamps of the frame.
  std::vector<PassTime> times(std::span<const double> timestamps) const;
};

// The calls that change a renderer may wait for the device, so its frames must have been submitted. If one throws, the
// renderer stays as it was.
class Renderer {
 public:
  // Needs Vulkan 1.3. Loads and compiles the users' passes.
  Renderer(std::shared_ptr<const GpuScene> scene, RendererDesc desc);
  Renderer(const Renderer&) = delete;
  Renderer& operator=(const Renderer&) = delete;
  // Only once its frames have finished.
  ~Renderer();

  // Cheap unless an effect is switched.
  void set_settings(const Settings& settings);
  void resize(VkExtent2D extent);
  // Null is the scene's own sky and sun.
  void set_environment(std::shared_ptr<const GpuEnvironment> environment);
  void set_passes(const std::vector<UserPassDesc>& passes);
  void set_shaders(const std::vector<ShaderDesc>& shaders);
  // Of the pass with that index, or else of every pass that has it. Refuses a name that none has.
  void set_parameter(const std::string& name, const std::vector<float>& values, std::optional<size_t> pass = {});
  // Compiles the pass with that index again if its files have changed, and says whether they had. Throws if it is
  // broken or no longer fits the frame; it then runs as it did.
  bool reload_pass(size_t index);
  // The next frame is a cut: it has no motion, and takes nothing from earlier frames.
  void reset();

  // Records one frame between full barriers, with motion measured from the shot before. Submits where a user's pass
  // splits the frame. Of several samples, all but the last are submitted and waited for.
  RecordedFrame record(kit::Recorder& recorder, const Shot& shot);
  // Call when the latest frame has finished. Throws if a user's pass faulted.
  void check_frame();
  // Gives Settings::variant_budget the times of the latest frame. render() does so itself.
  void note_times(std::span<const PassTime> times);
  // Records a frame, runs it and checks it.
  std::vector<PassTime> render(const Shot& shot);

  const Settings& settings() const;
  VkExtent2D extent() const;
  // They hold the latest frame, and last until a call that changes the renderer.
  FrameImages images() const;
  std::vector<UserPassInfo> passes() const;
  // The names of the variants that the latest frame used, from near to far, by the name of their time.
  std::map<std::string, std::vector<std::string>> variants() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace render
