// A user's network or kernel, wired to a frame's images by name.
#pragma once

#include "render/renderer.h"
#include "render/variants/pass_variants.h"

namespace render {

class UserPass {
 public:
  // Loads and compiles.
  UserPass(const kit::Device& device, UserPassDesc desc);
  // For reload().
  UserPass(const UserPass& before, tp::Model model);
  UserPass(const UserPass&) = delete;
  UserPass& operator=(const UserPass&) = delete;
  ~UserPass() = default;

  const std::string& path() const { return desc_.path; }
  tp::Pass& pass() { return variants_->selected_or(*pass_); }
  const VariantSet& variants() const { return variants_->set(); }
  Point point() const;
  bool wants_jitter() const;
  // Reserves for the extents that the frame's images have, and puts its outputs among them. `stops` is add_exposure's
  // texel, which a pass after AO does not use.
  UserPassInfo add_to(Frame& frame, Resource stops, const std::string& name);

  // False if it has no such parameter. Refuses the wrong number of values.
  bool accepts(const std::string& name, const std::vector<float>& values) const;
  void set_parameter(const std::string& name, const std::vector<float>& values) { given_[name] = values; }
  // Each one's value; empty if it has none yet.
  std::map<std::string, std::vector<float>> parameters() const;

  // The next version, if the pass's files have changed. It takes over the compiled pass, so if it turns out not to fit
  // the frame, this version needs a restore() to run again.
  std::shared_ptr<UserPass> reload() const;
  void restore();

  // Call when the frame has finished. Throws if the pass faulted.
  void check_frame() { kit::check(pass().collect()); }

 private:
  struct Wiring;
  using Room = std::map<std::string, VkExtent2D>;  // by input; under no name, the frame's

  std::shared_ptr<tp::Pass> compile() const;
  std::string source_of(const tp::Port& port, const Frame& frame, bool& main_is_taken) const;
  void wire_inputs(Frame& frame, Resource stops, Wiring& wiring) const;
  void wire_outputs(Frame& frame, Wiring& wiring, UserPassInfo& info) const;
  void name_outputs(Frame& frame, Resource stops, const Wiring& wiring) const;
  void reserve(const Room& room);
  void reserve(VkExtent2D frame, const std::vector<tp::Binding>& inputs);
  void record(kit::Recorder& recorder, const Frame& frame, const Wiring& wiring);

  const kit::Device& device_;
  UserPassDesc desc_;
  std::shared_ptr<PassVariants> variants_;
  tp::Model model_;
  std::vector<tp::Port> inputs_ = kit::take(model_.ports(TP_INPUT));
  std::vector<tp::Port> outputs_ = kit::take(model_.ports(TP_OUTPUT));
  std::shared_ptr<tp::Pass> pass_;
  std::shared_ptr<tp::Pass> watcher_;  // follows the files: `pass_`, except after a restore()
  std::map<std::string, std::vector<float>> given_;
  Room reserved_;
};

}  // namespace render
