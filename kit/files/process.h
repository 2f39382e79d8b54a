// A child process, started without a shell.
#pragma once

#include <cstdio>
#include <memory>

#include "kit/files/file.h"

struct reproc_t;

namespace kit {

// Its input and output are pipes, and what it prints as errors is kept. It is killed if it outlives this object.
class Process {
 public:
  // The first argument is the program, found on PATH. Throws std::system_error if it cannot be started.
  // After `deadline_ms`, unless that is 0, its output counts as ended and wait() gives a negative status.
  explicit Process(const std::vector<std::string>& arguments, int deadline_ms = 0);

  // Fills `bytes` unless the output ends first, and gives the count read.
  size_t read(std::span<std::byte> bytes);
  std::string read_to_end();

  // False if the process has stopped reading.
  bool write(std::span<const std::byte> bytes);

  // Ends its input, waits for it and gives its exit status.
  int wait();

  // The start of what it printed as errors. Call wait() first.
  std::string errors();

 private:
  struct Release {
    void operator()(std::FILE* file) const;
    void operator()(reproc_t* process) const;
  };

  std::unique_ptr<std::FILE, Release> errors_;  // a file, since a pipe that nobody drains would block the process
  std::unique_ptr<reproc_t, Release> process_;
};

}  // namespace kit
