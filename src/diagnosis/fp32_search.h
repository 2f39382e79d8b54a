// Finds few nodes that, kept in fp32, rid a pass of overflow and drift.
#pragma once

#include <string>
#include <vector>

#include "diagnosis/subject.h"

namespace tensorpass {

// In the graph's order. Empty if the pass has a fault even in fp32.
std::vector<std::string> find_fp32_nodes(Subject& subject);

}  // namespace tensorpass
