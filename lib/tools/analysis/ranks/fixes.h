// The edits for exposed communication and for a straggler.
#pragma once

#include <optional>

#include "tools/analysis/prediction/jobs.h"
#include "tools/analysis/prediction/pricer.h"
#include "tools/analysis/ranks/straggler.h"

namespace gpuscope::analysis {

// Steady communication takes no time. Where ranks are replayed together, they still wait for the
// last of them. Under the unkind outlook, only `unkind_share` of it goes.
replay::Edit RemoveCommunication(const replay::Graph& graph, double unkind_share);

// Gives `finding` the gain of RemoveCommunication and a place, if that is worth reporting. The
// range reaches down to the gain of only overlapping the communication.
void PriceCommunication(const Pricer& pricer, Finding& finding);
// The low end of a gain, as a share of it.
double UnkindShare(const replay::Prediction& gain);

// The straggler keeps up with the others. Returns false if the graphs that this needs were not
// kept, or not joined.
bool AddStragglerFix(const JobReplays& jobs, GpuId gpu, bool in_collectives,
                     JobReplays::Change& change);
std::optional<replay::Prediction> PriceStraggler(const JobReplays& jobs, GpuId gpu,
                                                 bool in_collectives);

}  // namespace gpuscope::analysis
