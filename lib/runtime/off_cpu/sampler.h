// The thread that notices when the process is frozen, or one of its threads waits for a CPU.
#pragma once

#include <cstddef>
#include <cstdint>
#include <mutex>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "core/base/settings.h"
#include "runtime/capture/schedule.h"
#include "runtime/off_cpu/scheduler_files.h"
#include "runtime/os/worker_thread.h"

namespace gpuscope::runtime {

// The thread takes any pause of its own for a sign of a freeze. So once it has started, it neither
// allocates nor waits for a lock.
class OffCpuSampler {
 public:
  static constexpr size_t kMaxThreads = 32;
  using Threads = absl::InlinedVector<uint32_t, kMaxThreads>;

  // A format::OffCpu whose end is still in ticks.
  struct Sample {
    uint64_t end_ticks;
    int64_t duration_ns;
    int64_t off_ns;
    uint32_t thread;
  };

  OffCpuSampler(const base::Settings& settings, const Schedule& schedule)
      : wanted_(!settings.left_out.Has(base::Detail::kOffCpu)), schedule_(schedule) {}

  // These two are for the flusher. Watch names the threads to sample, at most kMaxThreads. Its
  // first call during a capture starts the thread.
  void Watch(const Threads& threads);
  std::vector<Sample> TakeSamples();

  // Ends the thread, and does not wait for that.
  void Finish() { worker_.Stop(0); }

 private:
  struct Reading;
  struct WatchedThread {
    uint32_t thread;
    TimeCounter run_delay;
  };

  void Run();
  void SampleWhileCapturing();
  // Returns for how long the process was frozen between the two.
  int64_t SampleFreeze(const Reading& before, const Reading& now);
  void SampleThreads(const Reading& now, int64_t period_ns, int64_t frozen_ns);
  void FollowThreads(const Threads& threads);
  void Add(const Sample& sample);
  void HandOver();

  const bool wanted_;
  const Schedule& schedule_;
  WorkerThread worker_;
  std::mutex mutex_;  // guards the two below
  Threads threads_;
  std::vector<Sample> samples_;

  // For the sampler thread.
  bool reads_files_ = false;
  TimeCounter own_run_delay_;
  TimeCounter throttled_;
  absl::InlinedVector<WatchedThread, kMaxThreads> watched_;
  Threads wanted_threads_;
  std::vector<Sample> new_samples_;
};

}  // namespace gpuscope::runtime
