// The clocks that the library reads, and a wait that polls.
#pragma once

#include <cstdint>
#include <ctime>

namespace gpuscope::base {

inline int64_t ReadClockNs(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return now.tv_sec * int64_t{1'000'000'000} + now.tv_nsec;
}

inline int64_t MonotonicNs() { return ReadClockNs(CLOCK_MONOTONIC); }
inline int64_t RealtimeNs() { return ReadClockNs(CLOCK_REALTIME); }

inline constexpr int64_t kMillisecondNs = 1'000'000;
inline constexpr int64_t kSecondNs = 1000 * kMillisecondNs;

// Polls until `done()`, and returns false if that takes over `timeout_ns`. With no lock involved,
// it cannot deadlock when a host calls exit from a signal handler.
template <class Condition>
bool WaitUntil(int64_t timeout_ns, Condition done) {
  const int64_t deadline_ns = MonotonicNs() + timeout_ns;
  while (!done()) {
    if (MonotonicNs() >= deadline_ns) return false;
    const timespec pause{0, kMillisecondNs / 5};
    nanosleep(&pause, nullptr);
  }
  return true;
}

// Decides what Ticks() reads. Call once, before any other thread can record.
void ChooseTickSource();

// Whether Ticks() is the processor's cycle counter; otherwise it is MonotonicNs().
extern bool ticks_are_cycles;

// The cheapest clock that all cores agree on. Scopes take their timestamps from it.
inline uint64_t Ticks() {
#ifdef __x86_64__
  if (ticks_are_cycles) return __builtin_ia32_rdtsc();
#endif
  return static_cast<uint64_t>(MonotonicNs());
}

}  // namespace gpuscope::base
