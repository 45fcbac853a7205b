// Experiments on what CUPTI does when it is attached, paused, resumed, left on for a long time, and
// flushed at exit.
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdlib>
#include <fstream>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/match.h"
#include "core/base/clock.h"
#include "gpuscope/gpuscope.h"
#include "tools/doctor/known_work.h"
#include "tools/doctor/probe/client.h"
#include "tools/doctor/probe/driver.h"
#include "tools/doctor/probe/runtime.h"
#include "tools/doctor/probe/tasks.h"

namespace gpuscope::probe {
namespace {

void SleepMs(int milliseconds) {
  std::this_thread::sleep_for(std::chrono::milliseconds(milliseconds));
}

// In the order in which they ran.
std::vector<Record> CollectKernels() {
  std::vector<Record> records = CollectRecords();
  const auto is_other = [](const Record& record) {
    return record.kind != CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
  };
  records.erase(std::remove_if(records.begin(), records.end(), is_other), records.end());
  std::sort(records.begin(), records.end(),
            [](const Record& a, const Record& b) { return a.start_ns < b.start_ns; });
  return records;
}

// The library pauses CUPTI some time after Stop, once the capture is written.
void WaitForLibraryToPause() {
  gpuscope::Flush();
  SleepMs(700);
}

std::atomic<int> profiler_starts_seen{0};

void CountProfilerStarts(void*, CUpti_CallbackDomain, CUpti_CallbackId, const void* data) {
  if (static_cast<const CUpti_CallbackData*>(data)->callbackSite == CUPTI_API_EXIT)
    ++profiler_starts_seen;
}

// Enables the kinds, and then filters out every runtime call but the launches.
void TraceOnlyLaunches() {
  constexpr uint32_t kIdsToTry = 2048;
  if (Cupti().enable_runtime_call == nullptr) ExitWithError("this CUPTI cannot filter calls");
  SwitchKinds(kCallsKernelsAndWaits, true);
  Record call;
  call.kind = CUPTI_ACTIVITY_KIND_RUNTIME;
  for (call.call_id = 1; call.call_id < kIdsToTry; ++call.call_id) {
    const std::string name = CallName(call);
    // Errors are ignored: an id that CUPTI names but cannot filter does not affect the experiment.
    if (absl::StartsWith(name, "cuda") && !absl::StrContains(name, "Launch"))
      Cupti().enable_runtime_call(call.call_id, 0);
  }
}

void FlushAtExit() {
  EmitFacts({{"handler_ran", true}});
  base::WaitUntil(base::kSecondNs, [] {
    Flush();
    return CountKernels() == known_work::kLastKernels;
  });
  const uint64_t by_plain_flushes = CountKernels();
  CollectRecords();
  EmitFacts({{"delivers_last_kernels", CountKernels() == known_work::kLastKernels},
             {"launched", known_work::kLastKernels},
             {"delivered_by_plain_flushes", by_plain_flushes},
             {"delivered", CountKernels()}});
}

int64_t ResidentBytes() {
  int64_t pages = 0;
  int64_t resident_pages = 0;
  if (!(std::ifstream("/proc/self/statm") >> pages >> resident_pages))
    ExitWithError("cannot read /proc/self/statm");
  return resident_pages * sysconf(_SC_PAGESIZE);
}

}  // namespace

// Pauses and resumes recording while the launching thread is nearly always inside a synchronize
// call, as in a decode loop.
void TryTwoCaptures(const Arguments& arguments) {
  constexpr size_t kKernels = 10;
  const bool bare = IsBare(arguments);
  const auto switch_capture = [&](bool on) {
    if (bare) return SwitchKinds(kCallsKernelsAndWaits, on);
    on ? Start() : Stop();
  };
  if (bare) Attach({});
  const Gpu gpu;
  std::atomic<int> waits_begun{0};
  std::atomic<int> waits_ended{0};
  std::atomic<bool> resumed{false};
  switch_capture(true);
  std::thread launcher([&] {
    gpu.MakeCurrent();
    while (!resumed) {
      gpu.Spin((bare ? 200 : 5) * base::kMillisecondNs);
      ++waits_begun;
      gpu.Wait();
      ++waits_ended;
    }
    GPUSCOPE("second");
    for (size_t i = 0; i < kKernels; ++i) gpu.Spin(1000);
    gpu.Wait();
  });
  while (waits_begun < 2) SleepMs(1);
  SleepMs(50);
  const int begun_before = waits_begun;
  switch_capture(false);
  if (bare) EmitFacts({{"paused_inside_a_wait", waits_ended < begun_before}});
  while (waits_ended <= begun_before) SleepMs(1);
  if (!bare) WaitForLibraryToPause();
  switch_capture(true);
  resumed = true;
  launcher.join();
  EmitFacts({{"launched", kKernels}});
  if (!bare) return Stop();

  const std::vector<Record> kernels = CollectKernels();
  if (kernels.size() < kKernels) ExitWithError("the second capture has too few kernels");
  std::set<uint32_t> ids;
  for (auto kernel = kernels.end() - kKernels; kernel != kernels.end(); ++kernel)
    ids.insert(kernel->correlation);
  EmitFacts({{"ids_stay_distinct", ids.size() == kKernels}, {"correlation_ids", ids}});
}

void TryProfilerStartTwice(const Arguments& arguments) {
  constexpr int kCaptures = 2;
  const bool bare = IsBare(arguments);
  if (bare) {
    CheckCupti(Cupti().enable_callback(
                   1, Attach({}, BufferHandling::kCountKernels, CountProfilerStarts),
                   CUPTI_CB_DOMAIN_RUNTIME_API, CUPTI_RUNTIME_TRACE_CBID_cudaProfilerStart_v4000),
               "cuptiEnableCallback");
  }
  LaunchThroughRuntime();  // starts CUDA
  for (int capture = 0; capture < kCaptures; ++capture) {
    CallRuntime("cudaProfilerStart");
    if (bare) TraceOnlyLaunches();
    {
      GPUSCOPE("captured");
      LaunchThroughRuntime();
    }
    CallRuntime("cudaProfilerStop");
    bare ? SwitchKinds(kCallsKernelsAndWaits, false) : WaitForLibraryToPause();
  }
  EmitFacts({{"launched", kCaptures}});
  if (!bare) return;
  EmitFacts({{"sees_second_start", profiler_starts_seen == kCaptures},
             {"starts_seen", profiler_starts_seen.load()}});
}

void TryAttaching(const Arguments& arguments) {
  constexpr uint64_t kKernels = 3;
  const bool early = ArgumentAt(arguments, 0) == "before";
  if (early) Attach(kCallsKernelsAndWaits, BufferHandling::kCountKernels);
  const Gpu gpu;
  if (!early) Attach(kCallsKernelsAndWaits, BufferHandling::kCountKernels);
  for (uint64_t i = 0; i < kKernels; ++i) gpu.Spin(1000);
  gpu.Wait();
  CollectRecords();
  EmitFacts({{"works", CountKernels() == kKernels},
             {"launched", kKernels},
             {"delivered", CountKernels()}});
}

// Exit handlers run in reverse order, so a handler registered before CUDA starts runs after CUDA's.
void TryExitFlush(const Arguments& arguments) {
  const bool early = ArgumentAt(arguments, 0) == "before";
  Attach(kCallsKernelsAndWaits, BufferHandling::kCountKernels);
  if (early) std::atexit(FlushAtExit);
  ExitWhileBusy({});
  if (!early) std::atexit(FlushAtExit);
}

// A step is a few plain launches, a graph with a fill node, and a wait.
void RunSteadyLoad(const Arguments& arguments) {
  constexpr int kSamples = 30;
  constexpr int kKernels = 20;
  constexpr size_t kFillBytes = 4096;
  const bool bare = IsBare(arguments);
  const int64_t sample_ns = MillisecondsAsNs(ArgumentAt(arguments, 1)) / kSamples;
  if (bare) {
    Attach(kCallsKernelsAndWaits, BufferHandling::kDiscard);
    SwitchKinds({CUPTI_ACTIVITY_KIND_MEMSET}, true);
  }
  const Gpu gpu;
  CUdeviceptr memory = 0;
  GPUSCOPE_CU(cuMemAlloc, (&memory, kFillBytes));
  const auto launch_kernels = [&] {
    for (int i = 0; i < kKernels; ++i) gpu.Spin(10'000);
  };
  CUgraphExec graph = Instantiate(gpu.Capture([&] {
    GPUSCOPE_CU(cuMemsetD8Async, (memory, 0, kFillBytes, gpu.stream()));
    launch_kernels();
  }));
  const int64_t start_ns = base::MonotonicNs();
  int64_t kernels = 0;
  Json samples = Json::array();
  for (int sample = 1; sample <= kSamples; ++sample) {
    do {
      GPUSCOPE("step");
      launch_kernels();
      gpu.Replay(graph);
      gpu.Wait();
      kernels += int64_t{2} * kKernels;
    } while (base::MonotonicNs() - start_ns < sample * sample_ns);
    samples.push_back({{"elapsed_ns", base::MonotonicNs() - start_ns},
                       {"kernels", kernels},
                       {"resident_bytes", ResidentBytes()}});
    EmitFacts({{"samples", samples}});
  }
  if (bare) return EmitFacts({{"filled_buffers", CountFilledBuffers()}});
  Snapshot("steady load");
  gpuscope::Flush();
}

}  // namespace gpuscope::probe
