#include "runtime/stacks/python/stack_sampler.h"

#include <sys/syscall.h>

#include <string>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "core/base/clock.h"
#include "core/base/files.h"
#include "runtime/os/file_thread.h"

namespace gpuscope::runtime::python {
namespace {

// A thread that has made no CUDA call for this long is idle, hung or gone.
constexpr int64_t kFollowedNs = 10 * base::kSecondNs;
// Sampling takes at most one part in this many of a core.
constexpr int64_t kPauseForEachBusyNs = 100;
constexpr size_t kCopiedBytes = 512 << 10;  // for one stack; few pages of it are ever used

int64_t ThreadCpuNs() { return base::ReadClockNs(CLOCK_THREAD_CPUTIME_ID); }

// The file gives the system call in which a thread sleeps, and its arguments, as in "202 0x7f3a".
bool WaitsForGil(uint32_t thread) {
  const std::string call =
      base::ReadSmallFile(absl::StrCat("/proc/self/task/", thread, "/syscall"));
  absl::string_view arguments = call;
  uintptr_t futex = 0;
  return absl::ConsumePrefix(&arguments, absl::StrCat(SYS_futex, " ")) &&
         absl::SimpleHexAtoi(arguments.substr(0, arguments.find(' ')), &futex) &&
         FoundInterpreter()->runtime_state.Contains(futex);
}

}  // namespace

std::vector<StackSampler::Sample> StackSampler::Take() {
  const int64_t now_ns = base::MonotonicNs();
  std::vector<Sample> samples;
  if (now_ns < due_ns_) return samples;
  const bool with_idle = follows_idle_ && now_ns >= idle_due_ns_;
  if (with_idle) idle_due_ns_ = now_ns + base::kSecondNs;
  const RunningThreads::List threads =
      reader_.threads().SeenSince(with_idle ? 0 : now_ns - kFollowedNs);
  if (threads.empty()) return samples;
  if (!copies_) copies_.emplace(kCopiedBytes);
  const absl::Span<char> buffer(copies_->data(), kCopiedBytes);
  FileThread::Run([&] {
    const int64_t start_ns = ThreadCpuNs();
    for (const RunningThread& thread : threads) {
      CopiedMemory memory(buffer);
      events::Frame frames[events::kMaxPythonFrames];
      const uint64_t ticks = base::Ticks();
      const size_t depth = reader_.ReadOther(thread, memory, absl::MakeSpan(frames));
      if (depth > 0)
        samples.push_back(
            {ticks, thread.thread, WaitsForGil(thread.thread), {frames, frames + depth}});
    }
    due_ns_ = now_ns + (ThreadCpuNs() - start_ns) * kPauseForEachBusyNs;
  });
  return samples;
}

}  // namespace gpuscope::runtime::python
