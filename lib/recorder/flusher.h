// The thread that turns threads' blocks and CUPTI's buffers into files.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/types/span.h"
#include "base/settings.h"
#include "buffer/block_reader.h"
#include "buffer/name_registry.h"
#include "buffer/thread_writer.h"
#include "recorder/captures.h"
#include "recorder/flight.h"
#include "recorder/live_feed.h"
#include "recorder/mailbox.h"
#include "recorder/memory_sampler.h"
#include "recorder/output.h"
#include "recorder/schedule.h"
#include "sources/activity_decoder.h"
#include "sources/cupti_session.h"
#include "sources/host_decoder.h"
#include "sources/stack_taker.h"

namespace gpuscope::recorder {

// It waits for the disk, except in flight mode, and makes no CUPTI call that can wait for the GPU.
class Flusher {
 public:
  Flusher(const base::Settings& settings, buffer::BlockPool& pool,
          const buffer::NameRegistry& names, const sources::StackTaker& stacks,
          sources::CuptiSession& cupti, Schedule& schedule);

  // In flight mode, also the one that writes snapshots.
  absl::Status StartThread();

  // For other threads. Each returns false if its wait ran out.
  bool WriteNow(int64_t patience_ns) { return mailbox_.AskAndWait(patience_ns); }
  bool Finish(int64_t patience_ns) { return mailbox_.Finish(patience_ns); }
  void FinishSampling() { sampler_.Finish(); }
  LiveFeed& live() { return live_; }
  // Null unless GPUSCOPE=flight.
  Flight* flight() { return flight_ ? &*flight_ : nullptr; }
  // While limited, JSON is given up once the time has run out.
  void UnlimitJson() { output_.json_deadline_ns = INT64_MAX; }
  void LimitJson(int64_t patience_ns) {
    output_.json_deadline_ns = base::MonotonicNs() + patience_ns;
  }

 private:
  void Run();
  void RunPass(bool asked, bool last);
  void ReadThreads();
  void ReadScheduleAndClock();
  uint64_t SettledTicks(uint64_t read_ticks, uint64_t flush_ticks) const;
  void FollowSchedule();
  Progress CurrentProgress();
  GpuStatus CurrentGpuStatus();
  void DecodeActivity(absl::Span<const sources::ReturnedBuffer> buffers);
  void AddSamples(const std::vector<MemorySampler::Sample>& samples);
  void CollectLosses();
  bool WantsBatchEarly();
  void WriteIfFull();
  void WriteBatch();

  buffer::BlockPool& pool_;
  sources::CuptiSession& cupti_;
  Schedule& schedule_;
  MemorySampler sampler_;
  Mailbox mailbox_;

  // The rest belongs to the flusher thread.
  const pb::Process process_;
  Output output_;
  Captures captures_;
  std::optional<Flight> flight_;  // takes the batches in place of captures_
  LiveFeed live_;
  buffer::BlockReader reader_;
  sources::Batch batch_;
  sources::GraphScopes graph_scopes_;
  sources::GpuInventory inventory_;
  sources::HostDecoder host_decoder_;
  sources::ActivityDecoder activity_decoder_;
  // As of the last whole pass. Ticks become times only when needed: the first use fixes the trace
  // clock, which should follow CUPTI's if that attaches before anything is recorded.
  uint64_t until_ticks_;
  uint64_t settled_ticks_;
  uint64_t held_ticks_ = UINT64_MAX;
  uint64_t forced_flushes_read_ = 0;
  bool last_ = false;
  std::vector<Schedule::Edge> edges_;
  int64_t last_write_ns_;  // monotonic
};

}  // namespace gpuscope::recorder
