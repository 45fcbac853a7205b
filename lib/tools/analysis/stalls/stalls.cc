#include "tools/analysis/stalls/stalls.h"

#include <algorithm>
#include <utility>

#include "absl/container/btree_map.h"
#include "absl/container/flat_hash_map.h"
#include "core/base/tally.h"
#include "tools/analysis/findings/ranking.h"

namespace gpuscope::analysis {
namespace {

// By device: the most that any fix can gain there. Devices that one thread feeds keep pace with
// each other, so none can gain more than the steady idle time of the busiest of them.
absl::flat_hash_map<uint32_t, int64_t> GainCeilings(const AnalysisContext& context) {
  const model::Trace& trace = context.trace;
  struct Device {
    absl::btree_map<uint32_t, uint64_t> launches;  // by thread
    uint32_t launching_thread = 0;  // the thread that launched the most; in a tie, the lowest id
  };
  absl::flat_hash_map<uint32_t, Device> devices;
  for (size_t row = 0; row < trace.records.operations.size(); ++row) {
    const format::Operation& operation = trace.records.operations[row];
    const uint32_t call = trace.operation_call[row];
    if (call == model::kNoRow) continue;
    Device& device = devices[trace.ShapeOf(operation).device];
    ++device.launches[trace.records.calls[call].thread];
  }
  const Steps& steps = context.steps;
  const int64_t span_ns =
      steps.steady_ns + steps.waiting.total_ns() + steps.late_warm_up.total_ns();
  const format::Interval steady{steps.steady_to_ns - span_ns, span_ns};
  absl::flat_hash_map<uint32_t, int64_t> busiest_ns;  // by thread
  for (auto& [index, device] : devices) {
    device.launching_thread = base::KeyOfLargest(device.launches);
    busiest_ns[device.launching_thread] =
        std::max(busiest_ns[device.launching_thread], context.BusyTime(index).Within(steady));
  }
  absl::flat_hash_map<uint32_t, int64_t> ceilings;
  for (const auto& [index, device] : devices)
    ceilings[index] = steps.steady_ns - busiest_ns[device.launching_thread];
  return ceilings;
}

}  // namespace

std::vector<Finding> FindStalls(const AnalysisContext& context) {
  absl::flat_hash_map<uint32_t, int64_t> ceilings_ns = GainCeilings(context);
  std::vector<Finding> findings;
  if (!context.idle.summed.empty()) {
    findings.emplace_back(FindingKind::kTooManyDevices, evidence::SkippedDevices{kMaxSplitDevices})
        .count = context.idle.summed.size();
    findings = WithIds(std::move(findings));
  }
  for (const auto& [device, pieces] : context.idle.pieces) {
    const IdleAttribution attribution = AttributeIdleTime(context, device);
    const int64_t ceiling_ns = ceilings_ns[device];
    for (const auto find : {FindBlockingCallStalls, FindHostBoundStalls}) {
      for (Finding& finding : WithIds(find(context, attribution, ceiling_ns))) {
        if (finding.worst) finding.worst->device = device;
        findings.push_back(std::move(finding));
      }
    }
  }
  return RankFindings(std::move(findings));
}

}  // namespace gpuscope::analysis
