#include "tools/analysis/idle/idle.h"

#include <utility>

#include "absl/algorithm/container.h"
#include "core/model/devices.h"
#include "core/model/pageable.h"
#include "tools/analysis/idle/gaps.h"

namespace gpuscope::analysis {
namespace {

using cuda_api::CallRole;
using model::kNoRow;

void MarkBlockingCalls(const model::Trace& trace, const std::vector<CallRole>& roles, Idle& idle) {
  std::vector<uint32_t> call_copy(roles.size(), kNoRow);  // the first that it made
  for (auto row = static_cast<uint32_t>(trace.records.operations.size()); row-- > 0;) {
    const uint32_t call = trace.operation_call[row];
    if (call != kNoRow &&
        trace.ShapeOf(trace.records.operations[row]).kind == pb::OPERATION_MEMCPY) {
      call_copy[call] = row;
    }
  }
  idle.call_blocks.resize(roles.size());
  for (size_t call = 0; call < roles.size(); ++call) {
    const CallRole role = roles[call];
    const format::Shape& copy = call_copy[call] == kNoRow
                                    ? trace.records.shapes[0]
                                    : trace.ShapeOf(trace.records.operations[call_copy[call]]);
    const bool stays_on_devices =
        copy.direction == pb::COPY_DTOD || copy.direction == pb::COPY_PTOP;
    idle.call_blocks[call] = role == CallRole::kSync || role == CallRole::kAllocate ||
                             role == CallRole::kFree ||
                             (role == CallRole::kCopy && !stays_on_devices) ||
                             (role == CallRole::kAsyncCopy && model::IsPageableCopy(copy));
  }
}

// Lists, with empty totals, all but the kMaxSplitDevices idlest devices. In a tie, the lower index
// is split.
absl::btree_map<uint32_t, IdleTotals> DevicesToSum(const model::Trace& trace) {
  if (model::ActiveDevices(trace.records).size() <= kMaxSplitDevices) return {};
  absl::btree_map<uint32_t, int64_t> idle_ns;
  ForEachIdleGap(trace, [&](const IdleGap& gap) { idle_ns[gap.device] += gap.duration_ns; });
  std::vector<std::pair<uint32_t, int64_t>> idlest(idle_ns.begin(), idle_ns.end());
  absl::c_stable_sort(idlest, [](const auto& a, const auto& b) { return a.second > b.second; });
  absl::btree_map<uint32_t, IdleTotals> summed;
  for (size_t i = kMaxSplitDevices; i < idlest.size(); ++i) summed[idlest[i].first];
  return summed;
}

}  // namespace

absl::string_view IdleCauseName(IdleCause cause) {
  static constexpr absl::string_view kNames[kIdleCauses] = {
      "blocking_call",    "allocation",     "graph_building", "launching", "host_code",
      "waiting_for_work", "launch_latency", "other_stream",   "unknown"};
  return kNames[static_cast<size_t>(cause)];
}

Idle SplitIdle(const model::Trace& trace, const std::vector<CallRole>& call_role,
               const Steps& steps) {
  Idle idle;
  MarkBlockingCalls(trace, call_role, idle);
  idle.summed = DevicesToSum(trace);
  GapSplitter splitter(trace, call_role, idle.call_blocks);
  GapSummer summer(trace, steps, splitter);
  ForEachIdleGap(trace, [&](const IdleGap& gap) {
    if (splitter.MayHideWork(gap)) idle.after_unknown_time.push_back(gap.operation);
    if (const auto summed = idle.summed.find(gap.device); summed != idle.summed.end()) {
      return summer.Add(gap, summed->second);
    }
    IdlePieces& pieces = idle.pieces[gap.device];
    splitter.Split(gap, gap, [&](const IdlePiece& piece) { pieces.Add(piece); });
  });
  idle.working = splitter.working();
  return idle;
}

}  // namespace gpuscope::analysis
