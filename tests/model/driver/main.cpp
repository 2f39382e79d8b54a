// Serves harness.py over stdin and stdout. In a process of its own, a crash fails one test and not the whole run.
// A message is a series of arrays, each led by its length in bytes; a reply opens with 0, or with an error's code + 1.
#include <fmt/ranges.h>

#include <cstdio>
#include <cstring>
#include <optional>

#include "base/error.h"
#include "model/driver/subject.h"
#include "model/onnx/import.h"

namespace driver {
namespace {

using namespace tensorpass;

// Empty once the input has ended.
std::string read_text() {
  uint64_t size = 0;
  if (std::fread(&size, sizeof size, 1, stdin) != 1) return {};
  std::string text(size, '\0');
  text.resize(std::fread(text.data(), 1, size, stdin));
  return text;
}

template <typename T>
std::vector<T> read_array() {
  const std::string bytes = read_text();
  std::vector<T> values(bytes.size() / sizeof(T));
  if (!values.empty()) std::memcpy(values.data(), bytes.data(), bytes.size());
  return values;
}

int64_t read_number() { return read_array<int64_t>().at(0); }

template <typename Array>
void write_array(const Array& values) {
  const uint64_t size = values.size() * sizeof(values[0]);
  std::fwrite(&size, sizeof size, 1, stdout);
  if (size != 0) std::fwrite(values.data(), 1, size, stdout);
}

void write_number(int64_t number) { write_array(std::array{number}); }

Request read_request() {
  Request request{read_text(), read_text(), read_text()};
  request.shapes.resize(static_cast<size_t>(read_number()));
  for (auto& shape : request.shapes) shape = read_array<int64_t>();
  request.fp32 = read_number() != 0;
  request.flags = static_cast<uint32_t>(read_number());
  request.tiling = static_cast<uint32_t>(read_number());
  return request;
}

std::vector<Tensor> read_tensors() {
  std::vector<Tensor> tensors(static_cast<size_t>(read_number()));
  for (Tensor& tensor : tensors) {
    tensor = {static_cast<Type>(read_number()), read_array<int64_t>(), read_array<float>(), read_array<int64_t>()};
  }
  return tensors;
}

void reply(const std::string& text, const std::vector<Tensor>& tensors = {}, int64_t status = 0) {
  write_number(status);
  write_array(text);
  write_number(std::ssize(tensors));
  for (const Tensor& tensor : tensors) {
    write_array(tensor.shape);
    write_array(tensor.floats);
    write_array(tensor.ints);
  }
  std::fflush(stdout);
}

class Server {
 public:
  void serve(const std::string& command) {
    if (command == "operators") {
      reply(fmt::format("{}", fmt::join(supported_operators(), " ")));
    } else if (command == "probe") {
      const std::string backend = read_text();
      reply(backends().probe(backend));
    } else if (command == "load") {
      const Request request = read_request();
      subject_.reset();
      const bool interpreted = request.target == "interpreter" || request.target == "rewritten";
      subject_ = interpreted ? load_on_interpreter(request) : backends().load(request);
      reply("");
    } else if (command == "run") {
      const std::vector<Tensor> inputs = read_tensors();
      reply("", subject().run(inputs));
    } else {
      reply(subject().describe());
    }
  }

 private:
  const Backends& backends() { return backends_ ? *backends_ : backends_.emplace(); }

  Subject& subject() {
    if (!subject_) fail(ErrorCode::InvalidArgument, "no model is loaded");
    return *subject_;
  }

  std::optional<Backends> backends_;
  std::unique_ptr<Subject> subject_;
};

}  // namespace
}  // namespace driver

int main() {
  driver::Server server;
  for (std::string command; !(command = driver::read_text()).empty();) {
    try {
      server.serve(command);
    } catch (const tensorpass::Error& error) {
      driver::reply(error.what(), {}, static_cast<int64_t>(error.code()) + 1);
    }
  }
}
