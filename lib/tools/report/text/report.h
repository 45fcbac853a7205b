// Writes the result of `gpuscope report` as text, for people.
#pragma once

#include <string>
#include <vector>

#include "tools/analysis/summary.h"

namespace gpuscope::report {

// Says what is missing from the traces, then gives the findings, the tables and the notes. `notes`
// are added to the report's own.
std::string TextReport(const analysis::Summary& summary,
                       const std::vector<std::string>& notes = {});

// The report's caveats about its figures, followed by `others`.
std::vector<std::string> NoteLines(const analysis::Summary& summary,
                                   const std::vector<std::string>& others);

}  // namespace gpuscope::report
