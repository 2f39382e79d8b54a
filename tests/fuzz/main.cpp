// libFuzzer's entry points. The argument --target=NAME chooses the parser.
#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <span>

#include "targets.h"

namespace {

struct FuzzTarget {
  std::string_view name;
  void (*run)(std::string_view bytes);
  std::string (*mutate)(std::string_view bytes, unsigned seed) = nullptr;  // beside libFuzzer's own mutations
};

constexpr auto kTargets = std::to_array<FuzzTarget>({
    {"onnx", fuzz::onnx, fuzz::mutate_message},
    {"pass", fuzz::pass_file, fuzz::mutate_text},
    {"package", fuzz::package},
    {"cache", fuzz::cache},
    {"npy", fuzz::npy, fuzz::mutate_text},
    {"hdr", fuzz::hdr, fuzz::mutate_text},
    {"dds", fuzz::dds},
    {"exif", fuzz::exif},
    {"json", fuzz::json, fuzz::mutate_text},
    {"glsl", fuzz::glsl, fuzz::mutate_text},
    {"scene", fuzz::scene, fuzz::mutate_text},
    {"bake", fuzz::bake, fuzz::mutate_text},
});

const FuzzTarget* chosen = nullptr;

}  // namespace

extern "C" int LLVMFuzzerInitialize(int* count, char*** arguments) {
  for (const std::string_view argument : std::span(*arguments, *count)) {
    for (const FuzzTarget& target : kTargets) {
      if (argument == "--target=" + std::string(target.name)) chosen = &target;
    }
  }
  if (chosen) return 0;
  std::fputs("error: choose a parser with --target=NAME; ./dev fuzz --help lists them\n", stderr);
  std::_Exit(2);
}

extern "C" int LLVMFuzzerTestOneInput(const unsigned char* data, size_t size) {
  chosen->run({reinterpret_cast<const char*>(data), size});
  return 0;
}

extern "C" size_t LLVMFuzzerCustomMutator(unsigned char* data, size_t size, size_t capacity, unsigned seed) {
  if (chosen->mutate && seed % 4 != 0) {
    const std::string mutated = chosen->mutate({reinterpret_cast<const char*>(data), size}, seed / 4);
    if (mutated.size() <= capacity) return std::ranges::copy(mutated, data).out - data;
  }
  return LLVMFuzzerMutate(data, size, capacity);
}
