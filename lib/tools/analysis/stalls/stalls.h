// What kept the GPU idle in steady state, and what would a fix gain?
#pragma once

#include <vector>

#include "tools/analysis/context.h"
#include "tools/analysis/findings/finding.h"
#include "tools/analysis/stalls/idle_attribution.h"

namespace gpuscope::analysis {

// Devices idle side by side, so a fault's gain is that of the device where it is largest.
// The findings have their ids, by which those of different devices were merged.
std::vector<Finding> FindStalls(const AnalysisContext& context);

// Its two parts, for one device: sync_stall, pageable_copy and alloc_in_loop; launch_bound and
// host_gap. No gain is above `ceiling_ns`.
std::vector<Finding> BlameBlockingCalls(const AnalysisContext& context,
                                        const IdleAttribution& claims, int64_t ceiling_ns);
std::vector<Finding> BlameHostPace(const AnalysisContext& context, const IdleAttribution& claims,
                                   int64_t ceiling_ns);

}  // namespace gpuscope::analysis
