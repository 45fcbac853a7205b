#include "tools/replay/builder/polls.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "core/model/frame_owners.h"

namespace gpuscope::replay {
namespace {

// Whether one of the thread's rows lies inside `time`, takes a good part of it, and is accepted.
template <class Row, class Accept>
bool HasLongRow(const std::vector<Row>& rows, uint32_t thread, const format::Interval& time,
                Accept accept) {
  const int64_t min_ns = std::max(time.duration_ns / 20, int64_t{100'000});
  auto row = absl::c_partition_point(rows, [&](const Row& one) {
    return std::pair(one.thread, one.start_ns) <= std::pair(thread, time.start_ns);
  });
  for (; row != rows.end() && row->thread == thread && row->start_ns < time.end_ns(); ++row) {
    if (row->duration_ns >= min_ns && row->end_ns() <= time.end_ns() && accept(*row)) return true;
  }
  return false;
}

}  // namespace

bool IsPollingLoop(const model::Trace& trace, uint32_t thread, const format::Interval& time,
                   uint64_t polls) {
  const format::Records& records = trace.records;
  const auto is_own_scope = [&](const format::Scope& scope) {
    return records.sites[scope.site].role == pb::SITE_USER;
  };
  const auto is_own_function = [&](const format::PythonFrame& frame) {
    return model::OwnerOfFunction(records, records.sites[frame.site]) ==
           model::FrameOwner::kProgram;
  };
  return polls >= 3 && !HasLongRow(records.scopes, thread, time, is_own_scope) &&
         !HasLongRow(records.python_frames, thread, time, is_own_function);
}

}  // namespace gpuscope::replay
