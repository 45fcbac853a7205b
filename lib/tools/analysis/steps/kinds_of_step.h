// Finds the steps of a server that marks them with scopes of several names.
#pragma once

#include "core/model/trace.h"
#include "tools/analysis/steps/candidate.h"

namespace gpuscope::analysis {

// Steps whose names hold their sizes, as "step[DECODE bs=14]" and "step[EXTEND bs=1]" do. Empty
// unless there are several such names, which together launch most of the work.
Candidate StepsNamedBySize(const model::Trace& trace);

// A server may run a scope "prefill" in place of "decode" now and then, with no scope around the
// two. Adds the runs of such a scope to `steps`.
void AddPrefillSteps(const model::Trace& trace, Candidate& steps);

}  // namespace gpuscope::analysis
