// The files that a pass is read from: reads them, and tells later whether any has changed.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "backends/package/package.h"
#include "model/onnx/model.h"

namespace tensorpass {

// The folder of a file, and a path that starts from a folder.
std::string folder_of(const std::string& path);
std::string path_within(const std::string& folder, const std::string& path);

// One or the other.
struct PackedFile {
  std::string text;
  std::shared_ptr<const Model> model;
};

// Whether the file, or else these contents of it, is meant to be a package.
bool is_package(const std::string& path, const std::optional<std::string_view>& contents);

// Each call notes the file's state first, even if it then fails. A file that is missing is noted too.
class PassFiles {
 public:
  bool exists(const std::string& path);
  std::string read_text(const std::string& path);
  std::shared_ptr<const Model> read_model(const std::string& path);
  // A package is to hold the file that is read from `found` as if it lay at `asked_for`.
  void note_stand_in(const std::string& asked_for, const std::string& found) { stand_ins_[found] = asked_for; }

  // From now on files come from the package, as if it were a folder. Gives the path of its main file.
  std::string open_package(const std::string& path, const std::optional<std::string_view>& contents);
  const std::shared_ptr<const Package>& package() const { return package_; }
  // Each file that has been read, for a package whose main file is `main`. That may have come from memory instead.
  PackageEntries pack(const std::string& main, const PackedFile& main_file) const;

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

  std::string entry_of(const std::string& path) const;

  std::map<std::string, State> states_;
  std::map<std::string, PackedFile> read_;
  std::map<std::string, std::string> stand_ins_;
  std::shared_ptr<const Package> package_;
};

}  // namespace tensorpass
