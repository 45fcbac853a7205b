// What CUPTI's flushes hand over while the GPU is busy.
#include <algorithm>
#include <chrono>
#include <thread>
#include <vector>

#include "base/clock.h"
#include "probe/client.h"
#include "probe/driver.h"
#include "probe/tasks.h"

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
  if (records.size() != ends_ns.size()) GiveUp("CUPTI did not deliver one record for each kernel");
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
  Tell({{"kernels", kKernels},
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
  if (!gpu.IsBusy()) GiveUp("the kernel ended before the flush began");
  const int64_t start_ns = base::MonotonicNs();
  const std::vector<Record> records = CollectRecords();
  const int64_t flush_ns = base::MonotonicNs() - start_ns;
  const char* const outcome = records.empty()            ? "no_record"
                              : records[0].start_ns == 0 ? "no_times"
                              : records[0].end_ns == 0   ? "start_only"
                              : gpu.IsBusy()             ? "false_end"
                                                         : "waits";
  gpu.Wait();
  Tell({{"running_kernel", outcome},
        {"flush_ns", flush_ns},
        {"records_afterwards", CollectRecords().size()}});
}

}  // namespace gpuscope::probe
