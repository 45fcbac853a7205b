// The thread that samples used device memory through NVML.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <optional>
#include <vector>

#include "absl/container/btree_map.h"
#include "core/base/settings.h"
#include "runtime/capture/schedule.h"
#include "runtime/cupti/device_set.h"
#include "runtime/nvml/nvml.h"
#include "runtime/os/worker_thread.h"

namespace gpuscope::runtime {

// NVML has a thread to itself, so a call that hangs costs only the samples.
class MemorySampler {
 public:
  struct Sample {
    uint64_t ticks;
    uint32_t device;
    UsedMemory used;
  };

  MemorySampler(const base::Settings& settings, const Schedule& schedule)
      : wanted_(!settings.left_out.Has(base::Detail::kNvml)), schedule_(schedule) {}

  // For the thread that attaches CUPTI, so that none of the library's threads uses the loader.
  void LoadNvml();

  // These two are for the flusher. The thread starts once a capture has a device to sample.
  void Watch(DeviceSet devices);
  std::vector<Sample> TakeSamples();

  // Takes a last sample and ends the thread. Waits half a second at most, counted from the start of
  // any round that is under way.
  void Finish();

 private:
  void Run();
  void SampleUntilFinished(Nvml& nvml);
  // Returns whether a capture was unfinished.
  bool SampleIfCapturing(Nvml& nvml, int64_t now_ns);
  void SampleAll(Nvml& nvml);

  const bool wanted_;
  const Schedule& schedule_;
  std::optional<Nvml> nvml_;
  std::atomic<bool> loaded_{false};  // hands nvml_ to the sampler thread
  WorkerThread worker_;
  std::atomic<DeviceSet> watched_{0};
  std::atomic<int64_t> busy_since_ns_{INT64_MAX};  // monotonic; INT64_MAX between rounds
  std::mutex mutex_;                               // never held across a call that can wait
  std::vector<Sample> samples_;

  // For the sampler thread, by ordinal. Empty for a device that NVML does not know.
  absl::btree_map<uint32_t, std::optional<Nvml::Device>> devices_;
};

}  // namespace gpuscope::runtime
