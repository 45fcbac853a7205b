#include "runtime/process/flusher.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/algorithm/container.h"
#include "core/base/clock.h"
#include "core/format/losses.h"
#include "runtime/os/file_thread.h"

namespace gpuscope::runtime {
namespace {

// Scopes cannot wake the flusher, since that would be a system call, so it polls.
constexpr int64_t kPassPeriodNs = 10 * base::kMillisecondNs;
constexpr int64_t kWritePeriodNs = 500 * base::kMillisecondNs;
// A backlog of CUPTI buffers can take seconds to decode. The threads' blocks are read in between,
// or their pool would run out.
constexpr size_t kBuffersBetweenThreadReads = 4;

}  // namespace

Flusher::Flusher(const base::Settings& settings, BlockPool& pool, const NameRegistry& names,
                 const StackTaker& stacks, CuptiSession& cupti, Schedule& schedule)
    : pool_(pool),
      cupti_(cupti),
      schedule_(schedule),
      sampler_(settings, schedule),
      process_(DescribeProcess(settings)),
      output_(settings, process_),
      captures_(output_),
      live_(settings, output_.budget.live_bytes, schedule),
      reader_(pool.slots),
      batch_(cupti.ReadClocks()),
      graph_scopes_(output_.budget.graph_node_bytes, pool.losses),
      host_decoder_(names, stacks.registry(), output_.budget.open_scope_bytes, graph_scopes_,
                    pool.losses, batch_),
      activity_decoder_(cupti.library(), cupti.calls(), graph_scopes_, inventory_, batch_),
      until_ticks_(batch_.clock.latest().ticks),
      settled_ticks_(until_ticks_),
      last_write_ns_(base::MonotonicNs()) {
  if (settings.mode != base::Mode::kFlight) return;
  flight_.emplace(output_, [this] { return cupti_.StartForcedFlush(ForceReason::kToShowWork); });
}

absl::Status Flusher::StartThread() {
  if (absl::Status status = flight_ ? flight_->Start() : absl::OkStatus(); !status.ok()) {
    return status;
  }
  return worker_.Start("gpuscope-flush", [this] { Run(); });
}

void Flusher::Run() {
  const FileThread file_thread;
  while (worker_.NextRound(kPassPeriodNs)) RunPass(/*last=*/false);
  RunPass(/*last=*/true);
  worker_.EndRound();
}

void Flusher::RunPass(bool last) {
  const uint64_t pass_ticks = base::Ticks();
  const uint64_t flush_ticks = schedule_.cupti_flush_ticks;
  const uint64_t forced_flushes_over = cupti_.forced_flushes_over();
  const std::vector<ReturnedBuffer> buffers = cupti_.buffers().TakeReturned();
  absl::Span<const ReturnedBuffer> unread = buffers;
  for (;;) {
    ReadThreads();
    const auto next = unread.subspan(0, kBuffersBetweenThreadReads);
    DecodeActivity(next);
    CollectLosses();
    unread.remove_prefix(next.size());
    if (unread.empty()) break;
    // Advanced now, so that a pending snapshot is saved before the rest of the backlog floods the
    // ring.
    settled_ticks_ = SettledTicks(until_ticks_, flush_ticks);
  }
  // The callback reports a context sooner, but only the records report those created before CUPTI
  // was attached.
  sampler_.Watch(cupti_.devices_with_context() | inventory_.devices_with_context());

  until_ticks_ = last ? batch_.clock.latest().ticks : pass_ticks;
  settled_ticks_ = SettledTicks(pass_ticks, flush_ticks);
  oldest_unread_ticks_ = cupti_.buffers().SettledTicks(UINT64_MAX);
  forced_flushes_read_ = forced_flushes_over;
  last_ = last;
  // If the first kernel hangs, CUPTI returns no record at all, so in flight mode a lent buffer also
  // counts as use.
  const bool in_use = batch_.clock.in_use() ||
                      (flight_ && (flight_->has_requests() || cupti_.buffers().ever_lent()));
  if (!in_use && !last && !schedule_.AnyAwaitingRecords()) return;
  FollowSchedule();
  const bool requested = worker_.round_was_requested();
  if (requested && flight_) flight_->StopWaitingForRecords();
  if (requested || last || base::MonotonicNs() - last_write_ns_ >= kWritePeriodNs ||
      WantsBatchEarly()) {
    WriteBatch();
  }
}

// The order matters:
// - Blocks are marked after CUPTI's buffers were taken, so they hold whatever those buffers refer
// to, such as a graph node.
// - The schedule is read next, so it has every start and stop that is older than a record.
// - The clock is read last, after every time that it must convert.
void Flusher::ReadThreads() {
  const uint64_t mark_ticks = base::Ticks();
  reader_.MarkEnds();
  const std::vector<MemorySampler::Sample> samples = sampler_.TakeSamples();
  if (flight_) flight_->TakeRequests();
  ReadScheduleAndClock();

  while (reader_.ReadNext(host_decoder_)) WriteIfFull();
  host_decoder_.FinishPass();
  graph_scopes_.ApplyBefore(mark_ticks);
  AddSamples(samples);
}

void Flusher::ReadScheduleAndClock() {
  for (const Schedule::Edge& edge : schedule_.TakeEdges()) edges_.push_back(edge);
  batch_.clock.Add(cupti_.ReadClocks());
}

uint64_t Flusher::SettledTicks(uint64_t read_ticks, uint64_t flush_ticks) const {
  const uint64_t ticks = cupti_.failed() ? read_ticks : cupti_.buffers().SettledTicks(read_ticks);
  return cupti_.usable() ? std::min(ticks, flush_ticks) : ticks;
}

bool Flusher::WantsBatchEarly() {
  return flight_ ? flight_->WantsBatch(CurrentWatermarks())
                 : captures_.AnyCanFinish(CurrentWatermarks());
}

void Flusher::DecodeActivity(absl::Span<const ReturnedBuffer> buffers) {
  for (const ReturnedBuffer& buffer : buffers) {
    // Decoding makes CUPTI calls. Buffers that are still unread at exit are counted as lost by
    // Recorder::FinishGpu.
    const bool read = cupti_.WhileUsable([&] { activity_decoder_.Decode(buffer); });
    if (!read && cupti_.failed() && buffer.valid_bytes > 0) {
      pool_.losses.Add(base::Loss::kCuptiBufferUnreadable);
    }
    cupti_.buffers().Recycle(buffer.data);
    WriteIfFull();
  }
}

void Flusher::AddSamples(const std::vector<MemorySampler::Sample>& samples) {
  for (const auto& [ticks, device, used] : samples) {
    batch_.records.memory_samples.push_back({batch_.clock.FromTicks(ticks), used.bytes, device,
                                             static_cast<uint8_t>(used.device_wide)});
  }
}

void Flusher::CollectLosses() {
  std::array<uint64_t, base::kLossKinds> counts{};
  for (size_t kind = 0; kind < counts.size(); ++kind) {
    counts[kind] = pool_.losses.Take(static_cast<base::Loss>(kind));
  }
  if (absl::c_all_of(counts, [](uint64_t count) { return count == 0; })) return;
  // After the counts, since a loss may belong to a capture that started during this pass.
  ReadScheduleAndClock();
  for (size_t kind = 0; kind < counts.size(); ++kind) {
    const auto loss = static_cast<base::Loss>(kind);
    const uint64_t count = counts[kind];
    if (count == 0) continue;
    // The lost record may be a call's return, and the call would then look open for ever.
    if (loss == base::Loss::kHostBufferFull || loss == base::Loss::kCuptiFailed) {
      host_decoder_.ForgetOpenCalls();
    }
    int64_t from_ns = batch_.clock.FromTicks(loss == base::Loss::kCuptiFailed
                                                 ? std::min(until_ticks_, cupti_.taken_over_ticks())
                                                 : until_ticks_);
    if (loss == base::Loss::kAttachedLate) from_ns = batch_.clock.Origin();
    if (loss == base::Loss::kCuptiDropped || loss == base::Loss::kCuptiOverBudget) {
      from_ns -= kCuptiFlushPeriodNs;  // they are counted only when CUPTI is flushed
    }
    format::AddLoss(batch_.records, loss, count, from_ns, batch_.clock.latest_ns());
  }
}

void Flusher::FollowSchedule() {
  for (const Schedule::Edge& edge : std::exchange(edges_, {})) {
    if (!edge.starts) {
      captures_.Stop(batch_.clock.FromTicks(edge.ticks));
    } else if (edge.ticks == 0) {
      captures_.Start(batch_.clock.Origin(), /*takes_earlier=*/true);
    } else {
      captures_.Start(batch_.clock.FromTicks(edge.ticks), /*takes_earlier=*/false);
    }
  }
}

Watermarks Flusher::CurrentWatermarks() {
  return {batch_.clock.FromTicks(until_ticks_), batch_.clock.FromTicks(settled_ticks_), last_};
}

GpuStatus Flusher::CurrentGpuStatus() {
  return {cupti_.traces_calls(),
          oldest_unread_ticks_ == UINT64_MAX ? format::kMaxTimeNs
                                             : batch_.clock.FromTicks(oldest_unread_ticks_),
          cupti_.forced_flushes_begun() > forced_flushes_read_,
          cupti_.buffers().has_backlog() && !cupti_.failed()};
}

void Flusher::WriteIfFull() {
  if (batch_.records.MemoryBytes() >= output_.budget.batch_bytes) WriteBatch();
}

void Flusher::WriteBatch() {
  FollowSchedule();
  const Watermarks watermarks = CurrentWatermarks();
  pb::State state;
  *state.mutable_process() = process_;
  *state.mutable_cupti() = cupti_.Describe();
  pb::ClockSample& clock = *state.mutable_clock();
  clock.set_trace_ns(batch_.clock.latest_ns());
  clock.set_cupti_ns(batch_.clock.latest().source_ns);
  clock.set_monotonic_ns(batch_.clock.latest().monotonic_ns);
  clock.set_ticks(batch_.clock.latest().ticks);
  inventory_.Restate(state, batch_.records);
  format::Records open = host_decoder_.FinishBatch(watermarks.until_ns);
  live_.Add(state, batch_.records, open, watermarks);
  if (flight_) {
    flight_->Add(state, batch_, open, watermarks, CurrentGpuStatus());
  } else {
    if (live_.started()) captures_.MakeRoomForLiveFigures();
    schedule_.OnCapturesFinished(captures_.Write(state, batch_.records, open, watermarks));
  }
  batch_.Clear();
  last_write_ns_ = base::MonotonicNs();
}

}  // namespace gpuscope::runtime
