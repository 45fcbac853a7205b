// What the search for faults covered, so that "nothing found" can say what it means.
#pragma once

#include "tools/analysis/prediction/pricer.h"

namespace gpuscope::analysis {

struct Checked {
  bool replayed = false;  // false if there is no steady GPU work
  bool is_sample = false;
  bool has_launches = false;
  double busy_share = 0;     // of steady time, in which some GPU is busy
  double no_work_share = 0;  // of it: host time outside all scopes, taken for having no work
};

Checked DescribeChecks(const Pricer& pricer);

}  // namespace gpuscope::analysis
