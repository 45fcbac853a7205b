// Experiments on which records CUPTI's flushes deliver while the GPU is busy.
#include <algorithm>
#include <chrono>
#include <future>
#include <thread>
#include <vector>

#include "core/base/clock.h"
#include "gpuscope/gpuscope.h"
#include "tools/doctor/probe/client.h"
#include "tools/doctor/probe/driver.h"
#include "tools/doctor/probe/tasks.h"

namespace gpuscope::probe {

// Keeps a kernel queued at all times, and asks for a plain flush as each one ends.
void TryBusyFlush(const Arguments&) {
  constexpr int kKernels = 25;
  constexpr int64_t kKernelNs = 20 * base::kMillisecondNs;
  Attach({CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL});
  const Gpu gpu;
  std::vector<int64_t> ends_ns;
  gpu.Spin(kKernelNs);
  const int64_t start_ns = base::MonotonicNs();
  for (int kernel = 1; kernel <= kKernels; ++kernel) {
    CUevent ended = gpu.RecordEvent();
    if (kernel < kKernels) gpu.Spin(kKernelNs);
    GPUSCOPE_CU(cuEventSynchronize, (ended));
    ends_ns.push_back(base::MonotonicNs());
    Flush();
  }

  std::vector<Record> records = CollectRecords();
  if (records.size() != ends_ns.size())
    ExitWithError("CUPTI did not deliver one record for each kernel");
  std::sort(records.begin(), records.end(),
            [](const Record& a, const Record& b) { return a.start_ns < b.start_ns; });
  int64_t longest_delay_ns = 0;
  int delivered_while_busy = 0;
  bool on_flushing_thread = false;
  for (size_t i = 0; i < records.size(); ++i) {
    longest_delay_ns = std::max(longest_delay_ns, records[i].delivered_ns - ends_ns[i]);
    delivered_while_busy += records[i].delivered_ns < ends_ns.back() ? 1 : 0;
    on_flushing_thread |= records[i].delivered_on_main_thread;
  }
  EmitFacts({{"kernels", kKernels},
             {"busy_ns", ends_ns.back() - start_ns},
             {"delivered_while_busy", delivered_while_busy},
             {"longest_delay_ns", longest_delay_ns},
             {"delivered_on_flushing_thread", on_flushing_thread}});
}

void TryForcedFlush(const Arguments&) {
  Attach({CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL});
  const Gpu gpu;
  gpu.Spin(0);  // the first launch can be slow
  gpu.Wait();
  CollectRecords();

  gpu.Spin(base::kSecondNs);
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  if (!gpu.IsBusy()) ExitWithError("the kernel ended before the flush began");
  const int64_t start_ns = base::MonotonicNs();
  const std::vector<Record> records = CollectRecords();
  const int64_t flush_ns = base::MonotonicNs() - start_ns;
  const char* const outcome = records.empty()            ? "no_record"
                              : records[0].start_ns == 0 ? "no_times"
                              : records[0].end_ns == 0   ? "start_only"
                              : gpu.IsBusy()             ? "false_end"
                                                         : "waits";
  gpu.Wait();
  EmitFacts({{"running_kernel", outcome},
             {"flush_ns", flush_ns},
             {"records_afterwards", CollectRecords().size()}});
}

// Does one long kernel hold back the records of the short kernels that end after it began? The long
// kernel is launched on its own thread, so that per-thread buffers can isolate its record.
void TryLongKernel(const Arguments& arguments) {
  constexpr int kBurst = 100;
  constexpr int64_t kShortKernelNs = 20'000;
  constexpr int64_t kFlushPeriodNs = 50 * base::kMillisecondNs;
  const bool bare = IsBare(arguments);
  const int64_t long_ns = MillisecondsAsNs(ArgumentAt(arguments, 1));
  const bool flushes = bare && arguments.back() == "flush";
  if (bare) {
    Attach(kCallsKernelsAndWaits, BufferHandling::kCountKernels, nullptr,
           arguments[0] == "per-thread" ? BufferSharing::kPerThread : BufferSharing::kShared);
  }
  const Gpu busy;
  const Gpu blocked;
  busy.Spin(0);  // loading a kernel may wait for the device, so load both up front
  blocked.Spin(0);
  GPUSCOPE_CU(cuCtxSynchronize, ());
  if (bare) CollectRecords();
  const uint64_t kernels_before = CountKernels();
  const uint64_t buffers_before = CountFilledBuffers();

  std::promise<void> queued;
  std::thread launcher([&] {
    blocked.MakeCurrent();
    GPUSCOPE("long");
    blocked.Spin(long_ns);
    queued.set_value();
    blocked.Wait();
  });
  queued.get_future().wait();
  uint64_t launched = 0;
  uint64_t delivered_while_running = 0;
  uint64_t buffers_while_running = 0;
  int max_held = 0;
  for (int64_t flushed_ns = base::MonotonicNs();;) {
    {
      GPUSCOPE("busy");
      for (int i = 0; i < kBurst; ++i, ++launched) busy.Spin(kShortKernelNs);
      busy.Wait();
    }
    if (flushes && base::MonotonicNs() - flushed_ns > kFlushPeriodNs) {
      Flush();
      flushed_ns = base::MonotonicNs();
    }
    // The counts are read before the test below, and are used only if the long kernel still runs.
    const uint64_t delivered = CountKernels() - kernels_before;
    const uint64_t returned = CountFilledBuffers() - buffers_before;
    const int held = CountOutstandingBuffers();
    if (!blocked.IsBusy()) break;
    delivered_while_running = delivered;
    buffers_while_running = returned + held;
    max_held = std::max(max_held, held);
  }
  launcher.join();
  EmitFacts({{"launched", launched}});
  if (!bare) return;
  // CUPTI always holds two or three buffers. With fewer buffers than this in all, those alone could
  // explain why half the records are missing, so the answer is null.
  constexpr uint64_t kMinBuffersToDecide = 8;
  const bool majority_delivered = 2 * delivered_while_running > launched;
  EmitFacts({{"holds_back_later_buffers",
              majority_delivered || buffers_while_running >= kMinBuffersToDecide
                  ? Json(!majority_delivered)
                  : Json()},
             {"delivered_while_running", delivered_while_running},
             {"most_buffers_held", max_held}});
  CollectRecords();
  EmitFacts({{"missing_at_the_end",
              static_cast<int64_t>(kernels_before + launched + 1 - CountKernels())}});
}

// Does a flush on another thread break a stream capture? In global capture mode, a forbidden call
// on any thread invalidates the capture.
void TryFlushDuringCapture(const Arguments& arguments) {
  constexpr int kKernels = 4;
  const bool bare = IsBare(arguments);
  const uint32_t flags =
      ArgumentAt(arguments, 0) == "forced" ? CUPTI_ACTIVITY_FLAG_FLUSH_FORCED : 0;
  if (bare) Attach(kCallsKernelsAndWaits, BufferHandling::kCountKernels);
  const Gpu gpu;
  gpu.Spin(0);  // gives the flush a record to deliver
  gpu.Wait();

  GPUSCOPE_CU(cuStreamBeginCapture, (gpu.stream(), CU_STREAM_CAPTURE_MODE_GLOBAL));
  for (int i = 0; i < kKernels; ++i) gpu.Spin(1000);
  std::thread([&] {
    if (bare) return Flush(flags);
    gpuscope::Flush();
    // Long enough for the library's timers too.
    std::this_thread::sleep_for(std::chrono::milliseconds(600));
  }).join();
  CUgraph graph = nullptr;
  const CUresult result = GPUSCOPE_DRIVER_FUNCTION(cuStreamEndCapture)(gpu.stream(), &graph);
  EmitFacts({{"capture_survives", result == CUDA_SUCCESS},
             {"end_capture_result", static_cast<int>(result)}});
  if (result != CUDA_SUCCESS) return;
  {
    GPUSCOPE("replay");
    gpu.Replay(Instantiate(graph));
    gpu.Wait();
  }
  EmitFacts({{"launched", kKernels + 1}});
  if (!bare) return;
  CollectRecords();
  EmitFacts({{"delivered", CountKernels()}});
}

}  // namespace gpuscope::probe
