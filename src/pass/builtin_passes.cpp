// Finds an embedded model by its name.
#include "pass/builtin_passes.h"

#include <algorithm>
#include <array>

#include "base/error.h"
#include "base/spelling.h"
#include "embedded/ao_denoiser_onnx.h"
#include "embedded/temporal_upscaler_onnx.h"

namespace tensorpass {

std::string_view builtin_model(const std::string& path) {
  constexpr std::array<std::string_view, 2> kPaths{"builtin:ao-denoiser", "builtin:temporal-upscaler"};
  constexpr std::array kModels{embedded::ao_denoiser_onnx, embedded::temporal_upscaler_onnx};
  const auto found = std::ranges::find(kPaths, path);
  if (found == kPaths.end()) fail(ErrorCode::InvalidInput, "{}: no such built-in pass{}", path, suggest(path, kPaths));
  return kModels[static_cast<size_t>(found - kPaths.begin())];
}

}  // namespace tensorpass
