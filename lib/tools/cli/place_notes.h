#pragma once

#include <string>
#include <vector>

#include "tools/analysis/summary.h"
#include "tools/symbols/symbolizer.h"

namespace gpuscope::cli {

// Why places that a report blames have no source line, and what helps: a note for each module.
std::vector<std::string> PlaceNotes(const analysis::Summary& summary,
                                    const symbols::Symbolizer& symbolizer);

}  // namespace gpuscope::cli
