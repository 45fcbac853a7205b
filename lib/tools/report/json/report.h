// Writes the result of `gpuscope report` as JSON, for programs.
#pragma once

#include <string>

#include "tools/analysis/summary.h"

namespace gpuscope::report {

// docs/reference/json.md lists the keys, which are never removed or renamed.
std::string JsonReport(const analysis::Summary& summary);

}  // namespace gpuscope::report
