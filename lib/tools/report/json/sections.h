// The topics of the JSON report. Each gives a list, or an object with the keys that it adds.
#pragma once

#include <vector>

#include "tools/analysis/summary.h"
#include "tools/report/json/parts.h"

namespace gpuscope::report {

Json DevicesJson(const std::vector<analysis::DeviceUse>& devices);
Json FindingsJson(const std::vector<analysis::Finding>& findings);
Json GraphsJson(const analysis::GraphSummary& graphs);
Json GroupsJson(const analysis::Summary& summary);
Json LeftOutJson(const analysis::Summary& summary);
Json MemoryJson(const analysis::MemorySummary& memory);
Json RanksJson(const analysis::RankSummary& ranks);
Json SnapshotJson(const std::vector<analysis::SnapshotSummary>& snapshots);

}  // namespace gpuscope::report
