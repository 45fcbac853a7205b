#include "analysis/summary.h"

#include <utility>

namespace gpuscope::analysis {

void SummaryBuilder::Add(const std::string& file, const model::Trace& trace) {
  const auto process = static_cast<uint32_t>(summary_.processes.size());
  summary_.processes.push_back({file, trace.state, trace.memory.unmatched_frees});
  for (const auto& [reason, count] : trace.losses) summary_.losses[reason] += count;
  for (Finding& finding : FindUnclosedScopes(trace))
    summary_.findings.push_back(std::move(finding));
  for (DeviceUse& use : MeasureDevices(trace))
    summary_.devices.emplace_back(std::move(use)).process = process;
  for (MemoryUse& use : MeasureMemory(trace))
    summary_.memory.emplace_back(std::move(use)).process = process;
  totals_.Add(trace);
  scopes_.Add(trace);
}

Summary SummaryBuilder::Finish() && {
  summary_.totals = totals_.Finish();
  summary_.scopes = scopes_.Finish();
  return std::move(summary_);
}

}  // namespace gpuscope::analysis
