// Finds what kept the GPU idle in steady time, and how much a fix can gain.
#pragma once

#include <vector>

#include "tools/analysis/context.h"
#include "tools/analysis/findings/finding.h"
#include "tools/analysis/stalls/idle_attribution.h"

namespace gpuscope::analysis {

// Devices are idle at the same time, so their gains do not add up. Findings of different devices
// with the same id are merged into the one with the largest gain. The results already have their
// ids.
std::vector<Finding> FindStalls(const AnalysisContext& context);

// The two halves of FindStalls, for one device. The first gives sync_stall, pageable_copy and
// alloc_in_loop, and the second launch_bound and host_gap. No gain exceeds `ceiling_ns`.
std::vector<Finding> FindBlockingCallStalls(const AnalysisContext& context,
                                            const IdleAttribution& attribution, int64_t ceiling_ns);
std::vector<Finding> FindHostBoundStalls(const AnalysisContext& context,
                                         const IdleAttribution& attribution, int64_t ceiling_ns);

}  // namespace gpuscope::analysis
