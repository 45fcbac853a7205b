// The top of the report on a snapshot: why it was saved, and what was wrong.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "tools/analysis/snapshot/snapshot.h"

namespace gpuscope::report {

// Empty if there are none. Only the first is shown in full. With several traces, rows are labelled.
std::string SnapshotText(const std::vector<analysis::SnapshotSummary>& snapshots, size_t traces);

// The keys that it adds.
nlohmann::ordered_json SnapshotJson(const std::vector<analysis::SnapshotSummary>& snapshots);

}  // namespace gpuscope::report
