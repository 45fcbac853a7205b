#pragma once

#include <string>
#include <vector>

#include "tools/analysis/summary.h"

namespace gpuscope::report {

// The report for people: what is missing, then what to act on, then the tables, and notes
// that include `notes`.
std::string TextReport(const analysis::Summary& summary,
                       const std::vector<std::string>& notes = {});

// What to bear in mind about the figures, and then `others`.
std::vector<std::string> NoteLines(const analysis::Summary& summary,
                                   const std::vector<std::string>& others);

}  // namespace gpuscope::report
