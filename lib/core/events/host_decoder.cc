#include "core/events/host_decoder.h"

#include <algorithm>
#include <utility>

#include "core/cuda_api/calls.h"
#include "core/format/losses.h"
#include "crash.pb.h"

namespace gpuscope::events {

HostDecoder::HostDecoder(const HostFacts& host, const DecoderLimits& limits,
                         GraphScopes& graph_scopes, base::LossCounters& losses, Batch& batch)
    : host_(host),
      batch_text_bytes_(limits.batch_text_bytes),
      graph_scopes_(graph_scopes),
      losses_(losses),
      batch_(batch),
      rows_(host.names, batch.records),
      stacks_(host, batch.records),
      open_(limits.open_scope_bytes, rows_),
      launches_(limits.pending_launch_bytes) {}

void HostDecoder::OnBlock(uint32_t thread, uint64_t taken_ticks) {
  graph_scopes_.KeepQueueWithinBudget(taken_ticks);
  thread_ = thread;
  open_.SelectThread(thread);
}

void HostDecoder::OnBegin(uint32_t name_id, uint64_t ticks) {
  latest_ticks_ = std::max(latest_ticks_, ticks);
  BegunScope scope;
  scope.start_ns = batch_.clock.FromTicks(ticks);
  scope.token = ticks & kTokenMask;
  scope.name_id = name_id;
  open_.Begin(std::move(scope));
}

bool HostDecoder::OnEnd(Tag tag, uint64_t token, uint64_t ticks) {
  latest_ticks_ = std::max(latest_ticks_, ticks);
  open_.End(tag, token, batch_.clock.FromTicks(ticks));
  return HasRoom();
}

BegunScope HostDecoder::MakeBegunScope(const EventView& event, pb::ScopeKind kind, Tag closed_by,
                                       uint64_t token) {
  BegunScope scope;
  scope.start_ns = batch_.clock.FromTicks(event.ticks);
  scope.token = token & kTokenMask;
  scope.thread = thread_;
  scope.name_id = event.name_id;
  scope.closed_by = closed_by;
  scope.kind = kind;
  scope.event = std::string(event.bytes());
  return scope;
}

bool HostDecoder::OnEvent(const EventView& event) {
  latest_ticks_ = std::max(latest_ticks_, event.ticks);
  Decode(event);
  return HasRoom();
}

void HostDecoder::Decode(const EventView& event) {
  switch (event.kind) {
    case EventKind::kScopeBegin:
      return open_.Begin(MakeBegunScope(event, pb::SCOPE_NESTED, kEnd, event.ticks));
    case EventKind::kPush:
      return open_.Begin(MakeBegunScope(event, pb::SCOPE_NESTED, kPop, event.id));
    case EventKind::kRangeBegin:
      return open_.Begin(MakeBegunScope(event, pb::SCOPE_RANGE, kRangeEnd, event.id));
    case EventKind::kMark:
      rows_.Add(MakeBegunScope(event, pb::SCOPE_MARK, kEnd, 0), pb::SCOPE_CLOSED, 0);
      return;
    case EventKind::kCounter:
      return batch_.records.counters.push_back({batch_.clock.FromTicks(event.ticks), event.value,
                                                batch_.records.strings.Intern(event.name)});
    case EventKind::kThreadName:
      if (!thread_names_.SetNvtxName(static_cast<uint32_t>(event.id), event.name)) {
        losses_.Add(base::Loss::kNameTableFull);
      }
      return;
    case EventKind::kTrackAlloc:
      return AddMemoryEvent(event, pb::MEMORY_TRACKED, pb::MEMORY_ALLOCATE);
    case EventKind::kTrackFree:
      return AddMemoryEvent(event, pb::MEMORY_TRACKED, pb::MEMORY_FREE);
    case EventKind::kVmmCreate:
      return AddMemoryEvent(event, pb::MEMORY_VMM, pb::MEMORY_ALLOCATE);
    case EventKind::kVmmCreateOnHost:
      return AddMemoryEvent(event, pb::MEMORY_VMM_HOST, pb::MEMORY_ALLOCATE);
    case EventKind::kVmmRetain:
      return AddMemoryEvent(event, pb::MEMORY_VMM, pb::MEMORY_RETAIN);
    case EventKind::kVmmRelease:
      return AddMemoryEvent(event, pb::MEMORY_VMM, pb::MEMORY_FREE);
    case EventKind::kVmmMap:
      return AddMemoryEvent(event, pb::MEMORY_VMM, pb::MEMORY_MAP);
    case EventKind::kVmmUnmap:
      return AddMemoryEvent(event, pb::MEMORY_VMM, pb::MEMORY_UNMAP);
    case EventKind::kGraphCreated:
      return open_.NoteGraphCreated();
    case EventKind::kGraphUpdated:
      return graph_scopes_.NoteUpdate(event, batch_.correlations.Widen(event.correlation));
    case EventKind::kGraphNodeCreated:
      return graph_scopes_.Enqueue(event, open_.Views());
    case EventKind::kGraphNodeCloned:
    case EventKind::kGraphNodeDestroyed:
    case EventKind::kGraphEdgeCreated:
    case EventKind::kGraphEdgeDestroyed:
      return graph_scopes_.Enqueue(event, {});
    case EventKind::kCallStack:
      return AddCallStack(event);
    case EventKind::kLaunchStack:
      return batch_.records.launch_stacks.push_back(StackRowOf(event));
    case EventKind::kPollRun:
      return AddPollRun(event);
    case EventKind::kCallEnd:
      return open_calls_.End(thread_);
    case EventKind::kLaunch:
      return launches_.Begin({batch_.clock.FromTicks(event.ticks),
                              batch_.correlations.Widen(event.correlation), thread_,
                              std::string(event.bytes())});
    case EventKind::kLaunchReturned:
      return launches_.Return(thread_, batch_.clock.FromTicks(event.ticks), event.value == 0);
    case EventKind::kWaitReturned:
      return launches_.NoteWait(event);
  }
}

format::CallStack HostDecoder::StackRowOf(const EventView& event) {
  return {batch_.clock.FromTicks(event.ticks), batch_.correlations.Widen(event.correlation),
          stacks_.StackOf(event)};
}

void HostDecoder::AddStackSample(uint64_t ticks, uint32_t thread, bool waits_for_gil,
                                 absl::Span<const Frame> frames) {
  batch_.records.stack_samples.push_back({batch_.clock.FromTicks(ticks), thread,
                                          stacks_.Add(BytesOfFrames(frames)),
                                          static_cast<uint8_t>(waits_for_gil)});
}

void HostDecoder::AddPollRun(const EventView& event) {
  const int64_t end_ns = batch_.clock.FromTicks(event.value);
  const int64_t start_ns = std::min(batch_.clock.FromTicks(event.id), end_ns);
  batch_.records.poll_runs.push_back({{start_ns, end_ns - start_ns},
                                      event.line,
                                      thread_,
                                      batch_.records.strings.Intern(event.name),
                                      stacks_.StackOf(event)});
}

void HostDecoder::AddCallStack(const EventView& event) {
  const format::CallStack row = StackRowOf(event);
  if (row.stack != 0) batch_.records.call_stacks.push_back(row);
  if (event.name.empty()) return;
  open_calls_.Begin(row.time_ns, row.correlation, thread_, event);
  const auto role = static_cast<cuda_api::CallRole>(event.value);
  if (row.stack != 0 &&
      (role == cuda_api::CallRole::kAllocate || role == cuda_api::CallRole::kPoolMemory)) {
    batch_.allocating_calls.push_back(row.correlation);
  }
}

void HostDecoder::AddMemoryEvent(const EventView& event, pb::MemoryKind kind,
                                 pb::MemoryAction action) {
  format::MemoryEvent& row = batch_.records.memory.emplace_back();
  row.time_ns = batch_.clock.FromTicks(event.ticks);
  row.correlation = batch_.correlations.Widen(event.correlation);
  row.kind = static_cast<uint8_t>(kind);
  row.action = static_cast<uint8_t>(action);
  row.bytes = event.value;
  if (kind == pb::MEMORY_TRACKED) {
    row.address = event.id;
    row.allocator = batch_.records.strings.Intern(event.name);
    row.thread = thread_;
    row.stack = stacks_.StackOf(event);
    return;
  }
  row.handle = event.id;
  if (action == pb::MEMORY_ALLOCATE) {
    row.device = static_cast<uint32_t>(event.extra);
  } else {
    row.address = event.extra;
  }
}

void HostDecoder::OnThreadExit(absl::string_view name) {
  open_.ExitThread();
  open_calls_.End(thread_);
  thread_names_.OnExit(thread_, name, batch_.records);
}

void HostDecoder::AddLoss(base::Loss loss, uint64_t count, int64_t from_ns, int64_t to_ns) {
  if (count == 0) return;
  format::AddLoss(batch_.records, loss, count, from_ns, to_ns);
  if (loss == base::Loss::kScopeEndLost) open_.NoteLostEnd(to_ns);
  if (loss == base::Loss::kHostBufferFull || loss == base::Loss::kCuptiFailed) {
    open_calls_.NoteLostRecord(to_ns);
  }
}

format::Records HostDecoder::FinishBatch(int64_t until_ns) {
  format::Records open_scopes;
  ScopeRows open_rows(host_.names, open_scopes);
  open_.Restate(open_rows, until_ns);
  open_calls_.Restate(host_, until_ns, open_scopes);
  thread_names_.Restate(host_, batch_.records, open_scopes);
  rows_.RecordsWereCleared();
  stacks_.RecordsWereCleared();
  return open_scopes;
}

void HostDecoder::Save(crashpb::Decoder& to) {
  open_.Save(to);
  open_calls_.Save(to);
  launches_.Save(to);
  to.set_highest_correlation(batch_.correlations.highest());
}

void HostDecoder::Restore(const crashpb::Decoder& from) {
  open_.Restore(from);
  open_calls_.Restore(from);
  launches_.Restore(from);
  batch_.correlations.Restore(std::min<uint64_t>(from.highest_correlation(), INT64_MAX / 2));
}

}  // namespace gpuscope::events
