#pragma once

#include <string>

#include "analysis/summary.h"

namespace gpuscope::report {

// The report for people: what is missing, then what to act on, then the tables.
std::string TextReport(const analysis::Summary& summary);

}  // namespace gpuscope::report
