// Puts a finding into words. Every form of the report shows the same two sentences.
#pragma once

#include <string>

#include "tools/analysis/findings/finding.h"

namespace gpuscope::report {

struct FindingWording {
  std::string message;  // what happened
  std::string advice;   // what to try
};

FindingWording DescribeFinding(const analysis::Finding& finding);

}  // namespace gpuscope::report
