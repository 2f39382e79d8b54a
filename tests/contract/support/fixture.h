// What the tests of the host contract share: a validated device, and ways to make images and check errors.
#pragma once

#include <gtest/gtest.h>

#include <optional>
#include <string>
#include <vector>

#include "contract/support/networks.h"
#include "kit/recorder.h"
#include "kit/resources.h"
#include "kit/runner.h"

// Made once, with validation, with only the features that the library asks for, and with a cache that starts empty.
const kit::Host& shared_host();
inline const kit::Device& device() { return *shared_host().device(); }

tp::Model load(const std::string& onnx);

// Saves a file in one step, as an editor would.
void save(const std::string& path, const std::string& bytes);

// Seeded values between 0 and 1.
kit::HostValue random_image(VkExtent2D extent);
// RGBA32F, with this value everywhere.
kit::GpuImage filled_image(VkExtent2D extent, float value);
// Infinite if the sizes differ or a value is NaN.
float largest_difference(const std::vector<float>& a, const std::vector<float>& b);
// From ONNX Runtime, with the bindings in the interpreter: it shares no kernel with the GPU back ends.
std::vector<float> reference(const tp::Model& model, const kit::HostValue& input);

// Records one frame, submits it and waits.
void run_frame(tp::Pass& pass, const tp::Frame& frame);
void run_frame(tp::Pass& pass, tp::Binding input, tp::Binding output);

testing::AssertionResult fails_with(const tp::Status& status, tp_error_code code, std::string_view words);

// Sets an environment variable while it lives.
class ScopedVariable {
 public:
  ScopedVariable(const char* name, const std::string& value);
  ScopedVariable(const ScopedVariable&) = delete;
  ScopedVariable& operator=(const ScopedVariable&) = delete;
  ~ScopedVariable();

 private:
  const char* name_;
  std::optional<std::string> old_;
};

// Its parameter is a back end's name; it skips if that does not work here.
class OnBackend : public testing::TestWithParam<const char*> {
 protected:
  void SetUp() override;

  static tp::PassDesc desc(tp::PassDesc given = {});
  static tp::Pass compile(const tp::Model& model, VkExtent2D reserved, const tp::PassDesc& given = {});
  static bool splits();
};

std::string backend_test_name(const testing::TestParamInfo<const char*>& info);
