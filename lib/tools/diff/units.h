// Cuts a trace into units of repeated work, such as steps, whose times `gpuscope diff` compares.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "core/model/trace.h"
#include "tools/analysis/steps/steps.h"
#include "tools/diff/interval.h"

namespace gpuscope::diff {

// What a unit is, in order of preference: a step that the program marks, a step that is found from
// its waits and launches, or the whole run.
enum class Basis : uint8_t { kSteps, kSequence, kWholeRun };
inline constexpr size_t kBasisCount = 3;

// What a comparison needs to know of one trace's units, once the trace is gone.
struct UnitSeries {
  size_t size() const { return times_ns.size(); }

  // By unit, in the order in which they ran.
  std::vector<double> times_ns;
  std::vector<uint8_t> phase;
  std::vector<uint64_t> sizes;  // a hash of the grids of its kernels and the bytes of its copies
  std::map<std::string, std::vector<uint64_t>> arguments;  // by name: a hash of the scope's value

  TimeEstimate trimmed_mean;  // set by MakeProfiles, whose typical parts are of the same units
  analysis::StepOrigin origin;
  std::vector<analysis::Phase> phases;
  std::vector<analysis::Phase::Work> kernels;  // of the mean unit
  size_t steps = 0;                            // those that are cut off or warm-up included
  double wall_ns = 0;     // in which any unit ran; less than their sum if threads run side by side
  double outside_ns = 0;  // in which the GPU ran kernels that are neither in a step nor warm-up
  // The length of the phases before the first step and after the last, host time included.
  double prologue_ns = 0, epilogue_ns = 0;
  size_t warm_up_steps = 0;
  double waiting_ns = 0;       // in which a server had no work
  double warm_up_ns = 0;       // of the warm-up steps
  bool may_lack_work = false;  // GPU work was lost, and may belong to these units
  bool begins_mid_run = false;
};

struct Units {
  std::vector<format::Interval> times;
  std::vector<uint32_t> of_operation;  // by operation: a position in `times`, or kNoRow
  UnitSeries series;
};

// The steps that are whole and come after the warm-up.
Units StepsAsUnits(const model::Trace& trace, const analysis::Steps& steps);

// One unit from the first GPU operation to the last, or none if there are none.
Units WholeRunAsUnit(const model::Trace& trace);

}  // namespace gpuscope::diff
