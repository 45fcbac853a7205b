// Sets the parts of one slow run beside those of typical runs.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tools/analysis/breakdown/thread_time.h"
#include "tools/analysis/findings/finding.h"

namespace gpuscope::analysis {

struct SlowRun {
  std::string scope;    // a path
  uint32_t thread = 0;  // the thread whose time is divided into `parts`
  int64_t ns = 0;       // only the part within the trace
  bool whole = true;
  size_t compared = 0;  // how many runs were averaged for `typical_ns`, which is 0 if none
  int64_t typical_ns = 0;
  std::vector<PartChange> parts;  // largest rise first; they add up to `ns` and `typical_ns`
  Occurrence occurrence;
};

// Names the part from its longest piece, and leaves its figures at zero.
PartChange DescribePart(const AnalysisContext& context, PartKind kind, const Part& part);

// Sets the run's `parts` and `typical_ns`. `typical` is the sum over `run.compared` runs.
void CompareParts(const AnalysisContext& context, PartTotals slow, PartTotals typical,
                  SlowRun& run);

}  // namespace gpuscope::analysis
