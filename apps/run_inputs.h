// The files that `run` reads, as a sequence of frames.
#pragma once

#include <deque>
#include <memory>
#include <optional>

#include "apps/options.h"
#include "kit/files/video.h"
#include "kit/runner.h"

namespace app {

// What the files of a frame were like, which the outputs follow.
struct FileTraits {
  std::string name;  // of the first file that came from a folder, or else of the first; empty for a video's frame
  bool has_alpha = false, has_color = false, has_16_bits = false;
};

struct InputFrame {
  std::vector<kit::HostValue> values;
  FileTraits traits;
  std::vector<std::string> files;  // those that came from folders
};

// An image called "color@+1" is the next frame of the sequence given as "color". This gives "color".
std::string sequence_name(std::string_view port_name);

// A folder's images, or else its arrays, in the order of their numbers. Nothing if the path is no folder.
// A layer that is named after the folder is named after each file.
std::vector<std::string> frame_files(const std::string& path);

// The shape of a .npy file, or of the first in a folder of them; nothing for any other path.
std::optional<std::vector<int64_t>> tensor_shape(const std::string& given);

// Whether the arrays in a folder may differ in shape, for which the caller has to load the pass again.
enum class ArrayShapes : uint8_t { Same, Any };

class Inputs {
 public:
  // Each of `paths` is named by a port or a sequence_name. Fails if a port that needs one has none. Warns of
  // sequences whose frames seem not to belong together.
  Inputs(std::span<const NamedPath> paths, std::vector<tp::Port> ports, ArrayShapes shapes = ArrayShapes::Same);
  Inputs(const Inputs&) = delete;
  Inputs& operator=(const Inputs&) = delete;
  ~Inputs();

  // Whether a folder or a video was given. A single file beside one serves every frame.
  bool is_sequence() const;
  // An estimate; 0 if unknown.
  uint64_t frame_count() const;
  // For a video made from these frames: the first input video's rate, sound and colour tags, if there is one.
  kit::VideoOptions video_options() const;

  // Nothing after the last.
  std::optional<InputFrame> read();

 private:
  class Source;
  std::vector<tp::Port> ports_;
  std::vector<std::unique_ptr<Source>> sources_;
  int64_t next_frame_ = 0;
};

}  // namespace app
