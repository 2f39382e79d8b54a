// The targets in the core library.
#include "backends/package/package.h"
#include "base/cache.h"
#include "base/error.h"
#include "base/file.h"
#include "codegen/program.h"
#include "contract/support/networks.h"
#include "files/scratch.h"
#include "model/onnx/import.h"
#include "model/rewrites/rewrites.h"
#include "pass/pass_file.h"
#include "targets.h"

namespace fuzz {
namespace {

template <typename Action>
void allowing_refusal(Action action) {
  try {
    action();
  } catch (const tensorpass::Error& error) {
    if (error.code() == tensorpass::ErrorCode::Internal) throw;
  }
}

// Plain shaders, cooperative matrices or Hopper, by the input's length.
void generate_kernels(const tensorpass::Graph& graph, size_t length) {
  const tensorpass::Target matrices{
      .shared_bytes = 47 << 10, .max_threads = 1024, .push_constant_bytes = 256, .matrix_shapes = {{16, 16, 16}}};
  std::array targets{tensorpass::Target(), matrices, matrices};
  targets[2].language = tensorpass::Language::Cuda;
  targets[2].compute_capability = 90;
  targets[2].wgmma = true;
  generate_program(graph, targets.at(length % targets.size()));
}

struct PassFolder : Scratch {
  PassFolder() {
    tensorpass::write_file_atomically(*this / "add.onnx", networks::add_two_images());
    tensorpass::write_file_atomically(*this / "box.onnx", networks::box());
    tensorpass::write_file_atomically(*this / "large.onnx", networks::upscaler());
    tensorpass::write_file_atomically(*this / "custom.onnx", networks::unknown_operator());
    tensorpass::write_file_atomically(*this / "k.h", "#pragma once\n#include \"k.cu\"\n");
  }
};

}  // namespace

void onnx(std::string_view bytes) {
  allowing_refusal([&] {
    generate_kernels(simplify(import_network(*tensorpass::parse_model(std::string(bytes), "fuzz.onnx"))), bytes.size());
  });
}

// From the first "//" on, the bytes are the kernels k.comp and k.cu.
void pass_file(std::string_view bytes) {
  static const PassFolder folder;
  const size_t code = std::min(bytes.find("//"), bytes.size());
  for (const char* name : {"k.comp", "k.cu"}) tensorpass::write_file_atomically(folder / name, bytes.substr(code));
  allowing_refusal([&] {
    const auto pass = tensorpass::read_pass(folder / "fuzz.toml", {.contents = bytes.substr(0, code)});
    simplify(lower_pass(pass));
    write_pass_file(pass, pass.path);
  });
}

// As they are, and with the checksum that lets them past the first check.
void package(std::string_view bytes) {
  using tensorpass::Package;
  for (const std::string& file : {std::string(bytes), std::string(bytes) + tensorpass::digest({bytes})}) {
    allowing_refusal([&] {
      const Package package(file, "fuzz.tpk");
      tensorpass::PackageEntries entries;
      for (const auto& [name, contents] : package.entries()) entries.emplace(name, contents);
      if (Package(tensorpass::encode_package(entries), "again.tpk").entries() != package.entries()) {
        throw std::logic_error("a package changed when saved");
      }
      package.require("pass");
    });
  }
}

// The bytes are stored and must come back. Then they are written over the entry's file, and over its start.
void cache(std::string_view bytes) {
  static const Scratch folder;
  static const tensorpass::Cache cache(tensorpass::folder_storage(folder / "cache", {}), [](auto&&...) {});
  const std::string name = tensorpass::digest({"fuzz"}) + ".spv";
  cache.store(name, bytes);
  if (cache.load(name) != bytes) throw std::logic_error("an entry did not come back");
  const std::string whole = tensorpass::read_file(cache.place() + name);
  const std::string_view rest = bytes.substr(bytes.size() / 2);
  for (const std::string& damaged : {std::string(bytes), std::string(whole).replace(0, rest.size(), rest)}) {
    tensorpass::write_file_atomically(cache.place() + name, damaged);
    const std::optional<std::string> taken = cache.load(name);
    if (!taken) continue;
    cache.store(name, *taken);  // the fuzzer can come upon a right checksum
    if (tensorpass::read_file(cache.place() + name) != damaged) throw std::logic_error("a damaged entry was taken");
  }
}

}  // namespace fuzz
