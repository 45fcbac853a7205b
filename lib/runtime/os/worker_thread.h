// A background thread that works in rounds, and that other threads can wake, wait for and stop.
//
//   worker.Start("gpuscope-flush", [&] {
//     while (worker.NextRound(period_ns)) DoOneRound();
//     DoLastRound();  // Stop waits for this too
//   });
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>

#include "absl/status/status.h"

namespace gpuscope::runtime {

// Takes no lock, so a host that calls exit from a signal handler cannot deadlock here. Every wait
// has a deadline, and ends early if the thread returns or throws. The object must outlive `body`.
class WorkerThread {
 public:
  // Call again only after a failure.
  absl::Status Start(const char* name, std::function<void()> body);
  bool started() const { return started_; }

  // For other threads.

  // Makes the next round begin without its pause.
  void Wake() { RequestRound(); }
  // Returns whether a round that began after this call ended in time.
  bool RunRoundAndWait(int64_t timeout_ns);
  // Makes NextRound return false, also in a thread that is started later. Returns whether the
  // thread ended in time, or was not running.
  bool Stop(int64_t timeout_ns);
  bool stop_requested() const { return stop_requested_; }

  // For the thread itself.

  // Ends the current round, sleeps for `pause_ns` or until woken, and begins the next round.
  // Returns false once Stop has been called: what the thread does after that is its last round.
  bool NextRound(int64_t pause_ns);
  // Whether another thread asked for the current round.
  bool round_was_requested() const { return begun_ != ended_; }
  // Ends the current round ahead of NextRound. RunRoundAndWait counts a last round only after this.
  void EndRound() { ended_ = begun_; }
  // Releases all waiters, as if the thread had ended.
  void MarkStopped() { running_ = false; }

 private:
  // Returns the number of the request.
  uint32_t RequestRound();

  // Requests are numbered. A round answers all that were made before it began.
  std::atomic<uint32_t> requested_{0};  // the newest request; also the futex of NextRound
  uint32_t begun_ = 0;                  // the newest that the current round answers
  std::atomic<uint32_t> ended_{0};      // the newest that a round has answered
  std::atomic<bool> started_{false};
  std::atomic<bool> running_{false};
  std::atomic<bool> stop_requested_{false};
};

}  // namespace gpuscope::runtime
