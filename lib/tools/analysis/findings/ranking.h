// Gives findings their ids, merges duplicates, and sorts them into the order of the report.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "tools/analysis/findings/finding.h"

namespace gpuscope::analysis {

// Gives each finding an id such as "sync_stall-8c1f0e5a7b3d2946", from its kind, scope, blamed line
// and the thing at fault, such as the call's name. No time, count or process goes into the id, so
// the same fault has the same id in another run. Where a device is at fault, its ordinal is part
// of the id.
//
// Pass one detector's findings for one process. They are different faults, so
// any that would share an id are numbered: "-2", "-3" and so on.
std::vector<Finding> WithIds(std::vector<Finding> findings);

// A fix that works on paper counts with 70% of its gain, so that it ranks behind one that hides
// about the same time.
std::optional<int64_t> RankingGainNs(const Finding& finding);

// Findings that explain a snapshot come first, then the others by decreasing gain, then those with
// no gain. Ties keep their order. Of several findings with one id, only the worst is kept (the
// first, in a tie), and it lists the others' processes.
std::vector<Finding> RankFindings(std::vector<Finding> findings);

}  // namespace gpuscope::analysis
