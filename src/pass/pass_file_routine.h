// Reads the parts of a pass file that declare a user's code: a stage of its own, or a network's custom operators.
#pragma once

#include "model/stages.h"
#include "pass/pass_file_bindings.h"
#include "pass/pass_files.h"

namespace tensorpass {

// The keys of a table that names a kernel, a function or a callback; none for any other.
std::vector<std::string_view> routine_keys(const Setting& table);

// Fills in the stage's routine, model and bindings. Paths start from `folder`.
void read_routine_stage(const Setting& table, const std::string& folder, PassFiles& files,
                        const FeatureChannels& features, PassStage& stage);

// `model` with the table's operators.
std::shared_ptr<const Model> with_operators(const Model& model, const Setting& table, const std::string& folder,
                                            PassFiles& files);

}  // namespace tensorpass
