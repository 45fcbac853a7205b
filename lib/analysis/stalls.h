// What kept the GPU idle in steady state, and what would a fix gain?
#pragma once

#include <vector>

#include "analysis/claims.h"
#include "analysis/findings.h"
#include "analysis/subject.h"

namespace gpuscope::analysis {

// Devices idle side by side, so a fault's gain is that of the device where it is largest.
std::vector<Finding> FindStalls(const Subject& subject);

// Its two parts, for one device: sync_stall, pageable_copy and alloc_in_loop; launch_bound and
// host_gap. No gain is above `ceiling_ns`.
std::vector<Finding> BlameBlockingCalls(const Subject& subject, const Claims& claims,
                                        int64_t ceiling_ns);
std::vector<Finding> BlameHostPace(const Subject& subject, const Claims& claims,
                                   int64_t ceiling_ns);

}  // namespace gpuscope::analysis
