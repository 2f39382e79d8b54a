// The cheaper variants of a user's pass, which have the same ports as the original.
#pragma once

#include "render/variants/chooser.h"

namespace render {

class PassVariants {
 public:
  // There are none unless `path` names a manifest. Compiles them.
  PassVariants(const kit::Device& device, const std::string& path, const tp::PassDesc& options,
               const std::string& backends);

  const VariantSet& set() const { return set_; }
  const std::string& original_path() const { return set_.variants.front().path; }

  void reserve(const tp::Sizes& sizes);
  // Says whether that is a change, after which the pass's history is stale.
  bool select(size_t variant) { return std::exchange(selected_, variant) != variant; }
  tp::Pass& selected_or(tp::Pass& original) { return selected_ == 0 ? original : passes_[selected_ - 1]; }

 private:
  VariantSet set_;
  std::vector<tp::Pass> passes_;
  size_t selected_ = 0;
};

}  // namespace render
