// Reads the `inputs`, `outputs` and `frame` tables of one stage.
#pragma once

#include <map>
#include <set>

#include "model/bindings.h"
#include "pass/pass_file_settings.h"

namespace tensorpass {

// Of the features that earlier stages give, by name; kFreeExtent where the model does not say.
using FeatureChannels = std::map<std::string, int64_t>;

// What the tables leave out is inferred from the model.
Bindings read_bindings(const Setting& stage, const Model& model, const FeatureChannels& features);

// The output tensors that an `inputs` table reads as history.
std::set<std::string> history_tensors(const Setting& inputs);

}  // namespace tensorpass
