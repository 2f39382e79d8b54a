// The C API's passes and frames.
#include "pass/pass.h"

#include <algorithm>
#include <deque>

#include "api/bindings.h"
#include "api/boundary.h"
#include "api/callbacks.h"
#include "base/environment.h"
#include "diagnosis/check.h"

using namespace tensorpass;

struct tp_pass {
  tp_pass(const tp_context& context, const tp_model& model, PassRequest request)
      : pass(context.platform, model.model, std::move(request)) {}

  Pass pass;

  // The lists in the last tp_pass_info, and the text that they point to.
  struct Lists {
    std::weak_ptr<Build> build;
    std::deque<std::string> texts;
    std::vector<tp_refusal> refusals;
    std::vector<tp_stage_info> stages;
  };
  mutable std::mutex mutex;
  mutable Lists lists;
};

namespace {

constexpr uint32_t kKnownFlags = 2 * TP_PASS_NO_SANITIZE - 1;
constexpr uint32_t kMaxFramesInFlight = 64;

// The environment can switch on what the host has not.
PassOptions options_of(const tp_pass_desc& desc) {
  if ((desc.flags & ~kKnownFlags) != 0)
    fail(ErrorCode::InvalidArgument, "`desc.flags` has the unknown bits {:#x}", desc.flags & ~kKnownFlags);
  if (desc.frames_in_flight > kMaxFramesInFlight) {
    fail(ErrorCode::InvalidArgument, "`desc.frames_in_flight` is {}, and the limit is {}", desc.frames_in_flight,
         kMaxFramesInFlight);
  }
  const auto has = [&](uint32_t flag, const char* variable) {
    return (desc.flags & flag) != 0 || environment_flag(variable);
  };
  PassOptions options{.tune = has(TP_PASS_TUNE, "TENSORPASS_TUNE"),
                      .time_launches = (desc.flags & TP_PASS_TIME_LAUNCHES) != 0,
                      .debug = has(TP_PASS_DEBUG, "TENSORPASS_DEBUG"),
                      .watch = !has(TP_PASS_NO_WATCH, "TENSORPASS_NO_WATCH"),
                      .sanitize = !has(TP_PASS_NO_SANITIZE, "TENSORPASS_NO_SANITIZE"),
                      .wgmma = !has(TP_PASS_NO_WGMMA, "TENSORPASS_NO_WGMMA"),
                      .cooperative_matrix = !has(TP_PASS_NO_COOPERATIVE_MATRIX, "TENSORPASS_NO_COOPERATIVE_MATRIX"),
                      .tiling = static_cast<int>(std::min<uint32_t>(
                          environment_number("TENSORPASS_TILING").value_or(desc.tiling), INT32_MAX))};
  if (const auto capability = environment_number("TENSORPASS_COMPUTE_CAPABILITY")) {
    if (*capability < 75 || *capability > 999) {
      fail(ErrorCode::InvalidArgument, "TENSORPASS_COMPUTE_CAPABILITY is {}\n  give 75 or more, such as 86 for sm_86",
           *capability);
    }
    options.compute_capability = static_cast<int>(*capability);
  }
  options.callbacks = read_callbacks(desc);
  if (desc.frames_in_flight != 0) options.frames_in_flight = desc.frames_in_flight;
  if (desc.memory_budget_bytes != 0) options.memory_budget_bytes = desc.memory_budget_bytes;
  if (const auto megabytes = environment_number("TENSORPASS_MEMORY_BUDGET_MB")) {
    options.memory_budget_bytes = std::min(options.memory_budget_bytes, uint64_t{*megabytes} * 1'000'000);
  }
  return options;
}

PassRequest request_of(const tp_pass_desc& desc) {
  return {std::string(text_or_empty(desc.backends)), options_of(desc), wants_fp32(desc.precision)};
}

tp_job public_job(const Job& job) {
  if (job.split_value == 0) return {};
  return {.split = VK_TRUE,
          .ready = {job.timelines->ready(), job.split_value},
          .done = {job.timelines->done(), job.split_value}};
}

tp_pass::Lists lists_of(const std::shared_ptr<Build>& build) {
  tp_pass::Lists lists{build};
  for (const Refusal& refusal : build->selection.refusals) {
    lists.refusals.push_back({name_of(refusal.kind), lists.texts.emplace_back(refusal.reason).c_str()});
  }
  for (const PassStage& stage : build->model->description().stages) {
    lists.stages.push_back(
        {lists.texts.emplace_back(stage.name).c_str(), name_of(build->selection.stages[lists.stages.size()])});
  }
  return lists;
}

VkCommandBuffer required_commands(VkCommandBuffer commands) {
  if (commands == VK_NULL_HANDLE) fail(ErrorCode::InvalidArgument, "`commands` is null");
  return commands;
}

uint64_t split_of(const tp_job* job) { return read_sized(job, "job").ready.value; }

}  // namespace

tp_error* tp_pass_compile(tp_context* context, const tp_model* model, const tp_pass_desc* desc, tp_pass** pass) {
  return guarded([&] {
    tp_pass*& made = result(pass, "pass");
    const tp_pass_desc& given = read_sized(desc, "desc");
    PassRequest request = request_of(given);
    request.options.texels = read_port_formats(*required(model, "model").model, given);
    made = new tp_pass(required(context, "context"), *model, std::move(request));
  });
}

void tp_pass_destroy(tp_pass* pass) { delete pass; }

tp_error* tp_pass_reserve(tp_pass* pass, const tp_sizes* largest) {
  return guarded([&] {
    required(pass, "pass").pass.preparer().reserve([&](const PassModel& model) { return read_sizes(model, largest); });
  });
}

tp_error* tp_pass_reload(tp_pass* pass, tp_model** reloaded) {
  return guarded([&] {
    tp_model*& made = result(reloaded, "reloaded");
    auto handle = std::make_unique<tp_model>();
    handle->model = required(pass, "pass").pass.preparer().reload();
    if (handle->model) made = handle.release();
  });
}

tp_error* tp_pass_get_info(const tp_pass* pass, tp_pass_info* info) {
  return guarded([&] {
    const Preparer::Latest latest = required(pass, "pass").pass.preparer().latest();
    const Selection& selection = latest.build->selection;
    const std::scoped_lock lock(pass->mutex);
    tp_pass::Lists& lists = pass->lists;
    if (lists.build.lock() != latest.build) lists = lists_of(latest.build);
    const auto splits = static_cast<uint32_t>(selection.backend ? selection.backend->split_count() : 0);
    write_sized(info,
                {.backend = name_of(selection.kind),
                 .refusals = lists.refusals.data(),
                 .refusal_count = static_cast<uint32_t>(lists.refusals.size()),
                 .stages = lists.stages.data(),
                 .stage_count = static_cast<uint32_t>(lists.stages.size()),
                 .split_count = splits * latest.band_count,
                 .band_count = latest.band_count,
                 .arena_bytes = latest.arena_bytes,
                 .history_bytes = latest.history_bytes,
                 .weight_bytes = selection.weight_bytes},
                "info");
  });
}

tp_error* tp_pass_begin(tp_pass* pass, VkCommandBuffer commands, const tp_frame* frame, tp_job* job) {
  return guarded([&] {
    write_sized(job, {}, "job");
    const FrameBindings bindings = read_frame(required(pass, "pass").pass.start_frame(), frame, Residence::Device);
    write_sized(job, public_job(pass->pass.begin(required_commands(commands), bindings)), "job");
  });
}

tp_error* tp_pass_launch(tp_pass* pass, const tp_job* job) {
  return guarded([&] { required(pass, "pass").pass.launch(split_of(job)); });
}

tp_error* tp_pass_resume(tp_pass* pass, VkCommandBuffer commands, tp_job* job) {
  return guarded([&] {
    const uint64_t split = split_of(job);
    write_sized(job, {}, "job");  // so that a host's loop ends after an error
    Pass& own = required(pass, "pass").pass;
    write_sized(job, public_job(own.resume(required_commands(commands), split)), "job");
  });
}

tp_error* tp_pass_cancel(tp_pass* pass) {
  return guarded([&] { required(pass, "pass").pass.cancel(); });
}

tp_error* tp_pass_run_on_host(tp_pass* pass, const tp_frame* frame) {
  return guarded([&] {
    Pass& own = required(pass, "pass").pass;
    own.run_on_host(read_frame(own.start_host_frame(), frame, Residence::Host));
  });
}

tp_error* tp_pass_collect(tp_pass* pass) {
  return guarded([&] { required(pass, "pass").pass.collect(); });
}

tp_error* tp_pass_poll_watch(tp_pass* pass, tp_watch_report* report) {
  return guarded([&] {
    write_sized(report, {}, "report");
    const std::optional<Sighting> seen = required(pass, "pass").pass.poll_watch();
    if (!seen) return;
    const bool is_image = seen->port->kind == PortKind::Image;
    write_sized(report,
                {.port = seen->port->name.c_str(),
                 .direction = seen->is_output ? TP_OUTPUT : TP_INPUT,
                 .kind = static_cast<tp_port_kind>(seen->port->kind),
                 .frame = seen->frame,
                 .x = is_image ? seen->place & 0xffffU : seen->place,
                 .y = is_image ? seen->place >> 16 : 0,
                 .frame_count = seen->frame_count,
                 .count = seen->count},
                "report");
  });
}

uint32_t tp_pass_get_launch_count(const tp_pass* pass) {
  return pass != nullptr ? static_cast<uint32_t>(pass->pass.launch_count()) : 0;
}

tp_error* tp_pass_get_launch(const tp_pass* pass, uint32_t index, tp_launch_info* launch) {
  return guarded([&] {
    const LaunchReport report = required(pass, "pass").pass.launch_report(index);
    write_sized(launch,
                {.label = report.launch.label.c_str(),
                 .summary = report.launch.summary.c_str(),
                 .tiling = report.launch.tiling.c_str(),
                 .flops = static_cast<uint64_t>(report.flops),
                 .bytes = static_cast<uint64_t>(report.bytes),
                 .milliseconds = report.milliseconds},
                "launch");
  });
}

tp_error* tp_model_check(tp_context* context, const tp_model* model, const tp_check_desc* desc, char** json) {
  return guarded([&] {
    char*& text = result(json, "json");
    const tp_check_desc& given = read_sized(desc, "desc");
    if (given.frame_count == 0) fail(ErrorCode::InvalidArgument, "`desc.frame_count` is 0");
    if (!(given.tolerance >= 0)) fail(ErrorCode::InvalidArgument, "`desc.tolerance` is {}", given.tolerance);
    CheckRequest request{
        .pass = request_of(given.pass != nullptr ? read_sized(given.pass, "desc.pass") : tp_pass_desc()),
        .fix = given.fix != VK_FALSE,
        .frame_count = given.frame_count,
        .read_frame = [&](Build& build, size_t frame) {
          return read_frame(build, &read_sized(given.frames, "desc.frames", frame), Residence::HostWithoutOutputs);
        }};
    if (given.tolerance > 0) request.tolerance = given.tolerance;
    text = copy_string(check_pass(*required(context, "context").platform, required(model, "model").model, request));
  });
}
