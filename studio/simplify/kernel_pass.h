// The pass file of a GLSL kernel, and copies of it that name another kernel.
#pragma once

#include "studio/simplify/simplify.h"
#include "studio/simplify/text.h"

namespace studio::simplify {

class KernelPass {
 public:
  // Of a bare kernel, the pass file beside it that names it, or else one that is inferred from its code. The
  // options' parameters become its defaults.
  explicit KernelPass(const Options& options);

  // The pass as it is.
  tp::Model load() const;
  const std::string& kernel_path() const { return kernel_path_; }
  // The models and the other code that it names.
  std::vector<std::string> other_files() const;
  // What tensorpass declares for the kernel.
  const std::string& prelude() const { return prelude_; }
  // The names of its outputs if it is called for each of their pixels, and otherwise none.
  const std::vector<std::string>& pixel_outputs() const { return pixel_outputs_; }

  // The text of a pass file in `folder` that names `kernel`. With a `tile`, it runs a group of 8x8 threads for each
  // square of that side.
  std::string format(const std::string& folder, const std::string& kernel, uint32_t tile) const;

 private:
  struct Path {
    Range range;
    std::string file;
  };

  tp::Model load(const std::string& text) const;
  void set_default(const std::string& name, const std::vector<float>& values);
  void read(const std::string& wanted);

  std::string path_, text_;
  std::string kernel_path_, prelude_;
  std::vector<std::string> pixel_outputs_;
  std::vector<Range> kernel_ranges_;  // of the values that name it
  std::vector<Path> other_paths_;
  Range block_range_;
  std::string separator_ = "\n";  // between the keys of the kernel's table
  std::array<std::string, 2> output_size_{"width", "height"};
};

}  // namespace studio::simplify
