// The sections of the text report. Each is empty if it has nothing to show.
#pragma once

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "tools/analysis/summary.h"

namespace gpuscope::report {

// "[2] " before the rows of the third trace, in a report on several.
inline std::string TraceLabel(const analysis::Summary& summary, uint32_t process) {
  return summary.processes.size() > 1 ? absl::StrCat("[", process, "] ") : "";
}

// Only the first snapshot is shown in full.
std::string SnapshotText(const std::vector<analysis::SnapshotSummary>& snapshots, size_t traces);

// Never empty. The findings get the lines that are left of the first screen.
std::string FindingsText(const analysis::Summary& summary, size_t lines_above);

std::string AttributionText(const analysis::Summary& summary);
std::string CountersText(const analysis::Summary& summary);
std::string DevicesText(const analysis::Summary& summary);
std::string FleetText(const analysis::Summary& summary);
std::string GraphsText(const analysis::Summary& summary);
std::string GroupsText(const analysis::Summary& summary);
std::string LeftOutText(const analysis::Summary& summary);
std::string MemoryText(const analysis::Summary& summary);
std::string RanksText(const analysis::Summary& summary);
std::string RequestStoryText(const analysis::Summary& summary);
std::string RequestsText(const analysis::Summary& summary);
std::string StepsText(const analysis::StepSummary& steps);
std::string TailText(const analysis::Summary& summary);

}  // namespace gpuscope::report
