// The topics of a report, each as text and as JSON: a list, or the keys that it adds.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

#include "absl/strings/str_cat.h"
#include "tools/analysis/summary.h"

namespace gpuscope::report {

// What tells the rows of one trace from those of another.
inline std::string Label(const analysis::Summary& summary, uint32_t process) {
  return summary.processes.size() > 1 ? absl::StrCat("[", process, "] ") : "";
}

// They get what is left of the first screen.
std::string FindingsText(const analysis::Summary& summary, size_t lines_above);
nlohmann::ordered_json FindingsJson(const std::vector<analysis::Finding>& findings);

std::string DevicesText(const analysis::Summary& summary);
nlohmann::ordered_json DevicesJson(const std::vector<analysis::DeviceUse>& devices);

std::string GraphsText(const analysis::Summary& summary);
nlohmann::ordered_json GraphsJson(const analysis::GraphSummary& graphs);

std::string GroupsText(const analysis::Summary& summary);
nlohmann::ordered_json GroupsJson(const analysis::Summary& summary);

std::string MemoryText(const analysis::Summary& summary);
nlohmann::ordered_json MemoryJson(const analysis::MemorySummary& memory);

std::string RanksText(const analysis::Summary& summary);
nlohmann::ordered_json RanksJson(const analysis::RankSummary& ranks);

}  // namespace gpuscope::report
