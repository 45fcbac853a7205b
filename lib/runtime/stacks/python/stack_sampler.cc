#include "runtime/stacks/python/stack_sampler.h"

#include "core/base/clock.h"
#include "runtime/os/file_thread.h"

namespace gpuscope::runtime::python {
namespace {

// A thread that has made no CUDA call for this long is idle, or gone.
constexpr int64_t kFollowedNs = 10 * base::kSecondNs;
// Sampling takes at most one part in this many of a core.
constexpr int64_t kPauseForEachBusyNs = 100;
constexpr size_t kCopiedBytes = 512 << 10;  // for one stack; few pages of it are ever used

int64_t ThreadCpuNs() { return base::ReadClockNs(CLOCK_THREAD_CPUTIME_ID); }

}  // namespace

std::vector<StackSampler::Sample> StackSampler::Take() {
  const int64_t now_ns = base::MonotonicNs();
  const RunningThreads::List threads = reader_.threads().SeenSince(now_ns - kFollowedNs);
  std::vector<Sample> samples;
  if (threads.empty() || now_ns < due_ns_) return samples;
  if (!copies_) copies_.emplace(kCopiedBytes);
  const absl::Span<char> buffer(copies_->data(), kCopiedBytes);
  FileThread::Run([&] {
    const int64_t start_ns = ThreadCpuNs();
    for (const RunningThread& thread : threads) {
      CopiedMemory memory(buffer);
      events::Frame frames[events::kMaxPythonFrames];
      const uint64_t ticks = base::Ticks();
      const size_t depth = reader_.ReadOther(thread, memory, absl::MakeSpan(frames));
      if (depth > 0) samples.push_back({ticks, thread.thread, {frames, frames + depth}});
    }
    due_ns_ = now_ns + (ThreadCpuNs() - start_ns) * kPauseForEachBusyNs;
  });
  return samples;
}

}  // namespace gpuscope::runtime::python
