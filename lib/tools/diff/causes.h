// Why does a unit of work take longer on one side?
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tools/diff/profile.h"

namespace gpuscope::diff {

// Its figures are for one unit of work.
struct Cause {
  std::string kind;  // docs/diff.md lists them
  std::string name;
  std::string scope;
  Amount before;
  Amount after;
  int64_t delta_ns = 0;
};

// Largest first. They add up to `delta_ns`, the rounded difference of the two sides' sums.
std::vector<Cause> FindCauses(const Parts& before, const Parts& after, int64_t delta_ns);

// Stops at the limits of a time.
int64_t RoundedNs(double ns);

}  // namespace gpuscope::diff
