// The fuzzer's targets. Each feeds bytes to one parser, and lets through nothing but that parser's own refusals.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace fuzz {

void onnx(std::string_view bytes);
void pass_file(std::string_view bytes);
void package(std::string_view bytes);
void cache(std::string_view bytes);
void npy(std::string_view bytes);
void hdr(std::string_view bytes);
void dds(std::string_view bytes);
void exif(std::string_view bytes);
void json(std::string_view bytes);
void glsl(std::string_view bytes);
void scene(std::string_view bytes);
void bake(std::string_view bytes);

// Changes one field of a protocol buffer, at any depth, and keeps the lengths round it right.
std::string mutate_message(std::string_view message, unsigned seed);
// Changes one number, word or line of a text.
std::string mutate_text(std::string_view text, unsigned seed);

}  // namespace fuzz

extern "C" size_t LLVMFuzzerMutate(unsigned char* data, size_t size, size_t capacity);
