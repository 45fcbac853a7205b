#include "analysis/summary.h"

#include <utility>

#include "absl/algorithm/container.h"
#include "analysis/health.h"

namespace gpuscope::analysis {

void SummaryBuilder::AddFindings(std::vector<Finding> findings, uint32_t process) {
  for (Finding& finding : findings) {
    summary_.findings.emplace_back(std::move(finding)).process = process;
  }
}

void SummaryBuilder::Add(const std::string& file, const model::Trace& trace) {
  const auto process = static_cast<uint32_t>(summary_.processes.size());
  summary_.processes.push_back({file, trace.state, trace.memory.unmatched_frees});
  for (const auto& [reason, count] : trace.losses) summary_.losses[reason] += count;
  const Subject subject(trace, process, step_name_);
  AddFindings(MeasureGraphs(subject, summary_.graphs), process);
  AddFindings(MeasureMemory(subject, summary_.memory), process);
  AddFindings(CheckHealth(subject), process);
  ranks_.Add(subject);
  for (DeviceUse& use : MeasureDevices(trace))
    summary_.devices.emplace_back(std::move(use)).process = process;
  totals_.Add(trace);
  scopes_.Add(trace);
}

Summary SummaryBuilder::Finish() && {
  for (Finding& finding : ranks_.Finish(summary_.ranks)) {
    summary_.findings.push_back(std::move(finding));
  }
  absl::c_stable_sort(summary_.findings,
                      [](const Finding& a, const Finding& b) { return a.gain_ns > b.gain_ns; });
  summary_.totals = totals_.Finish();
  summary_.scopes = scopes_.Finish();
  return std::move(summary_);
}

}  // namespace gpuscope::analysis
