// Puts scope ticks and CUPTI's timestamps on one steady timeline.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <vector>

namespace gpuscope::events {

// One instant, read on each clock. The source clock is the one that stamps CUPTI's records. It can
// step, that is, jump, as when the wall time is set.
struct ClockReading {
  uint64_t ticks = 0;
  int64_t source_ns = 0;
  int64_t monotonic_ns = 0;
  int64_t uncertainty_ns = 0;
};

// Keeps the tightest of a few tries, since the thread can be preempted between two reads.
ClockReading ReadClocks(const std::function<int64_t()>& read_source_ns);

// Trace time is source time with its steps removed; without a step the two are equal. A source
// clock that would put the start of the run outside the times that a trace can hold counts as a
// step.
class TraceClock {
 public:
  struct Sample {
    uint64_t ticks;
    int64_t trace_ns;
  };

  explicit TraceClock(const ClockReading& first);
  // A clock that converts ticks as one with these samples did, and takes no more readings.
  TraceClock(Sample oldest, Sample latest);

  // Add a reading taken after the events to be converted, so that their times are interpolated,
  // never extrapolated.
  void Add(const ClockReading& reading);

  int64_t FromTicks(uint64_t ticks);
  int64_t FromSource(int64_t source_ns) {
    in_use_ = true;
    return source_ns + (epochs_.size() == 1 ? epochs_[0] : NearestEpoch(source_ns)).offset_ns;
  }

  // The trace time of the first reading.
  int64_t Origin() {
    in_use_ = true;
    return origin_ns_;
  }
  bool in_use() const { return in_use_; }
  const ClockReading& latest() const { return latest_; }
  int64_t latest_ns() const { return samples_.back().trace_ns; }
  // Unlike the conversions, these do not fix the timeline.
  int64_t origin_ns() const { return origin_ns_; }
  Sample oldest_sample() const { return samples_.front(); }
  Sample latest_sample() const { return samples_.back(); }

 private:
  // A stretch of source time between two steps.
  struct Epoch {
    int64_t first_source_ns;
    int64_t last_source_ns;
    int64_t offset_ns;
  };

  void HandleStep(int64_t step_ns, const ClockReading& after);
  const Epoch& NearestEpoch(int64_t source_ns) const;

  ClockReading latest_;
  int64_t origin_ns_;
  std::deque<Sample> samples_;
  std::vector<Epoch> epochs_;
  bool in_use_ = false;  // until a time is handed out, the timeline may still move with a step
};

}  // namespace gpuscope::events
