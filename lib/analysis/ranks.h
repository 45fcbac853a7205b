// How much communication was exposed, and which rank did the others wait for?
#pragma once

#include <vector>

#include "analysis/findings.h"
#include "analysis/subject.h"

namespace gpuscope::analysis {

struct RankSummary {};

class RanksBuilder {
 public:
  void Add(const Subject& /*subject*/) {}
  std::vector<Finding> Finish(RankSummary& /*summary*/) { return {}; }
};

}  // namespace gpuscope::analysis
