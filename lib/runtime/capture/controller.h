// The thread that starts and stops timed captures, and makes the CUPTI calls that may block.
#pragma once

#include <cstdint>
#include <functional>

#include "core/base/settings.h"
#include "runtime/capture/schedule.h"
#include "runtime/cupti/session.h"
#include "runtime/os/worker_thread.h"

namespace gpuscope::runtime {

// Every wait for the controller has a deadline, so a CUPTI call that hangs costs only this thread.
class Controller {
 public:
  struct Actions {
    std::function<void()> start_capture;
    std::function<void()> explain_why_not_attached;
    std::function<void()> follow_python;
    std::function<void()> end_process;
  };

  Controller(const base::Settings& settings, CuptiSession& cupti, Schedule& schedule,
             Actions actions);

  absl::Status StartThread();

  // For other threads. Each returns false if its wait ran out.
  bool FlushCupti(int64_t timeout_ns) { return worker_.RunRoundAndWait(timeout_ns); }
  // Collects the last GPU records, as the process exits.
  bool FinishGpu(int64_t timeout_ns) { return worker_.Stop(timeout_ns); }

 private:
  void Run();
  // Returns whether the process is to end: its last thread has, or a signal asks for it.
  bool RunRound();
  void FollowTimers(int64_t now_ns);
  void FreeBuffersIfStuck(int64_t now_ns);
  void CollectLastRecords();

  const base::Settings& settings_;
  CuptiSession& cupti_;
  Schedule& schedule_;
  const Actions actions_;
  WorkerThread worker_;

  // The rest belongs to the controller thread. Times are monotonic.
  const int64_t started_ns_;
  int64_t last_flush_ns_;
  bool awaits_delay_;
  // When the oldest buffer of CUPTI's backlog was lent; 0 without a backlog.
  uint64_t oldest_held_ticks_ = 0;
  int64_t stuck_since_ns_ = 0;
  int64_t awaited_since_ns_ = 0;
};

}  // namespace gpuscope::runtime
