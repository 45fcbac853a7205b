#include "tools/analysis/steps/no_work.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "core/model/name_kinds.h"
#include "core/model/scope_work.h"
#include "tools/analysis/lost_records.h"

namespace gpuscope::analysis {
namespace {

// Appends the time between requests to `idle`.
void AddTimeBetweenRequests(std::vector<format::Interval> ranges, const Steps& steps,
                            std::vector<format::Interval>& idle) {
  const size_t count = ranges.size();
  const model::IntervalSet open(std::move(ranges));
  const auto served = static_cast<size_t>(
      absl::c_count_if(steps.all, [&](const Step& step) { return open.Within(step.host) > 0; }));
  // One range for each step, and never two at once, is just another mark of the same loop.
  const bool mirrors_steps = open.runs().size() == count && count * 2 > steps.all.size();
  if (served * 10 < steps.all.size() * 9 || mirrors_steps) return;
  for (size_t i = 1; i < open.runs().size(); ++i) {
    const int64_t start_ns = open.runs()[i - 1].end_ns();
    idle.push_back({start_ns, open.runs()[i].start_ns - start_ns});
  }
}

}  // namespace

model::IntervalSet TimeWithNoWork(const model::Trace& trace, const Steps& steps) {
  const format::Records& records = trace.records;
  std::vector<std::optional<bool>> is_idle(records.sites.size());  // by site
  std::vector<uint32_t> step_threads;
  for (const Step& step : steps.all) {
    if (step_threads.empty() || step_threads.back() != step.thread)
      step_threads.push_back(step.thread);
  }
  absl::c_sort(step_threads);
  std::vector<format::Interval> idle, ranges;
  for (const format::Scope& scope : records.scopes) {
    if (!model::IsRun(scope) || records.sites[scope.site].role != pb::SITE_USER) continue;
    if (!is_idle[scope.site]) {
      is_idle[scope.site] = model::KindOfName(records.strings[records.sites[scope.site].name]) ==
                            model::NameKind::kIdle;
    }
    if (is_idle[scope.site] == true) {
      // Another thread being idle says nothing about the loop.
      if (absl::c_binary_search(step_threads, scope.thread)) idle.push_back(scope);
    } else if (scope.kind != pb::SCOPE_NESTED) {
      ranges.push_back(scope);
    }
  }
  if (steps.origin.source != StepSource::kRange && !LostHostRecords(trace))
    AddTimeBetweenRequests(std::move(ranges), steps, idle);
  return model::IntervalSet(std::move(idle));
}

}  // namespace gpuscope::analysis
