#include "analysis/health.h"

#include <utility>

#include "absl/container/btree_map.h"
#include "base/loss.h"
#include "model/names.h"

namespace gpuscope::analysis {

std::vector<Finding> CheckHealth(const Subject& subject) {
  const model::Trace& trace = subject.trace;
  // Then the program may well have closed them.
  if (trace.losses.contains(std::string(base::LossName(base::Loss::kScopeEndLost)))) return {};
  const format::Records& records = trace.records;
  absl::btree_map<std::pair<uint32_t, uint32_t>, uint64_t> counts;  // by path and site
  for (size_t row = 0; row < records.scopes.size(); ++row) {
    const format::Scope& scope = records.scopes[row];
    if (scope.state == pb::SCOPE_UNCLOSED) ++counts[{trace.scope_path[row], scope.site}];
  }
  std::vector<Finding> findings;
  for (const auto& [key, count] : counts) {
    Finding& finding = findings.emplace_back();
    finding.kind = "unclosed_scope";
    finding.scope = model::PathName(records, key.first);
    finding.count = count;
    finding.message = "begun and never ended; it has no duration, and no GPU work is charged to it";
    if (const format::Site& site = records.sites[key.second]; site.file != 0) {
      finding.stack.push_back({"", std::string(records.strings[site.file]), site.line, "", 0});
    }
  }
  return findings;
}

}  // namespace gpuscope::analysis
