#include "core/clock.h"

#include <algorithm>
#include <atomic>
#include <ctime>

#include "core/settings.h"

namespace sim {
namespace {

constexpr uint64_t kSecondNs = 1'000'000'000;

uint64_t ReadNs(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return time.tv_sec * kSecondNs + time.tv_nsec;
}

// From the tightest of a few tries. Real CUPTI reads this very clock, and clients rely on that.
uint64_t RealtimeOffsetNs() {
  uint64_t offset_ns = 0;
  uint64_t tightest_ns = UINT64_MAX;
  for (int attempt = 0; attempt < 10; ++attempt) {
    const uint64_t before_ns = ReadNs(CLOCK_MONOTONIC);
    const uint64_t real_ns = ReadNs(CLOCK_REALTIME);
    const uint64_t elapsed_ns = ReadNs(CLOCK_MONOTONIC) - before_ns;
    if (elapsed_ns < tightest_ns) offset_ns = real_ns - before_ns - elapsed_ns / 2;
    tightest_ns = std::min(tightest_ns, elapsed_ns);
  }
  return offset_ns;
}

// CUPTI time less machine time, modulo 2^64.
std::atomic<uint64_t>& OffsetNs() {
  static std::atomic<uint64_t> offset_ns = [] {
    const auto& start_ns = GetSettings().clock_start_ns;
    return start_ns ? *start_ns - NowNs() : RealtimeOffsetNs();
  }();
  return offset_ns;
}

std::atomic<uint64_t> step_after_ns{UINT64_MAX};
std::atomic<uint64_t> clock_limit_ns{UINT64_MAX};

}  // namespace

uint64_t NowNs() { return ReadNs(CLOCK_MONOTONIC); }

void SleepUntil(uint64_t machine_ns) {
  // The kernel's timers fire late by more than most kernels last, so the end is a busy wait.
  constexpr uint64_t kSpinNs = 80'000;
  for (uint64_t now_ns = NowNs(); now_ns < machine_ns; now_ns = NowNs()) {
    if (machine_ns - now_ns <= kSpinNs) continue;
    const uint64_t wake_ns = machine_ns - kSpinNs;
    const timespec wake{static_cast<time_t>(wake_ns / kSecondNs),
                        static_cast<long>(wake_ns % kSecondNs)};
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &wake, nullptr);
  }
}

uint64_t CuptiNowNs() {
  OffsetNs();  // The clock starts at its first use, which must precede the reading.
  return std::min(ToCuptiNs(NowNs()), clock_limit_ns.load());
}

uint64_t ToCuptiNs(uint64_t machine_ns) {
  return machine_ns + OffsetNs() + (machine_ns > step_after_ns ? GetSettings().clock_step_ns : 0);
}

void StepCuptiClockAfter(uint64_t machine_ns) { step_after_ns = machine_ns; }

void SetCuptiClock(uint64_t now_ns, uint64_t limit_ns) {
  OffsetNs() = now_ns - NowNs();
  clock_limit_ns = limit_ns;
}

}  // namespace sim
