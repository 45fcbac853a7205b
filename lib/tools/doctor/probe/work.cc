// The probe's GPU workloads for the library to record, with scopes as a user would write them.
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/base/clock.h"
#include "gpuscope/gpuscope.h"
#include "tools/doctor/known_work.h"
#include "tools/doctor/probe/client.h"
#include "tools/doctor/probe/driver.h"
#include "tools/doctor/probe/tasks.h"

namespace gpuscope::probe {
namespace {

void RunKernels(const Gpu& gpu) {
  GPUSCOPE("kernels");
  for (const int64_t duration_ns : known_work::kSpinsNs) gpu.Spin(duration_ns);
  gpu.Wait();
}

void RunCopies(const Gpu& gpu) {
  const std::vector<char> pageable(known_work::kPageableUploadBytes);
  void* pinned = nullptr;
  CUdeviceptr memory = 0;
  GPUSCOPE_CU(cuMemHostAlloc, (&pinned, known_work::kPinnedUploadBytes, 0));
  GPUSCOPE_CU(cuMemAlloc, (&memory, known_work::kPinnedUploadBytes));
  {
    GPUSCOPE("copies");
    GPUSCOPE_CU(cuMemcpyHtoDAsync, (memory, pinned, known_work::kPinnedUploadBytes, gpu.stream()));
    GPUSCOPE_CU(cuMemcpyHtoDAsync, (memory, pageable.data(), pageable.size(), gpu.stream()));
    GPUSCOPE_CU(cuMemcpyAsync, (memory + known_work::kDeviceCopyBytes, memory,
                                known_work::kDeviceCopyBytes, gpu.stream()));
    GPUSCOPE_CU(cuMemsetD8Async, (memory, 1, known_work::kFillBytes, gpu.stream()));
    GPUSCOPE_CU(cuMemcpyDtoHAsync, (pinned, memory, known_work::kDownloadBytes, gpu.stream()));
    gpu.Wait();
  }
  GPUSCOPE_CU(cuMemFree, (memory));
  GPUSCOPE_CU(cuMemFreeHost, (pinned));
}

// Each sync follows a kernel, so that it has something to wait for.
void RunSyncs(const Gpu& gpu) {
  GPUSCOPE("syncs");
  gpu.Spin(known_work::kSpinsNs[0]);
  GPUSCOPE_CU(cuEventSynchronize, (gpu.RecordEvent()));
  gpu.Spin(known_work::kSpinsNs[0]);
  gpu.Wait();
  gpu.Spin(known_work::kSpinsNs[0]);
  GPUSCOPE_CU(cuCtxSynchronize, ());
}

void RunAllocations() {
  GPUSCOPE("allocations");
  CUdeviceptr memory = 0;
  GPUSCOPE_CU(cuMemAlloc, (&memory, known_work::kAllocationBytes));
  GPUSCOPE_CU(cuMemFree, (memory));
}

void RunGraph(const Gpu& gpu) {
  GPUSCOPE("graph");
  CUgraphExec graph = Instantiate(gpu.Capture([&] {
    GPUSCOPE("captured");
    for (int node = 0; node < known_work::kGraphNodes; ++node) gpu.Spin(10'000);
  }));
  for (int replay = 0; replay < known_work::kGraphReplays; ++replay) gpu.Replay(graph);
  gpu.Wait();
}

// Repeats `step`, which queues `units` launches or replays, and returns the time for one unit.
template <class Step>
double TimePerUnitNs(const Gpu& gpu, int64_t loop_ns, int units, Step step) {
  // Bounds the queue, and so the time that the loop can overrun.
  constexpr int kStepsBetweenWaits = 10;
  const auto run_for = [&](int64_t duration_ns) {
    const int64_t start_ns = base::MonotonicNs();
    int64_t steps = 0;
    do {
      for (int i = 0; i < kStepsBetweenWaits; ++i, ++steps) {
        GPUSCOPE("step");
        step();
      }
      gpu.Wait();
    } while (base::MonotonicNs() - start_ns < duration_ns);
    return static_cast<double>(base::MonotonicNs() - start_ns) / static_cast<double>(steps * units);
  };
  run_for(loop_ns / 5);  // warms up
  return run_for(loop_ns);
}

}  // namespace

void RunKnownWork(const Arguments&) {
  for (int ordinal = 0, count = CountDevices(); ordinal < count; ++ordinal) {
    const Gpu gpu(ordinal);
    const Scope device(absl::StrCat("device ", ordinal));
    RunKernels(gpu);
    RunCopies(gpu);
    RunSyncs(gpu);
    RunAllocations();
    RunGraph(gpu);
  }
}

void ExitWhileBusy(const Arguments&) {
  const Gpu gpu;
  for (int i = 0; i < known_work::kLastKernels; ++i) gpu.Spin(5 * base::kMillisecondNs);
}

void RunGraphInstances(const Arguments&) {
  constexpr int kInstances = 2;
  const Gpu gpu;
  CUgraph source = gpu.Capture([&] {
    GPUSCOPE("captured");
    for (int node = 0; node < known_work::kGraphNodes; ++node) gpu.Spin(1000);
  });
  for (int instance = 0; instance < kInstances; ++instance) {
    GPUSCOPE("replay");
    gpu.Replay(Instantiate(source));
  }
  gpu.Wait();
  EmitFacts({{"launched", kInstances * known_work::kGraphNodes}});
}

void TimeLoops(const Arguments& arguments) {
  constexpr int kKernelsPerStep = 20;
  const int64_t loop_ns = MillisecondsAsNs(ArgumentAt(arguments, 0));
  const bool bare = ArgumentAt(arguments, 1) == "bare";
  if (bare) Attach(kCallsKernelsAndWaits, BufferHandling::kDiscard);
  const Gpu gpu;
  const auto launch_empty_kernels = [&] {
    for (int i = 0; i < kKernelsPerStep; ++i) gpu.Spin(0);
  };
  CUgraphExec graph = Instantiate(gpu.Capture(launch_empty_kernels));
  if (arguments[1] == "paused") {
    Start();
    launch_empty_kernels();
    gpu.Replay(graph);
    gpu.Wait();
    Stop();
    gpuscope::Flush();
  }
  EmitFacts({{"launch_bound", TimePerUnitNs(gpu, loop_ns, kKernelsPerStep, launch_empty_kernels)}});
  EmitFacts({{"graph_replay", TimePerUnitNs(gpu, loop_ns, 1, [&] { gpu.Replay(graph); })}});
  EmitFacts({{"gpu_bound", TimePerUnitNs(gpu, loop_ns, 1, [&] { gpu.Spin(200'000); })}});
  // Shows that the flight recorder was recording.
  if (arguments[1] == "snapshot") {
    Snapshot("doctor");
    gpuscope::Flush();
  }
  if (!bare) return;
  CollectRecords();
  if (CountFilledBuffers() == 0) ExitWithError("CUPTI gave the bare client no records");
}

}  // namespace gpuscope::probe
