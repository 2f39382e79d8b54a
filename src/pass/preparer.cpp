// Makes a version and its memory in full before anything else sees either.
#include "pass/preparer.h"

#include <algorithm>

namespace tensorpass {
namespace {

// The reserved sizes, for the graph that a reload has made. An input that is new is taken to be as large as the frame.
std::vector<int64_t> carry_symbols(const Graph& from, Symbols values, const Graph& to) {
  const auto value_of = [&](std::string_view name) {
    const auto found = std::ranges::find(from.symbols, name);
    return found != from.symbols.end() ? std::optional(values[static_cast<size_t>(found - from.symbols.begin())])
                                       : std::nullopt;
  };
  std::array<int64_t, 2> frame{value_of("height").value_or(1), value_of("width").value_or(1)};
  if (const auto image = std::ranges::find(from.inputs, PortKind::Image, &Port::kind);
      !value_of("height") && image != from.inputs.end()) {
    frame = {from[image->value].shape[2].evaluate(values), from[image->value].shape[3].evaluate(values)};
  }
  std::vector<int64_t> symbols = guess_symbols(to, frame[1], frame[0]);
  for (size_t index = 0; index < symbols.size(); ++index) {
    symbols[index] = value_of(to.symbols[index]).value_or(symbols[index]);
  }
  return symbols;
}

}  // namespace

Preparer::Preparer(std::shared_ptr<const Platform> platform, std::shared_ptr<const PassModel> model,
                   PassRequest request)
    : platform_(std::move(platform)),
      request_(std::move(request)),
      latest_{std::make_shared<Build>(*platform_, std::move(model), request_)},
      watched_(latest_.build->model->description().files) {}

Preparer::Latest Preparer::latest() const {
  const std::scoped_lock lock(latest_mutex_);
  return latest_;
}

void Preparer::publish(Latest latest) {
  const std::scoped_lock lock(latest_mutex_);
  std::swap(latest_, latest);  // the old one is freed once the lock is
}

void Preparer::reserve(const std::function<std::vector<PortBinding>(const PassModel&)>& read_sizes) {
  const std::scoped_lock lock(slow_mutex_);
  const std::shared_ptr<Build> build = latest().build;
  FrameSizes sizes(build->graph(), build->model->inputs().size());
  if (sizes.solve(read_sizes(*build->model))) offer(build, sizes.symbols());
}

Bands Preparer::cut_into_bands(const Build& build, Symbols symbols) const {
  try {
    if (build.model->has_history()) fail(ErrorCode::Unsupported, "it has history");
    return {build.graph(), symbols, [&](Symbols band) { return build.selection.backend->can_hold(band); }};
  } catch (const Error& error) {
    if (error.code() != ErrorCode::Unsupported) throw;
    const uint64_t limit =
        std::min(request_.options.memory_budget_bytes, platform_->device().physical().max_allocation_bytes);
    fail(ErrorCode::Unsupported,
         "{}: where {}, the tensors do not fit in {} bytes, or pass a kernel's 32-bit indices or its grid\n"
         "  nor can it run in bands: {}\n  use a smaller input or a larger memory budget",
         build.model->description().path, build.frame.sizes.describe(symbols), limit, error.what());
  }
}

void Preparer::offer(const std::shared_ptr<Build>& build, const std::vector<int64_t>& symbols) {
  const Backend* backend = build->selection.backend.get();
  if (backend == nullptr) fail(ErrorCode::InvalidArgument, "the context has no device\n  use tp_pass_run_on_host");
  Reservation reservation{.build = build, .symbols = symbols};
  std::vector<int64_t> band_symbols = symbols;
  Latest latest{build};
  if (!backend->can_hold(symbols)) {
    reservation.bands = cut_into_bands(*build, symbols);
    latest.band_count = static_cast<uint32_t>(reservation.bands->cover(band_symbols).count);
    band_symbols = reservation.bands->largest();
    platform_->log(LogLevel::Info, fmt::format("{} runs in {} bands, to fit in memory",
                                               build->model->description().path, latest.band_count));
  }
  reservation.workspace = backend->reserve(band_symbols);
  reservation.history.emplace(platform_->device(), *build, symbols);
  latest.arena_bytes = reservation.workspace->arena_bytes();
  latest.history_bytes = reservation.history->bytes();
  std::vector<int64_t> reserved = symbols;
  reservations_.offer(std::move(reservation));
  reserved_symbols_ = std::move(reserved);
  publish(std::move(latest));
}

std::shared_ptr<const PassModel> Preparer::reload() {
  const std::scoped_lock lock(slow_mutex_);
  if (!watched_.have_changed()) return nullptr;
  const std::shared_ptr<Build> old = latest().build;
  // A read that fails early never reaches some files, and an edit to one of those is worth another try too.
  watched_ = {};
  watched_.also_watch(old->model->description().files);
  const auto model = std::make_shared<const PassModel>(read_pass_again(old->model->description(), watched_));
  const auto build = std::make_shared<Build>(*platform_, model, request_);
  if (reserved_symbols_) {
    offer(build, carry_symbols(old->graph(), *reserved_symbols_, build->graph()));
  } else {
    publish({build});
  }
  watched_ = model->description().files;
  return model;
}

}  // namespace tensorpass
