// The thread that turns threads' blocks and CUPTI's buffers into files.
#pragma once

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "absl/types/span.h"
#include "core/base/clock.h"
#include "core/base/settings.h"
#include "core/events/host_decoder.h"
#include "runtime/buffer/block_reader.h"
#include "runtime/buffer/name_registry.h"
#include "runtime/buffer/thread_writer.h"
#include "runtime/capture/captures.h"
#include "runtime/capture/output.h"
#include "runtime/capture/schedule.h"
#include "runtime/cupti/activity/decoder.h"
#include "runtime/cupti/session.h"
#include "runtime/flight/crash_file.h"
#include "runtime/flight/flight.h"
#include "runtime/live/feed.h"
#include "runtime/nvml/memory_sampler.h"
#include "runtime/off_cpu/sampler.h"
#include "runtime/os/worker_thread.h"
#include "runtime/process/loss_collector.h"
#include "runtime/stacks/python/stack_sampler.h"
#include "runtime/stacks/stack_taker.h"

namespace gpuscope::runtime {

// The flusher waits for the disk, except in flight mode without a crash file. It makes no CUPTI
// call that can wait for the GPU.
class Flusher {
 public:
  Flusher(const base::Settings& settings, BlockPool& pool, NameRegistry& names, StackTaker& stacks,
          CuptiSession& cupti, Schedule& schedule);

  // In flight mode, also starts the thread that writes snapshots. Call before any thread records.
  absl::Status StartThread();

  // For other threads. Each returns false if its wait ran out.
  bool WriteNow(int64_t timeout_ns) { return worker_.RunRoundAndWait(timeout_ns); }
  bool Finish(int64_t timeout_ns) { return worker_.Stop(timeout_ns); }
  MemorySampler& sampler() { return sampler_; }
  OffCpuSampler& off_cpu() { return off_cpu_; }
  LiveFeed& live() { return live_; }
  // Null unless GPUSCOPE=flight.
  Flight* flight() { return flight_ ? &*flight_ : nullptr; }
  // Once the deadline has passed, no more JSON is written and no snapshot is begun.
  void ClearJsonDeadline() { output_.json_deadline_ns = INT64_MAX; }
  void SetJsonDeadline(int64_t timeout_ns) {
    output_.json_deadline_ns = base::MonotonicNs() + timeout_ns;
  }

 private:
  void Run();
  void RunPass(bool last);
  void ReadThreads();
  void ReadScheduleAndClock();
  uint64_t SettledTicks(uint64_t read_ticks, uint64_t flush_ticks) const;
  void FollowSchedule();
  Watermarks CurrentWatermarks();
  GpuStatus CurrentGpuStatus();
  void DecodeActivity(absl::Span<const ReturnedBuffer> buffers);
  void AddSamples(const std::vector<MemorySampler::Sample>& samples);
  void AddSamples(const std::vector<OffCpuSampler::Sample>& samples);
  void UpdateSamplers();
  void CollectLosses();
  bool WantsBatchEarly();
  void WriteIfFull();
  pb::State DescribeState();
  void WriteBatch();
  crashpb::Checkpoint MakeCheckpoint(pb::State state, int64_t settled_ns);
  void SaveForCrash(pb::State state, const Watermarks& watermarks);

  BlockPool& pool_;
  CuptiSession& cupti_;
  Schedule& schedule_;
  MemorySampler sampler_;
  OffCpuSampler off_cpu_;
  WorkerThread worker_;

  // The rest belongs to the flusher thread.
  const pb::Process process_;
  const events::HostFacts host_;
  Output output_;
  Captures captures_;
  std::optional<Flight> flight_;  // takes the batches in place of captures_
  std::optional<CrashFile> crash_file_;
  LiveFeed live_;
  BlockReader reader_;
  python::StackSampler stack_sampler_;
  events::Batch batch_;
  events::GraphScopes graph_scopes_;
  GpuInventory inventory_;
  events::HostDecoder host_decoder_;
  ActivityDecoder activity_decoder_;
  LossCollector losses_;
  // The watermarks as of the last whole pass. They stay in ticks until needed, because the first
  // conversion fixes the trace clock, and that should follow CUPTI's clock if CUPTI attaches before
  // anything is recorded.
  uint64_t until_ticks_;
  uint64_t settled_ticks_;
  uint64_t oldest_unread_ticks_ = UINT64_MAX;  // when the oldest unread CUPTI buffer was lent
  uint64_t forced_flushes_read_ = 0;
  bool last_ = false;
  std::vector<std::pair<Schedule::Edge::Kind, uint64_t>> edges_;  // starts and stops, with ticks
  int64_t last_write_ns_;                                         // monotonic
};

}  // namespace gpuscope::runtime
