#include "tools/analysis/findings/finding.h"

#include <map>
#include <set>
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
  absl::c_stable_sort(findings, [](const Finding& a, const Finding& b) {
    return std::tie(a.fired_snapshot, a.gain_ns) > std::tie(b.fired_snapshot, b.gain_ns);
  });
  std::set<std::tuple<uint32_t, std::string, std::string>> fired;  // process, scope and place
  std::map<std::tuple<std::string, std::string, std::string, std::string>, size_t> positions;
  std::vector<Finding> ranked;
  for (Finding& finding : findings) {
    const std::string place = finding.stack.empty() ? "" : model::PlaceName(finding.stack[0]);
    const std::tuple where(finding.process, finding.scope, place);
    if (finding.fired_snapshot) {
      fired.insert(where);
    } else if (finding.count == 1 && finding.gain_ns && fired.count(where) > 0) {
      continue;  // the same stall
    }
    // The message of a finding with a gain holds figures, which differ from one rank to the next.
    const auto [position, is_new] = positions.try_emplace(
        {finding.kind, finding.scope, place, finding.gain_ns ? finding.advice : finding.message},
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
