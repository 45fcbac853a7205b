#include "runtime/off_cpu/sampler.h"

#include <poll.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>

#include "absl/algorithm/container.h"
#include "core/base/clock.h"
#include "runtime/off_cpu/freeze.h"
#include "runtime/os/file_thread.h"

namespace gpuscope::runtime {
namespace {

constexpr int kSleepMs = 4;
constexpr int64_t kSleepNs = kSleepMs * base::kMillisecondNs;
constexpr int64_t kThreadPeriodNs = 20 * base::kMillisecondNs;
constexpr int64_t kIdlePeriodNs = 10 * base::kMillisecondNs;
constexpr size_t kMaxWaitingSamples = 512;  // reached only while the flusher waits for the disk

int64_t VoluntarySwitches() {
  rusage usage{};
  getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_nvcsw;
}

}  // namespace

// Switches are counted on both sides of the time, since a stop can come between any two reads.
struct OffCpuSampler::Reading {
  int64_t switches_before = VoluntarySwitches();
  int64_t monotonic_ns = base::MonotonicNs();
  uint64_t ticks = base::Ticks();
  int64_t switches_after = VoluntarySwitches();
};

void OffCpuSampler::Watch(const Threads& threads) {
  if (!wanted_ || !schedule_.AnyUnfinished()) return;
  {
    const std::lock_guard lock(mutex_);
    threads_ = threads;
  }
  if (worker_.started() || worker_.stop_requested()) return;
  samples_.reserve(kMaxWaitingSamples);
  new_samples_.reserve(kMaxWaitingSamples);
  worker_.Start("gpuscope-sched", [this] { Run(); }).IgnoreError();  // the next call tries again
}

std::vector<OffCpuSampler::Sample> OffCpuSampler::TakeSamples() {
  const std::lock_guard lock(mutex_);
  std::vector<Sample> taken = samples_;
  samples_.clear();
  return taken;
}

void OffCpuSampler::Run() {
  reads_files_ = LeaveHostsDescriptors();
  if (reads_files_) {
    throttled_ = TimeCounter::Throttled();
    own_run_delay_ = TimeCounter::RunDelay(static_cast<uint32_t>(syscall(SYS_gettid)));
  }
  do {
    if (schedule_.AnyUnfinished()) SampleWhileCapturing();
  } while (worker_.NextRound(kIdlePeriodNs));
}

void OffCpuSampler::SampleWhileCapturing() {
  own_run_delay_.TakeNs();
  throttled_.TakeNs();
  Reading before;
  int64_t threads_sampled_ns = before.monotonic_ns;
  int64_t frozen_ns = 0;  // since then
  while (schedule_.AnyUnfinished() && !worker_.stop_requested()) {
    // The freezer of cgroups version 1 would leave a thread in a futex asleep, but wakes this one.
    poll(nullptr, 0, kSleepMs);
    const Reading now;
    frozen_ns += SampleFreeze(before, now);
    before = now;
    if (const int64_t period_ns = now.monotonic_ns - threads_sampled_ns;
        period_ns >= kThreadPeriodNs) {
      SampleThreads(now, period_ns, frozen_ns);
      threads_sampled_ns = now.monotonic_ns;
      frozen_ns = 0;
    }
    HandOver();
    FollowThreads(wanted_threads_);
  }
  watched_.clear();
}

int64_t OffCpuSampler::SampleFreeze(const Reading& before, const Reading& now) {
  Sleep sleep;
  sleep.asked_ns = kSleepNs;
  sleep.elapsed_ns = now.monotonic_ns - before.monotonic_ns;
  sleep.run_delay_ns = own_run_delay_.TakeNs();
  sleep.voluntary_switches = now.switches_after - before.switches_before;
  // This file is costly to read, and it hardly grows while the thread is on time.
  if (sleep.elapsed_ns >= kSleepNs + kMinOffCpuNs) sleep.throttled_ns = throttled_.TakeNs();
  const int64_t frozen_ns = FrozenNs(sleep);
  if (frozen_ns > 0) Add({now.ticks, sleep.elapsed_ns, frozen_ns, 0});
  return frozen_ns;
}

void OffCpuSampler::SampleThreads(const Reading& now, int64_t period_ns, int64_t frozen_ns) {
  for (WatchedThread& watched : watched_) {
    const int64_t delay_ns = watched.run_delay.TakeNs();
    // A quota's time may be in the delay too, and has its own sample.
    const int64_t off_ns = delay_ns - frozen_ns;
    // The waits ended in this period, but the first may have begun before it.
    if (off_ns >= kMinOffCpuNs) Add({now.ticks, period_ns + delay_ns, off_ns, watched.thread});
  }
}

void OffCpuSampler::FollowThreads(const Threads& threads) {
  if (!reads_files_) return;
  const auto is_gone = [&](const WatchedThread& watched) {
    return !absl::c_linear_search(threads, watched.thread);
  };
  watched_.erase(std::remove_if(watched_.begin(), watched_.end(), is_gone), watched_.end());
  for (const uint32_t thread : threads) {
    const auto is_it = [&](const WatchedThread& watched) { return watched.thread == thread; };
    if (absl::c_none_of(watched_, is_it))
      watched_.push_back({thread, TimeCounter::RunDelay(thread)});
  }
}

void OffCpuSampler::Add(const Sample& sample) {
  if (new_samples_.size() < kMaxWaitingSamples) new_samples_.push_back(sample);
}

void OffCpuSampler::HandOver() {
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock.owns_lock()) return;
  wanted_threads_ = threads_;
  if (samples_.size() + new_samples_.size() > kMaxWaitingSamples) return;
  samples_.insert(samples_.end(), new_samples_.begin(), new_samples_.end());
  new_samples_.clear();
}

}  // namespace gpuscope::runtime
