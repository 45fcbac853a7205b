// Divides the change in the time of one unit of work, such as a step, among kernels, idle time and
// overlap.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tools/diff/side.h"

namespace gpuscope::diff {

// One row of the table of causes. Its times and counts are for one unit of work.
struct Cause {
  std::string kind;  // docs/guides/comparing-runs.md lists the kinds
  std::string name;
  std::string scope;
  Amount before;
  Amount after;
  int64_t delta_ns = 0;
};

// Returns the causes, largest first. They add up to `delta_ns`, which is the rounded difference
// between the totals of `after` and `before`.
std::vector<Cause> FindCauses(const NamedParts& before, const NamedParts& after, int64_t delta_ns);

// Rounds to an integer, clamped so that the difference of two results is still a valid time.
int64_t RoundedNs(double ns);

// The same, where `delta_ns` is for an equal mix of steps and the parts are those of the runs as
// they were. A cause of the kind "mix" takes the difference out.
std::vector<Cause> FindCausesBesideMix(const NamedParts& before, const NamedParts& after,
                                       int64_t delta_ns);

}  // namespace gpuscope::diff
