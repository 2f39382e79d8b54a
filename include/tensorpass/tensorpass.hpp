// C++20 over tensorpass.h, which states the contracts: owning handles, and results in place of out-parameters.
#pragma once

#include <tensorpass/tensorpass.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

namespace tp {

using RequirementsDesc = tp_requirements_desc;
using ContextDesc = tp_context_desc;
using ModelDesc = tp_model_desc;
using PackageDesc = tp_package_desc;
using PassDesc = tp_pass_desc;
using PassInfo = tp_pass_info;
using ModelInfo = tp_model_info;
using Callback = tp_callback;
using Port = tp_port;
using Shape = tp_shape;
using Binding = tp_binding;
using Job = tp_job;
using RawTensor = tp_raw_tensor;
using InspectDesc = tp_inspect_desc;
using LaunchInfo = tp_launch_info;
using TensorInfo = tp_tensor_info;
using CheckDesc = tp_check_desc;
using WatchReport = tp_watch_report;

struct Sizes {
  VkExtent2D extent{};
  std::span<const Binding> inputs{};
};

struct Frame {
  std::span<const Binding> inputs{}, outputs{};
  bool reset = false;
  std::array<float, 2> jitter{};
};

class Error : public std::exception {
 public:
  explicit Error(tp_error* error) : error_(error, tp_error_destroy) {}
  tp_error_code code() const { return tp_error_get_code(error_.get()); }
  const char* what() const noexcept override { return tp_error_get_message(error_.get()); }

 private:
  std::shared_ptr<tp_error> error_;
};

// Success or an Error.
class [[nodiscard]] Status {
 public:
  explicit Status(tp_error* error) {
    if (error != nullptr) error_.emplace(error);
  }
  explicit operator bool() const { return !error_; }
  // Null on success.
  const Error* error() const { return error_ ? &*error_ : nullptr; }
  // Throws the error, if there is one. In a build without exceptions, prints it and aborts.
  void check() const {
    if (!error_) return;
#if defined(__cpp_exceptions) || defined(_CPPUNWIND)
    throw Error(*error_);
#else
    std::fprintf(stderr, "tensorpass: %s\n", error_->what());
    std::abort();
#endif
  }

 private:
  std::optional<Error> error_;
};

// A value or an Error. Taking the value calls check().
template <typename T>
class [[nodiscard]] Result : public Status {
 public:
  Result(tp_error* error, T value) : Status(error), value_(std::move(value)) {}
  T& operator*() & {
    check();
    return value_;
  }
  T operator*() && { return std::move(**this); }
  T* operator->() { return &**this; }

 private:
  T value_;
};

namespace detail {

template <typename T, void (*Destroy)(T*)>
class Handle {
 public:
  Handle() = default;
  explicit Handle(T* handle) : handle_(handle) {}
  T* get() const { return handle_.get(); }

 private:
  struct Deleter {
    void operator()(T* handle) const { Destroy(handle); }
  };
  std::unique_ptr<T, Deleter> handle_;
};

// Calls a C function whose last parameter receives a Raw, from which a T is made.
template <typename T, typename Raw = T, typename Function, typename... Arguments>
Result<T> call(Function function, Arguments... arguments) {
  Raw raw{};
  tp_error* error = function(arguments..., &raw);
  return {error, T(raw)};
}

inline uint32_t count(std::span<const Binding> bindings) { return static_cast<uint32_t>(bindings.size()); }

inline tp_sizes to_c(const Sizes& sizes) {
  return {.extent = sizes.extent, .inputs = sizes.inputs.data(), .input_count = count(sizes.inputs)};
}

inline tp_frame to_c(const Frame& frame) {
  return {.inputs = frame.inputs.data(),
          .input_count = count(frame.inputs),
          .outputs = frame.outputs.data(),
          .output_count = count(frame.outputs),
          .reset = frame.reset,
          .jitter = {frame.jitter[0], frame.jitter[1]}};
}

template <typename Function, typename... Arguments>
Result<std::string> call_for_text(Function function, Arguments... arguments) {
  char* text = nullptr;
  tp_error* error = function(arguments..., &text);
  const Handle<char, tp_string_destroy> owner(text);
  return {error, text != nullptr ? text : ""};
}

}  // namespace detail

class Requirements : public detail::Handle<tp_requirements, tp_requirements_destroy> {
 public:
  using Handle::Handle;
  static Result<Requirements> merge(const RequirementsDesc& desc, VkDeviceCreateInfo& device_info) {
    return detail::call<Requirements, tp_requirements*>(tp_requirements_merge, &desc, &device_info);
  }
};

class Model : public detail::Handle<tp_model, tp_model_destroy> {
 public:
  using Handle::Handle;
  static Result<Model> load(const ModelDesc& desc) { return detail::call<Model, tp_model*>(tp_model_load, &desc); }

  ModelInfo info() const { return *detail::call<ModelInfo>(tp_model_get_info, get()); }
  Result<std::vector<Port>> ports(tp_direction direction) const {
    std::vector<Port> all(tp_model_get_port_count(get(), direction));
    for (uint32_t index = 0; index < all.size(); ++index) {
      if (tp_error* error = tp_model_get_port(get(), direction, index, &all[index])) return {error, {}};
    }
    return {nullptr, std::move(all)};
  }
  Result<Shape> output_shape(const Sizes& sizes, uint32_t index = 0) const {
    const tp_sizes raw = detail::to_c(sizes);
    return detail::call<Shape>(tp_model_get_output_shape, get(), &raw, index);
  }
  // For an output that is an image.
  Result<VkExtent2D> output_extent(const Sizes& sizes, uint32_t index = 0) const {
    const tp_sizes raw = detail::to_c(sizes);
    Shape shape{};
    tp_error* error = tp_model_get_output_shape(get(), &raw, index, &shape);
    return {error, {static_cast<uint32_t>(shape.extents[1]), static_cast<uint32_t>(shape.extents[0])}};
  }
  Result<std::vector<TensorInfo>> tensors() const {
    uint32_t count = 0;
    tp_error* error = tp_model_get_tensor_count(get(), &count);
    std::vector<TensorInfo> all(count);
    for (uint32_t index = 0; index < count && error == nullptr; ++index)
      error = tp_model_get_tensor(get(), index, &all[index]);
    return {error, std::move(all)};
  }
  Result<Model> expose(std::span<const char* const> names) const {
    return detail::call<Model, tp_model*>(tp_model_expose, get(), names.data(), static_cast<uint32_t>(names.size()));
  }
  Result<std::string> inspect(const InspectDesc& desc = {}) const {
    return detail::call_for_text(tp_model_inspect, get(), &desc);
  }
  Result<std::string> format_pass_file(const char* destination) const {
    return detail::call_for_text(tp_model_format_pass_file, get(), destination);
  }
};

class Pass : public detail::Handle<tp_pass, tp_pass_destroy> {
 public:
  using Handle::Handle;

  Status reserve(const Sizes& largest) {
    const tp_sizes raw = detail::to_c(largest);
    return Status(tp_pass_reserve(get(), &raw));
  }
  // No model if no file has changed.
  Result<std::optional<Model>> reload() {
    tp_model* model = nullptr;
    tp_error* error = tp_pass_reload(get(), &model);
    return {error, model != nullptr ? std::optional<Model>(model) : std::nullopt};
  }
  PassInfo info() const { return *detail::call<PassInfo>(tp_pass_get_info, get()); }

  Result<Job> begin(VkCommandBuffer commands, const Frame& frame) {
    const tp_frame raw = detail::to_c(frame);
    return detail::call<Job>(tp_pass_begin, get(), commands, &raw);
  }
  Status launch(const Job& job) { return Status(tp_pass_launch(get(), &job)); }
  Result<Job> resume(VkCommandBuffer commands, Job job) {
    tp_error* error = tp_pass_resume(get(), commands, &job);
    return {error, job};
  }
  Status cancel() { return Status(tp_pass_cancel(get())); }

  Status run_on_host(const Frame& frame) {
    const tp_frame raw = detail::to_c(frame);
    return Status(tp_pass_run_on_host(get(), &raw));
  }

  Status collect() { return Status(tp_pass_collect(get())); }
  std::optional<WatchReport> poll_watch() {
    const WatchReport report = *detail::call<WatchReport>(tp_pass_poll_watch, get());
    return report.port != nullptr ? std::optional(report) : std::nullopt;
  }
  std::vector<LaunchInfo> launches() const {
    std::vector<LaunchInfo> all;
    for (uint32_t index = 0; index < tp_pass_get_launch_count(get()); ++index) {
      all.push_back(*detail::call<LaunchInfo>(tp_pass_get_launch, get(), index));
    }
    return all;
  }
};

class Context : public detail::Handle<tp_context, tp_context_destroy> {
 public:
  using Handle::Handle;
  static Result<Context> create(const ContextDesc& desc) {
    return detail::call<Context, tp_context*>(tp_context_create, &desc);
  }

  Status probe(const char* backend) const { return Status(tp_context_probe(get(), backend)); }
  Result<std::string> describe() const { return detail::call_for_text(tp_context_describe, get()); }
  Status write_package(const Model& model, const PackageDesc& desc) const {
    return Status(tp_context_write_package(get(), model.get(), &desc));
  }
  Result<std::string> check(const Model& model, const CheckDesc& desc) const {
    return detail::call_for_text(tp_model_check, get(), model.get(), &desc);
  }
  Result<Pass> compile(const Model& model, const PassDesc& desc = {}) const {
    return detail::call<Pass, tp_pass*>(tp_pass_compile, get(), model.get(), &desc);
  }
};

}  // namespace tp
