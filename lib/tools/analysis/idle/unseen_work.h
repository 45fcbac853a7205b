// When may a device have been busy with copies or memsets that the settings left out?
#pragma once

#include <vector>

#include "core/model/trace.h"

namespace gpuscope::analysis {

// From each call that can queue such work until its thread has waited for the whole device. Calls
// name no stream, so no lesser wait shows that the work is over.
std::vector<format::Interval> TimesOfUnseenWork(const model::Trace& trace);

}  // namespace gpuscope::analysis
