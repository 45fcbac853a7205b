// Everything that a report shows, gathered from one or more traces.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/types/span.h"
#include "core/model/trace.h"
#include "tools/analysis/findings/finding.h"
#include "tools/analysis/graphs/graphs.h"
#include "tools/analysis/idle/devices.h"
#include "tools/analysis/kernels/totals.h"
#include "tools/analysis/memory/memory.h"
#include "tools/analysis/ranks/ranks.h"
#include "tools/analysis/scope_tree.h"
#include "tools/analysis/serving/groups.h"
#include "tools/analysis/snapshot/snapshot.h"

namespace gpuscope::analysis {

struct StepSummary {
  std::string name;  // empty if there are none
  uint64_t count = 0;
  uint64_t warm_up = 0;    // of `count`
  int64_t warm_up_ns = 0;  // from the first GPU operation
  int64_t steady_ns = 0;
  std::optional<int64_t> p50_ns, p99_ns;  // of the whole, steady ones
};

struct ProcessSummary {
  std::string file;
  pb::State state;
  uint64_t unmatched_frees = 0;
  StepSummary steps;
};

struct Summary {
  // By the name of each detail that the settings left out: the processes that lack it.
  std::map<std::string, std::set<size_t>> LeftOutDetails() const;

  std::vector<ProcessSummary> processes;  // one for each trace
  std::vector<SnapshotSummary> snapshots;
  std::map<std::string, uint64_t> losses;
  std::vector<Finding> findings;
  std::vector<DeviceUse> devices;
  Totals totals;
  MemorySummary memory;
  GraphSummary graphs;
  RankSummary ranks;
  std::vector<ScopeTotal> scopes;
  std::optional<Grouping> grouping;  // from a GroupingBuilder, if one was asked for
};

// Keeps nothing of a trace but its figures, so traces can be loaded one at a time.
class SummaryBuilder {
 public:
  explicit SummaryBuilder(std::string step_name = "") : step_name_(std::move(step_name)) {}

  // Sees a trace with the findings that rest on it alone, before they are ranked.
  using Observer = std::function<void(const AnalysisContext&, absl::Span<const Finding>)>;

  void Add(const std::string& file, const model::Trace& trace, const Observer& observe = nullptr);
  Summary Finish() &&;

 private:
  void AddFindings(std::vector<Finding> findings, uint32_t process);

  const std::string step_name_;
  Summary summary_;
  RanksBuilder ranks_;
  TotalsBuilder totals_;
  ScopeTreeBuilder scopes_;
};

}  // namespace gpuscope::analysis
