// Follows the launches whose records CUPTI has not yet delivered, for a crash file. CUPTI's buffers
// die with the process, and the record of running work is always among them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "core/events/batch.h"
#include "core/events/open_calls.h"

namespace gpuscope::events {

class PendingLaunches {
 public:
  explicit PendingLaunches(size_t budget_bytes) : budget_bytes_(budget_bytes) {}

  // The event is a kLaunch.
  void Begin(BegunCall call);
  // The thread's latest launch has returned.
  void Return(uint32_t thread, int64_t time_ns, bool succeeded);
  // The event is a kWaitReturned, so the work launched before the wait has finished.
  void NoteWait(const EventView& event);

  // Forgets the launches whose operations are in `batch`. Any other that returned before
  // `settled_ns` has had its record lost and counted, unless a forced flush has shown that it is
  // still running.
  void Settle(const Batch& batch, int64_t settled_ns);

  // Adds a call and an unfinished operation for each launch that is not known to have finished.
  // Call it last.
  void Restate(format::Records& to);
  // How many launches have no record, whether or not their work has finished.
  uint64_t CountWithoutRecord() const { return in_call_.size() + unrecorded_.size() + unlisted_; }

  void Save(crashpb::Decoder& to);
  void Restore(const crashpb::Decoder& from);

 private:
  struct Launch {
    BegunCall call;
    int64_t returned_ns;  // CUPTI may take the buffer for its record at any time until then
    bool seen_running = false;
  };
  struct Unrecorded {
    uint64_t correlation;
    int64_t returned_ns;
  };

  void Add(BegunCall call, int64_t returned_ns);
  template <class Condition>
  void ForgetIf(Condition forgets);
  void ForgetFinished();
  void KeepWithinBudget();

  const size_t budget_bytes_;
  absl::flat_hash_map<uint32_t, BegunCall> in_call_;  // by thread
  std::vector<Launch> unfinished_;
  size_t unfinished_bytes_ = 0;
  // By context and stream: when the latest wait that has returned began.
  absl::flat_hash_map<std::pair<uint64_t, uint64_t>, uint64_t> waited_ticks_;
  std::vector<Unrecorded> unrecorded_;
  uint64_t unlisted_ = 0;  // did not fit in unrecorded_
  int64_t last_unlisted_ns_ = 0;
};

}  // namespace gpuscope::events
