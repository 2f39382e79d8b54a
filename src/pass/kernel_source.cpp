// Follows #include from each file's own folder. It does not preprocess, so a fault is left to the compiler as an
// #error, which counts only in a branch that is taken.
#include "pass/kernel_source.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/cache.h"
#include "base/error.h"
#include "base/limits.h"
#include "base/path.h"
#include "base/text.h"

namespace tensorpass {
namespace {

std::string_view without_blanks(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(" \t"), text.size()));
}

// What follows "#word" on a line; nothing if the line is not that directive.
std::optional<std::string_view> directive(std::string_view line, std::string_view word) {
  line = without_blanks(line);
  if (!line.starts_with('#') || !without_blanks(line.substr(1)).starts_with(word)) return std::nullopt;
  return without_blanks(without_blanks(line.substr(1)).substr(word.size()));
}

// A branch that is not taken hides its #line directives, but not the lines that its includes have added.
bool ends_branch(std::string_view line) {
  return (directive(line, "el") || directive(line, "endif")) && !line.ends_with('\\');
}

// Whether a block comment is open at the line's end.
bool leaves_comment_open(std::string_view line, bool open) {
  for (size_t at = 0; at + 1 < line.size(); ++at) {
    const std::string_view pair = line.substr(at, 2);
    if (!open && pair == "//") break;
    if (pair != (open ? "*/" : "/*")) continue;
    open = !open;
    ++at;
  }
  return open;
}

class Expander {
 public:
  Expander(PassFiles& files, Routine& routine) : files_(files), routine_(routine) {}

  void add_file(const std::string& path) {
    const std::string text = to_utf8(files_.read_text(path));
    if (text.find('\0') != std::string::npos) fail(ErrorCode::InvalidInput, "{}: it is not a text file", path);
    const std::string mark = "tp_file_" + digest({text, std::to_string(routine_.files.size())}).substr(0, 12);
    routine_.files.push_back({mark, path});
    open_.push_back(identity_of(path));
    bool is_guarded = false;
    int number = 0;
    bool in_comment = false;
    mark_line(1, mark);
    for (const std::string_view line : split_lines(text)) {
      ++number;
      if (!in_comment && directive(line, "pragma").value_or("").starts_with("once")) {
        is_guarded = is_guarded || include_once(text);
        mark_line(number + 1, mark);
      } else if (in_comment || !replace_directive(line, path)) {
        append(line);
        if (!in_comment) open_branches_ += directive(line, "if") ? 1 : directive(line, "endif") ? -1 : 0;
        in_comment = leaves_comment_open(line, in_comment);
        if (!in_comment && ends_branch(line)) mark_line(number + 1, mark);
      } else {
        mark_line(number + 1, mark);
      }
    }
    if (is_guarded) append("#endif");
    open_.pop_back();
  }

 private:
  static std::string identity_of(const std::string& path) { return utf8_path(native_path(path).lexically_normal()); }

  void append(std::string_view line) {
    (routine_.source += line) += '\n';
    if (routine_.source.size() > limits::kTextBytes || routine_.files.size() > limits::kKernelFiles) {
      fail(ErrorCode::InvalidInput, "{}: with its includes it is past the limit of {} files or {} MiB", routine_.name,
           limits::kKernelFiles, limits::kTextBytes >> 20);
    }
  }
  void mark_line(int number, const std::string& mark) { append(fmt::format("#line {} \"{}\"", number, mark)); }

  // Only the compiler knows whether a branch is taken, so a file first met in one gets a guard. True if it did.
  bool include_once(const std::string& text) {
    if (open_branches_ == 0) once_.insert(open_.back());
    if (open_branches_ == 0 && !guarded_.contains(open_.back())) return false;
    const auto& macro = guarded_.try_emplace(open_.back(), "tp_once_" + digest({text, routine_.files.back().mark}));
    append(fmt::format("#ifndef {0}\n#define {0}", macro.first->second));
    return true;
  }

  bool replace_directive(std::string_view line, const std::string& path) {
    if (directive(line, "version") || directive(line, "extension").value_or("").starts_with("GL_GOOGLE_include"))
      return true;
    const std::string_view quoted = directive(line, "include").value_or("");
    const size_t end = quoted.find_first_of("\">", 1);
    if (end == std::string_view::npos) return false;
    std::string name(quoted.substr(1, end - 1));
    std::ranges::replace(name, '\\', '/');
    include(name, path_within(folder_of(path), name));
    return true;
  }

  void include(const std::string& name, const std::string& path) {
    if (once_.contains(identity_of(path)) || std::ranges::count(open_, identity_of(path)) > 0) return;
    if (std::ssize(open_) > limits::kTextDepth) return append("#error includes nest too deeply");
    if (files_.exists(path)) return add_file(path);
    // What these declare is built in.
    for (const char* header : {"cuda_fp16.h", "cuda_runtime.h", "device_launch_parameters.h", "math.h"}) {
      if (name == header) return;
    }
    append("#error there is no such file in the folder of the one that includes it");
  }

  PassFiles& files_;
  Routine& routine_;
  std::vector<std::string> open_;
  std::set<std::string> once_;
  std::map<std::string, std::string> guarded_;  // each file's macro
  int open_branches_ = 0;
};

}  // namespace

void read_kernel_source(PassFiles& files, Routine& routine) { Expander(files, routine).add_file(routine.name); }

}  // namespace tensorpass
