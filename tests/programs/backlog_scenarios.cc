// Programs whose GPU work is still running when it matters.
#include <cuda_profiler_api.h>
#include <gpuscope/gpuscope.h>

#include <cstdio>
#include <fstream>
#include <string>

#include "programs/cuda_work.h"
#include "programs/faulty_system.h"
#include "programs/flushing.h"
#include "programs/scenario.h"

namespace {

constexpr uint64_t kEndlessNs = 3'600'000'000'000;

// The test's machine may be too busy to make it in the time that a small pool lasts.
void AwaitSpillFile() {
  for (int waited_ms = 0;; waited_ms += 5, SleepMs(5)) {
    Require(waited_ms < 60'000, "a nameless file is mapped");
    std::ifstream maps("/proc/self/maps");
    for (std::string line; std::getline(maps, line);) {
      if (line.find(" rw-s ") != line.npos && line.find("(deleted)") != line.npos) return;
    }
  }
}

cudaStream_t StartLongKernel(uint64_t duration_ns) {
  cudaStream_t stream = NewStream();
  GPUSCOPE("long");
  Spin(duration_ns, stream);
  return stream;
}

void KeepBusy(const char* scope, int64_t launches, cudaStream_t stream) {
  GPUSCOPE(scope);
  for (; launches > 0; --launches) Spin(100, stream);
  Check(cudaStreamSynchronize(stream));
}

}  // namespace

// Arguments: the kernel's milliseconds, thousands of launches, and whether to wait for a file. In
// any mode, the capture ends while the kernel runs. Prints the most that resident memory grew, in
// KiB.
SCENARIO(long_kernel_beside_busy_stream) {
  cudaStream_t busy = NewStream();
  const int64_t before_kib = ProcessStatus("VmRSS");
  gpuscope::Start();
  KeepBusy("first", 1, busy);
  if (NumberArgument(2) != 0) AwaitSpillFile();
  cudaStream_t slow = StartLongKernel(NumberArgument(0) * 1'000'000);
  for (int64_t i = 0; i < NumberArgument(1); ++i) {
    KeepBusy("busy", 1000, busy);
    // On a very slow machine. The flusher need not keep up with the rest.
    if (cudaStreamQuery(slow) == cudaSuccess) FlushUntilDone();
  }
  gpuscope::Snapshot("done");
  gpuscope::Stop();
  Check(cudaStreamSynchronize(slow));
  for (int i = 0; i < 2; ++i) FlushUntilDone();
  std::printf("%ld\n", ProcessStatus("VmHWM") - before_kib);
}

// The host keeps step with the flusher as that reads a backlog: 100 KB of scopes for each write.
// Prints how many scopes that made.
SCENARIO(scopes_while_a_backlog_is_read) {
  cudaStream_t busy = NewStream();
  KeepBusy("first", 1, busy);
  AwaitSpillFile();
  cudaStream_t slow = StartLongKernel(4'000'000'000);
  for (int i = 0; i < 250; ++i) {
    KeepBusy("busy", 1000, busy);
    if (cudaStreamQuery(slow) == cudaSuccess) FlushUntilDone();
  }
  SetDisk(Disk::kStalled);
  Check(cudaStreamSynchronize(slow));
  const std::string text(1000, 'x');
  int scopes = 0;
  for (int polls = 0; scopes < 7000 && polls < 3000; ++polls, SleepMs(1)) {
    if (!PassOneWrite()) continue;
    for (int i = 0; i < 100; ++i, ++scopes) GPUSCOPE("meanwhile", "text", text);
  }
  SetDisk(Disk::kSound);
  for (int i = 0; i < 2; ++i) FlushUntilDone();
  std::printf("%d\n", scopes);
}

// Far more records than the smallest ring holds pile up after the trigger.
SCENARIO(snapshot_before_a_backlog) {
  cudaStream_t busy = NewStream();
  KeepBusy("first", 1, busy);
  AwaitSpillFile();
  cudaStream_t slow = StartLongKernel(4'000'000'000);
  KeepBusy("early", 10, busy);
  gpuscope::Snapshot("early");
  KeepBusy("busy", 400'000, busy);
  Check(cudaStreamSynchronize(slow));
  for (int i = 0; i < 2; ++i) FlushUntilDone();
}

// Argument: whether to wait for a file. It never ends.
SCENARIO(hang_before_a_backlog) {
  cudaStream_t busy = NewStream();
  KeepBusy("first", 1, busy);
  if (NumberArgument(0) != 0) AwaitSpillFile();
  StartLongKernel(kEndlessNs);
  for (int i = 0; i < 400; ++i) {
    KeepBusy("busy", 1000, busy);
    // These push the launch out of the ring.
    for (int k = 0; k < 1000; ++k) GPUSCOPE("host", "number", (i * 1000U + k) * 2654435761U);
  }
  for (;; SleepMs(10)) KeepBusy("busy", 1, busy);
}

// Arguments: how many launches follow the first 5,000, and whether to wait for a file.
SCENARIO(endless_kernel_beside_busy_stream) {
  cudaStream_t busy = NewStream();
  if (NumberArgument(1) != 0) AwaitSpillFile();
  StartLongKernel(kEndlessNs);
  KeepBusy("busy", 5000, busy);
  FlushUntilDone();
  SleepMs(1100);
  KeepBusy("busy", NumberArgument(0), busy);
  for (int i = 0; i < 4; ++i) FlushUntilDone();
  KeepBusy("after", 5, busy);
}

// The library gives up on the kernel 25 s after the stop, and would give up on the capture at 30.
SCENARIO(stop_behind_endless_kernel) {
  cudaStream_t busy = NewStream();
  StartLongKernel(kEndlessNs);
  KeepBusy("busy", 5000, busy);
  gpuscope::Stop();
  SleepMs(28'000);
}

// Three captures. Each is paused, where it can be, while this thread is inside a synchronize.
SCENARIO(captures_that_pause_inside_a_call) {
  cudaStream_t busy = NewStream();
  cudaStream_t slow = NewStream();
  for (const char* capture : {"one", "two", "three"}) {
    Spin(150'000'000, slow);
    SleepMs(1);  // so that it starts before the capture
    Check(cudaProfilerStart());
    KeepBusy(capture, 10, busy);
    Check(cudaProfilerStop());
    Check(cudaStreamSynchronize(slow));
    for (int i = 0; i < 4; ++i) FlushUntilDone();
  }
}
