// Weights that lie in files beside a model.
#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace tensorpass::onnx {

class ExternalData {
 public:
  explicit ExternalData(std::string folder) : folder_(std::move(folder)) {}

  // `keys` are a tensor's: location, and perhaps offset and length. Fails with InvalidInput if the file is missing,
  // too short, or outside the folder.
  std::string read(const std::map<std::string, std::string>& keys);

 private:
  std::string folder_;
  std::map<std::string, uint64_t> bytes_read_;  // from each file
};

}  // namespace tensorpass::onnx
