// Finds the gaps between a device's operations, and splits a gap into pieces by cause.
#pragma once

#include <cstdint>
#include <tuple>
#include <vector>

#include "absl/functional/function_ref.h"
#include "core/cuda_api/calls.h"
#include "core/model/interval_set.h"
#include "core/model/trace.h"
#include "tools/analysis/idle/pieces.h"

namespace gpuscope::analysis {

struct IdleGap : format::Interval {
  uint32_t device = 0;
  uint32_t operation = 0;  // that ended the gap; for a page migration, the nearest other one
  uint64_t previous_correlation = 0;  // of the previous operation on that operation's stream
};

// Visits the gaps of all devices, in order of their ends.
void ForEachIdleGap(const model::Trace& trace, absl::FunctionRef<void(const IdleGap&)> visit);

// A gap has three phases, any of which may be empty. Until the launch call of the next operation
// returns, the cause is whatever the launching thread was doing. Then comes any wait for another
// stream, and the rest has one cause, which is usually launch latency.
struct GapPhases {
  uint32_t thread = 0;
  format::Interval host, other_stream, rest;
  IdleCause cause_of_rest = IdleCause::kUnknown;
};

class GapSplitter {
 public:
  using Visitor = absl::FunctionRef<void(const IdlePiece&)>;

  // Both vectors are by call. All three arguments must outlive the splitter.
  GapSplitter(const model::Trace& trace, const std::vector<cuda_api::CallRole>& roles,
              const std::vector<bool>& call_blocks);

  // Whether work that the trace lacks may have run in the gap.
  bool MayHideWork(const IdleGap& gap) const;
  // The phases of `gap`, clipped to `time`.
  GapPhases PhasesOf(const IdleGap& gap, const format::Interval& time) const;
  // Visits the pieces of `gap`, clipped to `time`.
  void Split(const IdleGap& gap, const format::Interval& time, Visitor visit);
  // Divides `piece` by what the thread was doing, whether or not the program had work to do.
  void SplitThreadTime(uint32_t thread, IdlePiece piece, Visitor visit);

  // When the program had work to do. At other times, the host phase has cause_without_work().
  const model::IntervalSet& working() const { return working_; }
  IdleCause cause_without_work() const {
    return lacks_scopes_ ? IdleCause::kUnknown : IdleCause::kWaitingForWork;
  }

 private:
  // One call, or a whole stream capture from its begin to its end. It starts when its call does, or
  // when the thread's previous activity ends if that is later.
  struct Activity {
    int64_t end_ns;
    uint32_t thread;
    uint32_t call;
  };

  std::vector<Activity> ListActivities() const;
  int64_t EndOfStreamWait(const IdleGap& gap) const;

  const model::Trace& trace_;
  const std::vector<cuda_api::CallRole>& roles_;
  const std::vector<bool>& call_blocks_;
  const std::vector<Activity> activities_;  // in order of thread and time, and without overlap
  const model::IntervalSet working_;
  const model::IntervalSet lost_;
  const bool lost_at_unknown_time_;
  const bool lacks_scopes_;
  const bool lacks_stream_waits_;
  // Sorted tuples of context, stream and correlation id.
  std::vector<std::tuple<uint32_t, uint32_t, uint64_t>> stream_waits_;
  std::vector<int64_t> ends_ns_;  // sorted; of all operations
  size_t working_hint_ = 0, activity_hint_ = 0, scope_hint_ = 0;
};

}  // namespace gpuscope::analysis
