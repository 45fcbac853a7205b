// Cuts a trace into the units of work that are compared.
#pragma once

#include <cstdint>
#include <vector>

#include "tools/analysis/context.h"

namespace gpuscope::diff {

// Best first.
enum class Basis : uint8_t { kSteps, kSequence, kWholeRun };
inline constexpr size_t kBases = 3;

struct Units {
  std::vector<format::Interval> times;  // in the order in which they ran
  std::vector<uint32_t> of_operation;   // by operation: a position in `times`, or kNoRow
};

// Only whole, steady ones. There are none if the trace has no such thing.
Units CutIntoUnits(const analysis::AnalysisContext& context, Basis basis);

}  // namespace gpuscope::diff
