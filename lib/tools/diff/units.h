// Cuts a trace into units of repeated work, such as steps, whose times `gpuscope diff` compares.
#pragma once

#include <cstdint>
#include <vector>

#include "tools/analysis/context.h"

namespace gpuscope::diff {

// What a unit is, in order of preference: a step, a repeating sequence of kernels, or the whole
// run.
enum class Basis : uint8_t { kSteps, kSequence, kWholeRun };
inline constexpr size_t kBasisCount = 3;

struct Units {
  std::vector<format::Interval> times;  // in the order in which they ran
  std::vector<uint32_t> of_operation;   // by operation: a position in `times`, or kNoRow
};

// Steps and sequences are used only if they are complete and after the warm-up. The result is empty
// if the trace has no unit of this kind.
Units CutIntoUnits(const analysis::AnalysisContext& context, Basis basis);

}  // namespace gpuscope::diff
