// Tells findings apart by an id, and puts them in the order in which a report shows them.
#pragma once

#include <vector>

#include "tools/analysis/findings/finding.h"

namespace gpuscope::analysis {

// Gives each finding an id such as "sync_stall-8c1f0e5a7b3d2946", made of its kind, scope, place
// and the thing at fault, such as the call. No time, count or process goes into it, so the same
// fault has the same id in another run or rank.
//
// Pass one detector's findings for one process, or for one device. They are different faults, so
// any that would share an id are numbered: "-2", "-3" and so on.
std::vector<Finding> WithIds(std::vector<Finding> findings);

// What explains a snapshot comes first, then the largest gain, then those that are not about time.
// Of several findings with one id, only the worst is kept, and it lists the others' processes.
std::vector<Finding> RankFindings(std::vector<Finding> findings);

}  // namespace gpuscope::analysis
