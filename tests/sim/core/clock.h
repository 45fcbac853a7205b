// Two clocks. Work is scheduled on the machine clock, which is CLOCK_MONOTONIC. Records and the
// log carry the CUPTI clock, which runs at the same rate but starts elsewhere and can step.
#pragma once

#include <cstdint>

namespace sim {

// A machine time that no test lives to see, and that can be added to without overflow.
inline constexpr uint64_t kNeverNs = uint64_t{1} << 62;

// An interval on the machine clock.
struct Span {
  uint64_t start_ns = 0;
  uint64_t end_ns = 0;
};

uint64_t NowNs();
void SleepUntil(uint64_t machine_ns);

uint64_t CuptiNowNs();
uint64_t ToCuptiNs(uint64_t machine_ns);

// Applies the configured step to all times after `machine_ns`.
void StepCuptiClockAfter(uint64_t machine_ns);

// Sets the CUPTI clock. CuptiNowNs() then runs on, and stands still once it reaches `limit_ns`.
void SetCuptiClock(uint64_t now_ns, uint64_t limit_ns = UINT64_MAX);

}  // namespace sim
