// Child processes, through reproc.
#include "kit/files/process.h"

#include <reproc/reproc.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <system_error>

namespace kit {
namespace {

constexpr size_t kMaxTransfer = size_t{1} << 30;  // reproc counts in int

}  // namespace

void Process::Release::operator()(std::FILE* file) const { std::fclose(file); }
void Process::Release::operator()(reproc_t* process) const { reproc_destroy(process); }

Process::Process(const std::vector<std::string>& arguments, int deadline_ms) : errors_(std::tmpfile()) {
  if (!errors_) throw std::runtime_error("cannot make a temporary file: " + std::generic_category().message(errno));
  process_.reset(reproc_new());
  if (!process_) throw std::bad_alloc();
#ifdef SIGPIPE
  std::signal(SIGPIPE, SIG_IGN);  // or a child that fails would take us with it
#endif
  std::vector<const char*> pointers(arguments.size() + 1);
  std::ranges::transform(arguments, pointers.begin(), [](const std::string& argument) { return argument.c_str(); });
  reproc_options options{};
  options.redirect.err.file = errors_.get();
  options.deadline = deadline_ms;
  options.stop.first = {REPROC_STOP_KILL, REPROC_INFINITE};
  const int status = reproc_start(process_.get(), pointers.data(), options);
  if (status < 0) throw std::system_error(-status, std::system_category(), "cannot start " + arguments.front());
}

size_t Process::read(std::span<std::byte> bytes) {
  size_t done = 0;
  while (done < bytes.size()) {
    reproc_event_source source{process_.get(), REPROC_EVENT_OUT, 0};
    if (reproc_poll(&source, 1, REPROC_INFINITE) > 0 && (source.events & REPROC_EVENT_DEADLINE) != 0) break;
    const int count = reproc_read(process_.get(), REPROC_STREAM_OUT, reinterpret_cast<uint8_t*>(&bytes[done]),
                                  std::min(bytes.size() - done, kMaxTransfer));
    if (count == -EINTR) continue;
    if (count < 0) break;
    done += count;
  }
  return done;
}

std::string Process::read_to_end() {
  std::string text;
  std::array<std::byte, 4096> buffer{};
  while (const size_t count = read(buffer)) text += as_text(std::span(buffer).first(count));
  return text;
}

bool Process::write(std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const int count = reproc_write(process_.get(), reinterpret_cast<const uint8_t*>(bytes.data()),
                                   std::min(bytes.size(), kMaxTransfer));
    if (count == -EINTR) continue;
    if (count < 0) return false;
    bytes = bytes.subspan(count);
  }
  return true;
}

int Process::wait() {
  reproc_close(process_.get(), REPROC_STREAM_IN);
  return reproc_wait(process_.get(), REPROC_DEADLINE);
}

std::string Process::errors() {
  std::string text(1024, '\0');
  if (std::fseek(errors_.get(), 0, SEEK_SET) != 0) return {};
  text.resize(std::fread(text.data(), 1, text.size(), errors_.get()));
  return text;
}

}  // namespace kit
