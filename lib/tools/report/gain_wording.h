// Puts predictions into words.
#pragma once

#include <string>

#include "tools/analysis/summary.h"
#include "tools/replay/prediction.h"

namespace gpuscope::report {

// "3.90 ms (3.10 to 4.20)". The range leaves out a unit that is the same as the estimate's.
std::string EstimateText(const replay::Estimate& estimate);

// "3.90 ms of each 15.7 ms step (3.10 to 4.20)", or "1.50 s in all (1.40 to 1.60)" for a rare fault
std::string GainText(const replay::Prediction& prediction, uint64_t occurrences);

// The time of a step after all the fixes of a report. Empty if it has none.
std::string AllFixesText(const analysis::Summary& summary);

// What the search for faults covered. Empty if there was nothing to search.
std::string CheckedText(const analysis::Summary& summary);

}  // namespace gpuscope::report
