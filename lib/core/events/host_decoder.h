// Turns the records in host threads' blocks into rows: on the flusher thread, and in the reader of
// a crash file.
#pragma once

#include <cstdint>

#include "core/events/batch.h"
#include "core/events/graph_scopes.h"
#include "core/events/host_facts.h"
#include "core/events/open_calls.h"
#include "core/events/open_scopes.h"
#include "core/events/pending_launches.h"
#include "core/events/record_reader.h"
#include "core/events/scope_rows.h"
#include "core/events/stack_rows.h"
#include "core/events/thread_names.h"

namespace gpuscope::events {

struct DecoderLimits {
  size_t open_scope_bytes;
  size_t pending_launch_bytes;
  size_t batch_text_bytes;  // reading pauses once the batch has this much text
};

class HostDecoder final : public RecordVisitor {
 public:
  HostDecoder(const HostFacts& host, const DecoderLimits& limits, GraphScopes& graph_scopes,
              base::LossCounters& losses, Batch& batch);

  void OnBlock(uint32_t thread, uint64_t taken_ticks) override;
  void OnBegin(uint32_t name_id, uint64_t ticks) override;
  bool OnEnd(Tag tag, uint64_t token, uint64_t ticks) override;
  bool OnEvent(const EventView& event) override;
  void OnThreadExit(absl::string_view name) override;

  // `frames` are those that the thread was seen to run.
  void AddStackSample(uint64_t ticks, uint32_t thread, bool waits_for_gil,
                      absl::Span<const Frame> frames);

  // Call after each pass over all threads.
  void FinishPass() { open_.FinishPass(); }

  // Adds the loss to the batch, and stops trusting what the lost records might have ended.
  void AddLoss(base::Loss loss, uint64_t count, int64_t from_ns, int64_t to_ns);

  // Completes the batch with thread names, and returns the scopes and calls that are open. The
  // batch must be cleared before the next record is read.
  format::Records FinishBatch(int64_t until_ns);

  // The time of the latest record so far; 0 if there has been none.
  int64_t LatestTime() { return latest_ticks_ == 0 ? 0 : batch_.clock.FromTicks(latest_ticks_); }
  size_t open_scope_bytes() const { return open_.used_bytes(); }
  PendingLaunches& launches() { return launches_; }

  // What has begun and not ended, for a crash file.
  void Save(crashpb::Decoder& to);
  void Restore(const crashpb::Decoder& from);

 private:
  bool HasRoom() const { return batch_.records.strings.MemoryBytes() < batch_text_bytes_; }
  BegunScope MakeBegunScope(const EventView& event, pb::ScopeKind kind, Tag closed_by,
                            uint64_t token);
  void Decode(const EventView& event);
  format::CallStack StackRowOf(const EventView& event);
  void AddPollRun(const EventView& event);
  void AddCallStack(const EventView& event);
  void AddMemoryEvent(const EventView& event, pb::MemoryKind kind, pb::MemoryAction action);

  const HostFacts& host_;
  const size_t batch_text_bytes_;
  GraphScopes& graph_scopes_;
  base::LossCounters& losses_;
  Batch& batch_;
  ScopeRows rows_;
  StackRows stacks_;
  OpenScopes open_;
  OpenCalls open_calls_;
  PendingLaunches launches_;
  ThreadNames thread_names_;
  uint32_t thread_ = 0;
  uint64_t latest_ticks_ = 0;
};

}  // namespace gpuscope::events
