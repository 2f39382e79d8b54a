// Checks a pass against the fp32 reference, and mends its precision if asked.
#pragma once

#include <string>

#include "diagnosis/subject.h"

namespace tensorpass {

// Gives the report as JSON. A fault in the pass is a finding, and not a failure.
std::string check_pass(const Platform& platform, const std::shared_ptr<const PassModel>& model,
                       const CheckRequest& request);

}  // namespace tensorpass
