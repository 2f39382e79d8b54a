// The shader that is being simplified: how its variants are written, and how they run on the sample frames.
#pragma once

#include "studio/simplify/moves.h"
#include "studio/simplify/pictures.h"
#include "studio/simplify/simplify.h"

namespace studio::simplify {

struct Run {
  double milliseconds = 0;                 // on the GPU
  uint64_t faults = 0;                     // NaNs and infinities
  std::vector<render::FrameImage> images;  // to compare; they last until the next run
};

class Subject {
 public:
  Subject() = default;
  Subject(const Subject&) = delete;
  Subject& operator=(const Subject&) = delete;
  virtual ~Subject() = default;

  // Writes the files of a variant in the folder, and gives the name of the one that opens it.
  virtual std::string write(const Candidate& candidate, const std::string& folder, const std::string& name) const = 0;
  // Compiles what write() wrote, in place of what was loaded before. Throws if one does not compile.
  virtual void load(std::span<const std::string> paths) = 0;
  virtual Run run(size_t variant, size_t frame) = 0;

  render::ShaderKind kind{};
  std::string text, prelude;
  std::vector<std::string> entries;
  std::vector<std::string> stages;  // that can run at a lower rate
  std::vector<std::string> image_names;
  VkExtent2D extent{};
  size_t frame_count = 0;
  std::vector<PixelMask>
      shown;  // for each frame, the pixels that the shader works on; none for a pass, where all count
  Setting setting;
  std::vector<std::string> other_files;  // that what is written refers to
  bool has_harsh_frame = false;          // after those; it is there to bring out NaNs
};

// A kernel's path is its own, or that of its pass file.
std::unique_ptr<Subject> make_pass_subject(const kit::Device& device, const Options& options);
// Leaves out the frames that show nothing of the shader's, and refuses if that is all of them.
std::unique_ptr<Subject> make_screen_subject(const kit::Device& device, const Options& options, render::ShaderKind kind,
                                             const std::string& scratch_folder);

// A comment that lists the changes, and then the code.
std::string with_heading(const Candidate& candidate, const std::string& code);

}  // namespace studio::simplify
