// A finding as a report shows it.
#pragma once

#include <string>

#include "tools/analysis/findings/finding.h"
#include "tools/report/finding_wording.h"

namespace gpuscope::testing {

inline std::string KindOf(const analysis::Finding& finding) {
  return std::string(analysis::FindingKindName(finding.kind));
}

inline std::string MessageOf(const analysis::Finding& finding) {
  return report::DescribeFinding(finding).message;
}

}  // namespace gpuscope::testing
