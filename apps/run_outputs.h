// The files that `run` writes.
#pragma once

#include "apps/input_files.h"
#include "apps/run_inputs.h"
#include "apps/run_options.h"

namespace app {

// Whether an -o path takes a file for each frame: it is a folder, ends in a slash, or has no extension.
bool is_output_folder(const std::string& path);

kit::FrameRate frame_rate(double frames_per_second);
// Refuses an output that is one of the inputs, under whatever name.
void refuse_to_replace(const std::string& output, std::span<const std::string> inputs);

// One -o argument.
class Output {
 public:
  // Refuses a path that cannot hold what the port and the inputs give, or that is among the `files`. They must outlive
  // this.
  Output(std::string path, const tp::Port& port, const Inputs& inputs, const InputFiles& files,
         const RunOptions& options);

  void write(const kit::HostValue& value, const FileTraits& traits);
  void finish();

  const std::string& path() const { return path_; }
  const tp::Port& port() const { return port_; }
  // Of the last frame written.
  const std::vector<int64_t>& shape() const { return shape_; }

 private:
  std::string file_in_folder(const FileTraits& traits) const;
  kit::Image to_file_image(const kit::HostValue& value, const FileTraits& traits, bool as_floats) const;

  std::string path_;
  tp::Port port_;
  const InputFiles* input_files_;
  int bits_;
  bool is_folder_;
  std::unique_ptr<kit::VideoWriter> video_;
  uint64_t frames_ = 0;
  std::vector<int64_t> shape_;
};

}  // namespace app
