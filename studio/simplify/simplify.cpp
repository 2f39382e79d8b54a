// Probes a shader, searches among its moves, and checks the best on frames that the search has not seen.
#include "studio/simplify/simplify.h"

#include <algorithm>
#include <random>

#include "base/error.h"
#include "base/parallel.h"
#include "base/path.h"
#include "base/stopwatch.h"
#include "kit/files/read_log.h"
#include "render/variants/chooser.h"
#include "render/variants/glsl.h"
#include "studio/simplify/pictures.h"
#include "studio/simplify/result_folder.h"
#include "studio/simplify/search.h"
#include "studio/simplify/subject.h"

namespace studio::simplify {
namespace {

constexpr double kTrialWarmUp = 100, kFinalWarmUp = 1000;  // milliseconds
constexpr int kTrialRounds = 2, kFinalRounds = 7;

// For the variants that are being tried. It is deleted with this object.
class TrialFolder {
 public:
  TrialFolder()
      : path_(std::filesystem::temp_directory_path() / fmt::format("tensorpass-simplify-{}", std::random_device()())) {
    if (!std::filesystem::create_directory(path_)) throw std::runtime_error(path() + ": it is already there");
  }
  TrialFolder(const TrialFolder&) = delete;
  TrialFolder& operator=(const TrialFolder&) = delete;
  ~TrialFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  std::string path() const { return tensorpass::utf8_path(path_); }

 private:
  std::filesystem::path path_;
};

std::unique_ptr<Subject> open_subject(const kit::Device& device, const Options& options, const std::string& scratch) {
  const std::string extension = kit::lowercase_extension(options.shader);
  if (extension == ".toml") return make_pass_subject(device, options);
  if (extension == ".cu" || extension == ".onnx") kit::refuse("{}: only GLSL can be simplified", options.shader);
  const ShaderText text(render::read_glsl(options.shader, false));
  for (int token = 0; token < text.size(); ++token) {
    const std::string_view name =
        text[token + 2] == "(" && (text[token] == "void" || text[token] == "float") ? text[token + 1] : "";
    if (name == "blurred_occlusion") return make_screen_subject(device, options, render::ShaderKind::Ssao, scratch);
    if (text[token] != "void") continue;
    if (name == "material") return make_screen_subject(device, options, render::ShaderKind::Material, scratch);
    if (name == "pixel" || name == "run") return make_pass_subject(device, options);
  }
  kit::refuse(
      "{}: it is neither a kernel nor a material function\n"
      "  it needs `void pixel(Pass pass, int x, int y)` or `void material(Point point, inout Material surface)`",
      options.shader);
}

class Simplifier {
 public:
  Simplifier(const kit::Device& device, const Options& options)
      : device_(device),
        options_(options),
        subject_(open_subject(device, options, folder_.path())),
        shop_(subject_->text, subject_->prelude, subject_->entries) {
    for (size_t frame = 0; frame < subject_->frame_count; ++frame)
      (frame % 2 == 0 ? seen_ : held_out_).push_back(frame);
  }

  const Subject& subject() const { return *subject_; }

  Report run() {
    find_moves();
    const std::vector<Trial> trials =
        search(shop_.moves, options_.trials, options_.most_flip, [&](std::span<Trial> batch) { try_batch(batch); });
    std::vector<Trial> front;
    for (const size_t index : pareto_front(trials, options_.most_flip, kLongestFront)) front.push_back(trials[index]);
    Report report{.kind = subject_->kind,
                  .shader = tensorpass::file_name(options_.shader),
                  .parameters = options_.parameters,
                  .setting = subject_->setting,
                  .material = subject_->kind == render::ShaderKind::Material ? options_.material : "",
                  .device = device_.properties().deviceName,
                  .extent = subject_->extent,
                  .images = subject_->image_names,
                  .frames = seen_.size(),
                  .held_out_frames = held_out_.size()};
    check_and_write(front, report);
    for (const Trial& trial : std::span(trials).subspan(1)) {
      Report::Trial& listed = report.trials.emplace_back(trial.time * report.variants[0].milliseconds, trial.flip,
                                                         trial.failed, make_candidate(shop_, trial.moves).changes);
      for (const int move : trial.moves) listed.means.insert(shop_.moves[move].means);
    }
    return report;
  }

 private:
  std::string write_trial(const Candidate& candidate, size_t index) const {
    return folder_.path() + "/" + subject_->write(candidate, folder_.path(), fmt::format("trial-{}", index));
  }

  void find_moves() {
    std::set<int> nodes;
    probe_loops(shop_, nodes);
    probe_terms(shop_, nodes);
    probe_halves(shop_, nodes);
    const Probes probes(device_, shop_.tree, shop_.flow, nodes, shop_.prelude);
    subject_->load(std::array{write_trial({probes.code()}, 0)});
    for (const size_t frame : seen_) {
      subject_->run(0, frame);
      probes.collect(shop_.samples);
    }
    offer_counts(shop_);
    offer_loops(shop_);
    offer_terms(shop_);
    if (render::has_float16(device_)) offer_halves(shop_);
    offer_rates(shop_, subject_->stages);
    std::erase_if(shop_.moves, [&](const Move& move) { return !options_.means.contains(move.means); });
  }

  // The original is variant 0, and trial i is variant i + 1. False if one does not compile.
  bool load(std::span<const Trial> trials) {
    std::vector<std::string> paths{write_trial(make_candidate(shop_, {}), 0)};
    for (const Trial& trial : trials) paths.push_back(write_trial(make_candidate(shop_, trial.moves), paths.size()));
    try {
      subject_->load(paths);
    } catch (const kit::InputError&) {
      if (trials.empty()) throw;
      return false;
    } catch (const tensorpass::Error& error) {
      using enum tensorpass::ErrorCode;
      if (trials.empty() || (error.code() != InvalidInput && error.code() != Unsupported)) throw;
      return false;
    }
    return true;
  }

  // Runs each loaded variant on the frame, and fails those that give more NaNs than the original.
  void run_all(std::span<Trial> trials, size_t frame, const std::function<void(size_t variant, const Run&)>& use) {
    uint64_t own_faults = 0;
    for (size_t variant = 0; variant <= trials.size(); ++variant) {
      const Run run = subject_->run(variant, frame);
      if (variant == 0) own_faults = run.faults;
      if (run.faults > own_faults) trials[variant - 1].failed = true;
      if (use) use(variant, run);
    }
  }

  // A pass's frames count alike. Otherwise a frame counts by how much it shows of the shader's surfaces.
  void measure_flips(std::span<Trial> trials, std::span<const size_t> frames, bool whole) {
    for (Trial& trial : trials) trial.flip = 0;
    const PixelMask all;
    double total = 0;
    for (const size_t frame : frames) {
      const PixelMask& shown = subject_->shown.empty() ? all : subject_->shown[frame];
      const double weight = shown.empty() ? 1 : static_cast<double>(std::ranges::count(shown, true));
      total += weight;
      std::vector<Excerpt> excerpts;
      std::vector<std::vector<Picture>> pictures(trials.size() + 1);
      run_all(trials, frame, [&](size_t variant, const Run& run) {
        for (size_t i = 0; i < run.images.size(); ++i) {
          if (variant == 0)
            excerpts.push_back(
                choose_excerpt(run.images[i].image->extent(), shown, whole, static_cast<uint32_t>(frame)));
          pictures[variant].push_back(read_picture(device_, run.images[i], excerpts[i]));
        }
      });
      tensorpass::parallel_for(trials.size(), [&](size_t i) {
        double worst = 0;
        for (size_t image = 0; image < pictures[0].size(); ++image)
          worst = std::max(worst, mean_flip(pictures[0][image], pictures[i + 1][image], excerpts[image].counted));
        trials[i].flip += worst * weight;
      });
    }
    for (Trial& trial : trials) trial.flip /= std::max(total, 1.0);
  }

  // Gives the original's time. A GPU's clocks fall while the CPU works, and are slow to rise; and the variants take
  // turns, so that what is left of any drift touches them alike.
  double measure_times(std::span<Trial> trials, double warm_up_milliseconds, int rounds) {
    for (const tensorpass::Stopwatch watch; !device_.is_software() && watch.milliseconds() < warm_up_milliseconds;)
      subject_->run(0, seen_.front());
    std::vector<double> sums(trials.size() + 1);
    for (const size_t frame : seen_) {
      std::vector<double> least(sums.size(), std::numeric_limits<double>::max());
      for (int round = 0; round < rounds; ++round) {
        run_all(trials, frame,
                [&](size_t variant, const Run& run) { least[variant] = std::min(least[variant], run.milliseconds); });
      }
      least[0] = std::min(least[0], subject_->run(0, frame).milliseconds);
      for (size_t variant = 0; variant < sums.size(); ++variant) sums[variant] += std::max(least[variant], 1e-6);
    }
    for (size_t i = 0; i < trials.size(); ++i) trials[i].time = sums[i + 1] / sums[0];
    return sums[0] / static_cast<double>(seen_.size());
  }

  // A harsh frame could keep a loop of the original's from ending, unless its count is fixed.
  void try_harsh_frame(std::span<Trial> trials) {
    if (subject_->has_harsh_frame && std::ranges::all_of(shop_.flow.loops(), &Loop::is_fixed))
      run_all(trials, subject_->frame_count, {});
  }

  void try_batch(std::span<Trial> trials) {
    if (load(trials)) {
      try_harsh_frame(trials);
      measure_flips(trials, seen_, /*whole=*/false);
      measure_times(trials, kTrialWarmUp, kTrialRounds);
    } else if (trials.size() > 1) {
      try_batch(trials.first(trials.size() / 2));
      return try_batch(trials.subspan(trials.size() / 2));
    } else {
      trials[0].failed = true;
    }
    for (size_t i = 0; i < trials.size() && options_.on_trial; ++i) options_.on_trial();
  }

  // The held-out frames choose nothing, except that a variant which brings NaNs in them is left out.
  void check_and_write(std::vector<Trial> front, Report& report) {
    const std::span<Trial> variants = std::span(front).subspan(1);
    if (!load(variants)) throw std::logic_error("a variant that has run no longer compiles");
    std::vector<Trial> unseen(variants.begin(), variants.end());
    measure_flips(unseen, held_out_, /*whole=*/true);
    const double original = measure_times(variants, kFinalWarmUp, kFinalRounds);
    for (size_t i = 0; i < variants.size(); ++i) variants[i].failed = variants[i].failed || unseen[i].failed;
    for (const size_t index : pareto_front(front, options_.most_flip, kLongestFront)) {
      const Candidate candidate = make_candidate(shop_, front[index].moves);
      const std::string name = variant_name(report.variants.size());
      const double unseen_flip = index == 0 ? 0 : unseen[index - 1].flip;
      report.variants.push_back({name, subject_->write(candidate, options_.folder, name), original * front[index].time,
                                 front[index].flip, held_out_.empty() ? std::nullopt : std::optional(unseen_flip),
                                 candidate.needs_float16, candidate.changes});
    }
  }

  const kit::Device& device_;
  const Options& options_;
  TrialFolder folder_;
  std::unique_ptr<Subject> subject_;
  Workshop shop_;
  std::vector<size_t> seen_, held_out_;
};

}  // namespace

std::string with_heading(const Candidate& candidate, const std::string& code) {
  std::string heading = candidate.changes.empty() ? "" : "// Changed by tensorpass simplify:\n";
  for (const std::string& change : candidate.changes) heading += "// - " + change + "\n";
  return heading + (heading.empty() ? "" : "\n") + code;
}

Report simplify(const kit::Device& device, const Options& options) {
  const ResultFolder results(options.folder);
  kit::ReadLog inputs;
  Simplifier simplifier(device, options);
  const Subject& subject = simplifier.subject();
  inputs.paths.insert(inputs.paths.end(), subject.other_files.begin(), subject.other_files.end());
  results.check(subject.kind, inputs.paths);
  Report report = simplifier.run();
  for (Report::Variant& variant : report.variants) variant.digest = results.digest_of(report.kind, variant.name);
  kit::write_text(options.folder + "/" + kPlotFileName, format_plot(report, options.most_flip));
  kit::write_text(options.folder + "/" + render::kVariantsFileName, format_manifest(report));
  results.remove_stale(report.kind, report.variants.size());
  return report;
}

}  // namespace studio::simplify
