// Chooses the launches whose stacks are taken. A launch has a callback only while a window is open:
// a long one as each capture starts, and then short ones with pauses between them.
#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>

#include "core/base/clock.h"

namespace gpuscope::runtime {

class LaunchSampler {
 public:
  // The first window has no limit in time, since a program may take minutes to reach its first
  // step.
  static constexpr int64_t kFirstWindowLaunches = 8192;
  static constexpr int64_t kLaterWindowLaunches = 2048;
  static constexpr int64_t kLaterWindowNs = 100 * base::kMillisecondNs;  // from its first launch
  static constexpr int64_t kPauseNs = 2 * base::kSecondNs;

  // No window has more than `max_launches`.
  explicit LaunchSampler(int64_t max_launches) : max_launches_(max_launches) {}

  // For the callback of a launch, on any thread: whether to take its stack.
  bool Take() {
    return launches_left_.load(std::memory_order_relaxed) > 0 &&
           launches_left_.fetch_sub(1, std::memory_order_relaxed) > 0;
  }

  // For any thread. The next Advance opens a first window.
  void Restart() { restarts_ = true; }

  // Opens or closes the window as is due, and returns whether it is open. For one thread at a time.
  bool Advance(int64_t now_ns) {
    if (restarts_.exchange(false)) {
      Open(Phase::kFirstWindow, kFirstWindowLaunches);
    } else if (phase_ == Phase::kPaused) {
      if (now_ns >= due_ns_) Open(Phase::kAwaitingLaunch, kLaterWindowLaunches);
    } else if (launches_left_ <= 0 || (phase_ == Phase::kLaterWindow && now_ns >= due_ns_)) {
      launches_left_ = 0;
      phase_ = Phase::kPaused;
      due_ns_ = now_ns + kPauseNs;
    } else if (phase_ == Phase::kAwaitingLaunch && launches_left_ < window_launches_) {
      phase_ = Phase::kLaterWindow;
      due_ns_ = now_ns + kLaterWindowNs;
    }
    return phase_ != Phase::kPaused;
  }

 private:
  enum class Phase : uint8_t { kFirstWindow, kPaused, kAwaitingLaunch, kLaterWindow };

  void Open(Phase phase, int64_t launches) {
    phase_ = phase;
    launches_left_ = window_launches_ = std::min(launches, max_launches_);
  }

  const int64_t max_launches_;
  std::atomic<bool> restarts_{true};
  std::atomic<int64_t> launches_left_{0};
  Phase phase_ = Phase::kPaused;
  int64_t window_launches_ = 0;
  int64_t due_ns_ = 0;  // the end of a pause, or of a later window
};

}  // namespace gpuscope::runtime
