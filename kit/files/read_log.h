// Finds out which files a piece of work reads, such as all that a scene refers to.
#pragma once

#include <string>
#include <vector>

namespace kit {

// While it lives, it notes each file that this thread reads through file.h. An inner one hides an outer one.
class ReadLog {
 public:
  ReadLog();
  ReadLog(const ReadLog&) = delete;
  ReadLog& operator=(const ReadLog&) = delete;
  ~ReadLog();

  std::vector<std::string> paths;  // as they were given, each once

 private:
  ReadLog* outer_;
};

}  // namespace kit
