#include "runtime/process/flusher.h"

#include <algorithm>
#include <utility>

#include "absl/algorithm/container.h"
#include "core/base/clock.h"
#include "crash.pb.h"
#include "runtime/os/file_thread.h"
#include "runtime/os/own_threads.h"
#include "runtime/process/host_facts.h"

namespace gpuscope::runtime {
namespace {

// Scopes cannot wake the flusher, since that would be a system call, so it polls.
constexpr int64_t kPassPeriodNs = 10 * base::kMillisecondNs;
constexpr int64_t kWritePeriodNs = 500 * base::kMillisecondNs;
// A backlog of CUPTI buffers can take seconds to decode. The threads' blocks are read in between,
// or their pool would run out.
constexpr size_t kBuffersBetweenThreadReads = 4;

}  // namespace

Flusher::Flusher(const base::Settings& settings, BlockPool& pool, NameRegistry& names,
                 StackTaker& stacks, CuptiSession& cupti, Schedule& schedule)
    : pool_(pool),
      cupti_(cupti),
      schedule_(schedule),
      sampler_(settings, schedule),
      off_cpu_(settings, schedule),
      process_(DescribeProcess(settings)),
      host_(DescribeHost(names, stacks.registry())),
      output_(settings, process_),
      captures_(output_),
      live_(settings, output_.budget.live_bytes, schedule),
      reader_(pool, /*holds=*/settings.triggers.crash),
      stack_sampler_(stacks.python(), /*follows_idle=*/settings.triggers.hang_ns > 0),
      batch_(events::TraceClock(cupti.ReadClocks())),
      graph_scopes_(output_.budget.graph_node_bytes, pool.losses),
      host_decoder_(host_,
                    {output_.budget.open_scope_bytes, output_.budget.pending_launch_bytes,
                     output_.budget.batch_bytes},
                    graph_scopes_, pool.losses, batch_),
      activity_decoder_(cupti.library(), cupti.calls(), output_.budget.event_text_bytes / 2,
                        graph_scopes_, inventory_, batch_),
      losses_(pool.losses, cupti, host_decoder_, batch_.clock),
      until_ticks_(batch_.clock.latest().ticks),
      settled_ticks_(until_ticks_),
      last_write_ns_(base::MonotonicNs()) {
  if (settings.mode != base::Mode::kFlight) return;
  flight_.emplace(output_, [this] { return cupti_.StartForcedFlush(ForceReason::kToShowWork); });
  if (settings.triggers.crash) crash_file_.emplace(output_, pool, names, stacks.registry());
}

absl::Status Flusher::StartThread() {
  absl::Status status = flight_ ? flight_->Start() : absl::OkStatus();
  if (status.ok()) status = worker_.Start("gpuscope-flush", [this] { Run(); });
  if (status.ok() && crash_file_) crash_file_->MoveBuffersIn();
  return status;
}

void Flusher::Run() {
  const FileThread file_thread;
  if (crash_file_) {
    batch_.clock.Add(cupti_.ReadClocks());  // a second reading gives the ticks their rate
    crashpb::Checkpoint checkpoint = MakeCheckpoint(DescribeState(), 0);
    crash_file_->Open(checkpoint);
  }
  while (worker_.NextRound(kPassPeriodNs)) RunPass(/*last=*/false);
  if (crash_file_) crash_file_->Remove();
  RunPass(/*last=*/true);
  worker_.EndRound();
}

void Flusher::RunPass(bool last) {
  const uint64_t pass_ticks = base::Ticks();
  if (crash_file_) crash_file_->Touch(pass_ticks);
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
  UpdateSamplers();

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
  // CUPTI's records are in no block, so only the ring keeps them through a crash.
  if (requested || last || base::MonotonicNs() - last_write_ns_ >= kWritePeriodNs ||
      WantsBatchEarly() || (crash_file_ && !buffers.empty())) {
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
  const std::vector<OffCpuSampler::Sample> off_cpu = off_cpu_.TakeSamples();
  std::vector<python::StackSampler::Sample> stacks;
  if (schedule_.AnyUnfinished()) stacks = stack_sampler_.Take();
  if (flight_) flight_->TakeRequests();
  ReadScheduleAndClock();

  while (reader_.ReadNext(host_decoder_)) WriteIfFull();
  host_decoder_.FinishPass();
  graph_scopes_.ApplyBefore(mark_ticks);
  AddSamples(samples);
  AddSamples(off_cpu);
  for (const auto& [ticks, thread, waits_for_gil, frames] : stacks)
    host_decoder_.AddStackSample(ticks, thread, waits_for_gil, frames);
}

void Flusher::ReadScheduleAndClock() {
  const std::vector<Schedule::Edge>& edges = schedule_.TakeEdges();
  batch_.clock.Add(cupti_.ReadClocks());
  for (const Schedule::Edge& edge : edges) {
    losses_.AddDrops(edge);
    if (edge.kind != Schedule::Edge::kNow) edges_.emplace_back(edge.kind, edge.ticks);
  }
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
    bool read = true;
    for (ActivityDecoder::Position position; read && !position.at_end;) {
      if (position.record != nullptr) WriteBatch();
      read = cupti_.WhileUsable(
          [&] { activity_decoder_.Decode(buffer, output_.budget.batch_bytes, position); });
    }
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

void Flusher::AddSamples(const std::vector<OffCpuSampler::Sample>& samples) {
  for (const OffCpuSampler::Sample& sample : samples) {
    const int64_t end_ns = batch_.clock.FromTicks(sample.end_ticks);
    const int64_t duration_ns = std::min(sample.duration_ns, end_ns);
    batch_.records.off_cpu.push_back(
        {{end_ns - duration_ns, duration_ns}, std::min(sample.off_ns, duration_ns), sample.thread});
  }
}

// Neither is of use before the host has a context.
void Flusher::UpdateSamplers() {
  // The callback reports a context sooner, but only the records report those created before CUPTI
  // was attached.
  const DeviceSet devices = cupti_.devices_with_context() | inventory_.devices_with_context();
  if (devices == 0) return;
  sampler_.Watch(devices);
  OffCpuSampler::Threads threads;
  reader_.ForEachThread([&](uint32_t thread) {
    threads.push_back(thread);
    return threads.size() < OffCpuSampler::kMaxThreads;
  });
  off_cpu_.Watch(threads);
}

void Flusher::CollectLosses() {
  const LossCollector::Counts counts = losses_.TakeOthers();
  if (counts == LossCollector::Counts{}) return;
  // After the counts, since a loss may belong to a capture that started during this pass.
  ReadScheduleAndClock();
  losses_.AddOthers(counts, until_ticks_);
}

void Flusher::FollowSchedule() {
  for (const auto& [kind, ticks] : std::exchange(edges_, {})) {
    if (kind == Schedule::Edge::kStop) {
      captures_.Stop(batch_.clock.FromTicks(ticks));
    } else if (ticks == 0) {
      captures_.Start(batch_.clock.Origin(), /*takes_earlier=*/true);
    } else {
      captures_.Start(batch_.clock.FromTicks(ticks), /*takes_earlier=*/false);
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
  if (batch_.records.MemoryBytes() >= output_.budget.batch_bytes || reader_.holds_too_many())
    WriteBatch();
}

pb::State Flusher::DescribeState() {
  pb::State state;
  *state.mutable_process() = process_;
  *state.mutable_cupti() = cupti_.Describe();
  if (const python::Interpreter* const python = python::FoundInterpreter()) {
    state.mutable_python()->set_version(python->version);
    if (!python->IsReadable()) state.mutable_python()->set_problem(python->problem.load());
  }
  pb::ClockSample& clock = *state.mutable_clock();
  clock.set_trace_ns(batch_.clock.latest_ns());
  clock.set_cupti_ns(batch_.clock.latest().source_ns);
  clock.set_monotonic_ns(batch_.clock.latest().monotonic_ns);
  clock.set_ticks(batch_.clock.latest().ticks);
  return state;
}

void Flusher::WriteBatch() {
  FollowSchedule();
  const Watermarks watermarks = CurrentWatermarks();
  pb::State state = DescribeState();
  inventory_.Restate(state, batch_.records);
  {
    format::Records open = host_decoder_.FinishBatch(watermarks.until_ns);
    live_.Add(state, batch_.records, open, watermarks);
    const size_t open_bytes = host_decoder_.open_scope_bytes();
    KeepFreedPages(output_.budget.HasRoomToSpare(open_bytes, live_.started()));
    if (flight_) {
      flight_->ring().SetBudget(output_.budget.RingBytes(open_bytes, live_.started()));
      flight_->Add(state, batch_, open, watermarks, CurrentGpuStatus());
    } else {
      captures_.SetJsonRowBytes(output_.budget.JsonRowBytes(open_bytes, live_.started()));
      schedule_.OnCapturesFinished(captures_.Write(state, batch_.records, open, watermarks));
    }
  }
  if (crash_file_) SaveForCrash(std::move(state), watermarks);
  batch_.Clear();
  last_write_ns_ = base::MonotonicNs();
}

crashpb::Checkpoint Flusher::MakeCheckpoint(pb::State state, int64_t settled_ns) {
  crashpb::Checkpoint checkpoint;
  state.set_start_ns(batch_.clock.origin_ns());
  state.set_until_ns(batch_.clock.latest_ns());
  checkpoint.set_frame(flight_->DescribeForCrash(std::move(state), batch_.records));
  checkpoint.set_settled_ns(settled_ns);
  checkpoint.set_buffers_lent(pool_.counters.buffers_lent);  // first, so that none is missed
  checkpoint.set_buffers_held(cupti_.buffers().CountUnreadLentBefore(UINT64_MAX));
  for (const events::TraceClock::Sample sample :
       {batch_.clock.oldest_sample(), batch_.clock.latest_sample()}) {
    crashpb::ClockSample& saved = *checkpoint.add_clock();
    saved.set_ticks(sample.ticks);
    saved.set_trace_ns(sample.trace_ns);
  }
  reader_.ForEachPosition([&](uint32_t slot, const events::Block& block, size_t words_read) {
    crashpb::BlockPosition& saved = *checkpoint.add_blocks();
    saved.set_slot(slot);
    saved.set_taken_ticks(block.taken_ticks);
    saved.set_words_read(static_cast<uint32_t>(words_read));
  });
  for (size_t kind = 0; kind < base::kLossKinds; ++kind) {
    crashpb::LossCount& saved = *checkpoint.add_losses();
    saved.set_reason(std::string(base::LossName(static_cast<base::Loss>(kind))));
    saved.set_count(losses_.taken()[kind]);
  }
  host_decoder_.Save(*checkpoint.mutable_decoder());
  checkpoint.set_program_path(host_.program_path);
  checkpoint.set_working_folder(host_.working_folder());
  return checkpoint;
}

void Flusher::SaveForCrash(pb::State state, const Watermarks& watermarks) {
  host_decoder_.launches().Settle(batch_, watermarks.settled_ns);
  if (crash_file_->is_open() && !crash_file_->NoticeIfGone()) {
    crashpb::Checkpoint checkpoint = MakeCheckpoint(std::move(state), watermarks.settled_ns);
    crash_file_->Commit(flight_->ring().segments(), checkpoint);
  }
  reader_.ReleaseHeld();
}

}  // namespace gpuscope::runtime
