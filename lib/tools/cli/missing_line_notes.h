// Explains why stack frames in a report have no source line.
#pragma once

#include <string>
#include <vector>

#include "tools/analysis/summary.h"
#include "tools/symbols/symbolizer.h"

namespace gpuscope::cli {

// Returns a note, with a remedy, for each of the first few modules in which a stack that the report
// shows has no source line.
std::vector<std::string> MissingLineNotes(const analysis::Summary& summary,
                                          const symbols::Symbolizer& symbolizer);

}  // namespace gpuscope::cli
