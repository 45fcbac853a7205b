// Finds when a server had no work. A pause between steps may just as well be a garbage collection,
// so only what the program marks counts as evidence.
#pragma once

#include "core/model/interval_set.h"
#include "core/model/trace.h"
#include "tools/analysis/steps/steps.h"

namespace gpuscope::analysis {

// The time in scopes that are named as idle, and the time in which no request is open. Requests are
// the ranges during which nearly all steps begin.
model::IntervalSet TimeWithNoWork(const model::Trace& trace, const Steps& steps);

}  // namespace gpuscope::analysis
