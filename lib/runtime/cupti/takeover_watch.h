// Notices a profiler that has taken CUPTI over without subscribing, which CUPTI allows.
#pragma once

#include <atomic>
#include <cmath>
#include <cstdint>
#include <utility>

#include "core/base/clock.h"
#include "core/events/trace_clock.h"

namespace gpuscope::runtime {

class TakeoverWatch {
 public:
  // For the flusher. Another profiler may give CUPTI a clock of its own, such as a cycle counter. A
  // clock that only stepped shows a wrong rate once; a replaced clock shows the same wrong rate
  // again and again.
  void NoteClock(const events::ClockReading& now) {
    const int64_t elapsed_ns = now.monotonic_ns - last_.monotonic_ns;
    if (elapsed_ns < base::kMillisecondNs + 100 * (now.uncertainty_ns + last_.uncertainty_ns)) {
      if (now.uncertainty_ns < last_.uncertainty_ns) last_ = now;
      return;
    }
    const double rate =
        (static_cast<double>(now.source_ns) - static_cast<double>(last_.source_ns)) /
        static_cast<double>(elapsed_ns);
    const bool repeats = std::abs(rate - 1) > 0.15 && std::abs(rate - rate_) <= 0.02 * rate;
    repeats_ = repeats ? repeats_ + 1 : 0;
    rate_ = rate;
    last_ = now;
    if (repeats_ == 3) clock_was_replaced_ = true;
  }
  bool clock_was_replaced() const { return clock_was_replaced_; }

  // For the controller. Whether more calls have returned than could have left records without CUPTI
  // taking or returning a buffer. It is true only the second time in a row, since a record can
  // follow its call's return.
  bool CallsLeaveNoRecords(uint64_t calls, uint64_t buffer_requests, size_t buffers_held,
                           size_t buffer_bytes) {
    if (std::pair(buffer_requests, buffers_held) != buffers_) {
      buffers_ = {buffer_requests, buffers_held};
      calls_ = calls;
      last_buffer_ticks_ = base::Ticks();
    }
    const uint64_t max_calls_in_buffer = buffer_bytes / 40;
    constexpr uint64_t kMargin = 16;
    const bool missing = calls - calls_ > kMargin + (buffers_held > 0 ? max_calls_in_buffer : 0);
    return std::exchange(suspected_, missing) && missing;
  }
  // When CUPTI was last seen to take or return a buffer.
  uint64_t last_buffer_ticks() const { return last_buffer_ticks_; }

 private:
  events::ClockReading last_;
  double rate_ = 1;
  int repeats_ = 0;
  std::atomic<bool> clock_was_replaced_{false};

  std::pair<uint64_t, size_t> buffers_;
  uint64_t calls_ = 0;
  uint64_t last_buffer_ticks_ = 0;
  bool suspected_ = false;
};

}  // namespace gpuscope::runtime
