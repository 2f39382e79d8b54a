// The files that a pass is read from: reads them, and tells later whether any has changed.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "model/onnx/model.h"

namespace tensorpass {

// The folder of a file, and a path that starts from a folder.
std::string folder_of(const std::string& path);
std::string path_within(const std::string& folder, const std::string& path);

// Each call notes the file's state first, even if it then fails. A file that is missing is noted too.
class PassFiles {
 public:
  bool exists(const std::string& path);
  std::string read_text(const std::string& path);
  std::shared_ptr<const Model> read_model(const std::string& path);

  bool have_changed() const;
  // Takes on the files of `other` that this has not noted, as they are now.
  void also_watch(const PassFiles& other);

 private:
  // Text is compared itself: two saves can fall within one tick of the file system's clock.
  struct State {
    bool by_contents = false;
    std::optional<std::string> signature;  // none if the file is missing or unreadable
  };
  static State state_of(const std::string& path, bool by_contents);

  std::map<std::string, State> states_;
};

}  // namespace tensorpass
