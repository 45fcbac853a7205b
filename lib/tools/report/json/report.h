#pragma once

#include <string>

#include "tools/analysis/summary.h"

namespace gpuscope::report {

// The report for programs. docs/commands.md lists its keys, which are never removed or renamed.
std::string JsonReport(const analysis::Summary& summary);

}  // namespace gpuscope::report
