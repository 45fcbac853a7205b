// Did the program leave scopes open, work unfinished or devices unused?
#pragma once

#include <vector>

#include "analysis/findings.h"
#include "analysis/subject.h"

namespace gpuscope::analysis {

std::vector<Finding> CheckHealth(const Subject& subject);

}  // namespace gpuscope::analysis
