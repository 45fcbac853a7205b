#include "tools/analysis/memory/periods.h"

#include <algorithm>

#include "absl/algorithm/container.h"
#include "core/base/clock.h"
#include "core/model/left_out.h"
#include "tools/analysis/lost_records.h"

namespace gpuscope::analysis {
namespace {

constexpr size_t kPeriodsWithoutSteps = 32;
// Bounds the work on a trace with very many steps and categories. Beyond this, a period has several
// steps.
constexpr size_t kMaxPeriods = 1024;

// CUPTI's records come late, so those at the end of a file that was cut short are missing.
int64_t KnownUntilNs(const model::Trace& trace) {
  if (!LostAny(trace, {base::Loss::kCutShort}) || trace.records.calls.empty()) return INT64_MAX;
  int64_t until_ns = 0;
  for (const format::Call& call : trace.records.calls) until_ns = std::max(until_ns, call.end_ns());
  return until_ns;
}

Periods PeriodsOfSteadySteps(const AnalysisContext& context) {
  const int64_t known_until_ns = KnownUntilNs(context.trace);
  std::vector<int64_t> starts_ns;
  int64_t end_ns = 0;
  for (const Step& step : context.steps.all) {
    if (step.warm_up || step.host.start_ns > known_until_ns) continue;
    starts_ns.push_back(step.host.start_ns);
    end_ns = std::max(end_ns, step.host.end_ns());
  }
  Periods periods{{}, starts_ns.size() / kMaxPeriods + 1};
  for (size_t i = 0; i < starts_ns.size(); i += periods.steps_per_period) {
    periods.edges_ns.push_back(starts_ns[i]);
  }
  if (!starts_ns.empty()) periods.edges_ns.push_back(end_ns);
  return periods;
}

// For a trace with no kernels: periods of equal length. There are none if the trace lasts under a
// second, or may be loading a model, which rightly keeps allocating. Loading copies as it goes, so
// any copy counts as a sign of it, and so do settings that leave copies out.
Periods PeriodsOfEqualTime(const model::Trace& trace) {
  const std::vector<format::MemoryEvent>& events = trace.records.memory;
  const bool copies = absl::c_any_of(trace.records.operations, [&](const auto& operation) {
    return trace.ShapeOf(operation).kind == pb::OPERATION_MEMCPY;
  });
  const bool may_be_loading = copies || model::LeftOut(trace.state, base::Detail::kCopies) ||
                              model::LeftOut(trace.state, base::Detail::kCalls);
  if (events.empty() || may_be_loading) return {};
  const int64_t from_ns = events.front().time_ns;
  const int64_t to_ns = std::max(events.back().time_ns, trace.state.until_ns());
  if (to_ns - from_ns < base::kSecondNs) return {};
  const int64_t period_ns = (to_ns - from_ns) / int64_t{kPeriodsWithoutSteps};
  Periods periods;
  for (int64_t i = 0; i <= int64_t{kPeriodsWithoutSteps}; ++i) {
    periods.edges_ns.push_back(from_ns + i * period_ns);
  }
  return periods;
}

// Periods with equal numbers of kernel launches. Unlike equal times, they leave out loading and
// teardown, and a pause does not flatten the trend.
Periods PeriodsOfEqualWork(const model::Trace& trace) {
  std::vector<int64_t> launches_ns;
  for (size_t row = 0; row < trace.records.operations.size(); ++row) {
    const uint32_t call = trace.operation_call[row];
    const format::Shape& shape = trace.ShapeOf(trace.records.operations[row]);
    if (call != model::kNoRow && model::RunsKernels(shape)) {
      launches_ns.push_back(trace.records.calls[call].start_ns);
    }
  }
  if (launches_ns.empty()) return PeriodsOfEqualTime(trace);
  absl::c_sort(launches_ns);
  launches_ns.erase(std::unique(launches_ns.begin(), launches_ns.end()), launches_ns.end());
  const size_t count = std::min(kPeriodsWithoutSteps, launches_ns.size() - 1);
  Periods periods;
  for (size_t i = 0; count > 0 && i <= count; ++i) {
    periods.edges_ns.push_back(launches_ns[(launches_ns.size() - 1) * i / count]);
  }
  return periods;
}

}  // namespace

Periods ChoosePeriods(const AnalysisContext& context) {
  // Unmarked steps may be the layers of one pass, through which memory rightly grows.
  return context.steps.origin.IsMarked() ? PeriodsOfSteadySteps(context)
                                         : PeriodsOfEqualWork(context.trace);
}

}  // namespace gpuscope::analysis
