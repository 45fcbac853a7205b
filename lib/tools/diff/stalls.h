// Tells whether slow steps that are too few or too bunched for an interval to vouch for are new on
// the after side.
#pragma once

#include <vector>

namespace gpuscope::diff {

// Whether some units after are far slower than the before side's noise allows, and such units cost
// over three times as much as they did before. One slow unit in more than ten may be the machine's
// doing.
bool HasNewStalls(const std::vector<double>& before_ns, const std::vector<double>& after_ns);

}  // namespace gpuscope::diff
