// The words in which every form of the report says what work has no scope, and why.
#pragma once

#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "tools/analysis/unattributed.h"

namespace gpuscope::report {

struct UnattributedRow {
  absl::string_view reason;   // its key in the JSON
  absl::string_view message;  // follows "N ms"
  model::GpuWork work;
};

// The reasons that have work, the most time first.
std::vector<UnattributedRow> UnattributedRows(const analysis::AttributionSummary& attribution);

// Sentences on the work that is charged twice, or across threads.
std::vector<std::string> AttributionNotes(const analysis::AttributionSummary& attribution);

}  // namespace gpuscope::report
