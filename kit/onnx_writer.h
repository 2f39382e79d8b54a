// Spells small networks as ONNX files, for programs that make their own.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>

namespace kit {

// Of operator set 13. All tensors are floats, and nodes have their default attributes.
class OnnxWriter {
 public:
  // [1, channels, height, width], with a free height and width.
  void add_input(const std::string& name, uint32_t channels);
  void add_output(const std::string& name, uint32_t channels);
  void add_weights(const std::string& name, std::initializer_list<size_t> shape, std::span<const float> values);
  void add_node(const std::string& type, std::initializer_list<const char*> inputs, const std::string& output);

  // `bindings` are in the language of a pass file.
  std::string encode(const std::string& name, const std::string& bindings) const;

 private:
  std::string graph_;
};

}  // namespace kit
