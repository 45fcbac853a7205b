#include "analysis/findings.h"

#include <map>
#include <tuple>
#include <utility>

#include "absl/algorithm/container.h"

namespace gpuscope::analysis {

std::vector<model::SourceLine> PlaceOfScope(const model::Trace& trace, uint32_t scope) {
  if (scope == model::kNoRow) return {};
  const format::Site& site = trace.records.sites[trace.records.scopes[scope].site];
  if (site.file == 0) return {};
  return {{"", std::string(trace.records.strings[site.file]), site.line, "", 0}};
}

std::vector<Finding> RankFindings(std::vector<Finding> findings) {
  absl::c_stable_sort(findings, [](const auto& a, const auto& b) { return a.gain_ns > b.gain_ns; });
  std::map<std::tuple<std::string, std::string, std::string, std::string>, size_t> positions;
  std::vector<Finding> ranked;
  for (Finding& finding : findings) {
    // The message of a finding with a gain holds figures, which differ from one rank to the next.
    const auto [position, is_new] =
        positions.try_emplace({finding.kind, finding.scope,
                               finding.stack.empty() ? "" : model::PlaceName(finding.stack[0]),
                               finding.gain_ns ? finding.advice : finding.message},
                              ranked.size());
    if (is_new) {
      ranked.push_back(std::move(finding));
      continue;
    }
    Finding& kept = ranked[position->second];
    if (finding.process != kept.process &&
        !absl::c_linear_search(kept.other_processes, finding.process)) {
      kept.other_processes.push_back(finding.process);
    }
  }
  return ranked;
}

}  // namespace gpuscope::analysis
