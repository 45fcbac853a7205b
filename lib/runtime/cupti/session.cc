#include "runtime/cupti/session.h"

#include <unistd.h>

#include <new>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/base/clock.h"
#include "core/base/host_guards.h"
#include "core/base/notice.h"
#include "core/cuda_api/cupti_versions.h"
#include "runtime/os/own_threads.h"

namespace gpuscope::runtime {
namespace {

using base::Detail;
using base::Loss;

// Global, because the buffer callbacks take no argument that could carry it.
std::atomic<CuptiSession*> attached_session{nullptr};

constexpr absl::string_view kScopesOnly = "recording scopes only";

}  // namespace

CuptiSession::CuptiSession(const base::Settings& settings, const BufferLimits& limits,
                           int64_t max_sampled_launches, events::LiveCounters& counters,
                           CuptiHooks hooks, std::function<bool()> wanted)
    : settings_(settings),
      losses_(counters.losses),
      buffers_lent_(counters.buffers_lent),
      wanted_(std::move(wanted)),
      buffers_(limits),
      problems_(cupti_, losses_),
      callbacks_(cupti_, problems_, losses_, CompleteHooks(std::move(hooks)), max_sampled_launches),
      switches_(settings, cupti_, calls_, problems_, in_control_),
      hardware_trace_(settings.hardware_trace) {}

CuptiHooks CuptiSession::CompleteHooks(CuptiHooks hooks) {
  hooks.context_created = [this, next = std::move(hooks.context_created)] {
    has_context_ = true;
    hardware_trace_.NoteTooLate();
    next();
  };
  hooks.driver_started = [this] { hardware_trace_.Enable(cupti_); };
  hooks.graph_created = [this] { graph_defects_.NoteGraph(); };
  hooks.graph_node_created = [this](CUgraphNodeType type) { graph_defects_.NoteNode(type); };
  hooks.fatal_error = [this](const std::string& message) { OnFatalError(message); };
  return hooks;
}

// After a fatal error CUPTI finalizes itself, and any further call would attach it again.
void CuptiSession::OnFatalError(const std::string& message) {
  failed_ = true;
  Close();
  losses_.Add(Loss::kCuptiFailed);
  problems_.Report(absl::StrCat("CUPTI failed (", message, ")"), "recording scopes only from here");
  base::WaitUntil(base::kSecondNs, [&] { return readers_ == 0; });
}

void CuptiSession::Attach(AttachTime when) {
  if (attempted_.exchange(true)) return;
  try {
    if (const absl::Status status = TryAttach(when); !status.ok()) {
      failed_ = !found_no_driver_;
      if (failed_) losses_.Add(Loss::kCuptiFailed);
      return problems_.Report(std::string(status.message()), kScopesOnly);
    }
    WarnAboutVersion();
    SwitchAndUnlock();
  } catch (const std::bad_alloc&) {
    Close();
    if (!failed_.exchange(true)) losses_.Add(Loss::kCuptiFailed);
    return problems_.Report("there was no memory for attaching CUPTI", kScopesOnly);
  }
  // Last, so that the loss covers the time that switching took.
  if (when == AttachTime::kAfterCuda && wanted_()) losses_.Add(Loss::kAttachedLate);
}

void CuptiSession::WarnAboutVersion() const {
  if (cupti_.version >= cuda_api::kFirstUntestedCupti) {
    base::Notice(absl::StrCat("CUPTI ", cupti_.version,
                              " is newer than any that this gpuscope was tested with; going on"));
  }
  if (settings_.mode != base::Mode::kFlight) return;
  for (const cuda_api::CuptiDefect& defect : cuda_api::kLongTraceDefects) {
    if (defect.Affects(cupti_.version)) base::Notice(absl::StrCat(defect.message, "; going on"));
  }
}

absl::Status CuptiSession::TryAttach(AttachTime when) {
  if (when != AttachTime::kInjection) {
    const absl::StatusOr<uint32_t> version = DriverVersion();
    found_no_driver_ = !version.ok();
    if (!version.ok()) return version.status();
    driver_version_ = *version;
  }
  driver_ = CudaDriver::Find();
  absl::StatusOr<CuptiLibrary> library = CuptiLibrary::Load(settings_.cupti_path, driver_version_);
  if (!library.ok()) return library.status();
  cupti_ = *std::move(library);
  // First, and nothing more if it fails: activity calls would disturb whoever holds CUPTI.
  absl::Status status = problems_.Require(callbacks_.Subscribe(), "cuptiSubscribe");
  if (!status.ok()) return status;
  attached_session = this;
  status = SetUp(when);
  if (!status.ok()) Detach();
  return status;
}

absl::Status CuptiSession::SetUp(AttachTime when) {
  absl::StatusOr<CallTable> calls = ReadCallTable(cupti_, settings_.api_calls, problems_);
  if (!calls.ok()) return calls.status();
  calls_ = *std::move(calls);
  loaded_ = true;

  CUptiResult result = cupti_.UseSharedZeroedBuffers();
  // Whatever loaded CUPTI before us may lend it dirty buffers at any moment, as PyTorch's profiler
  // does.
  if (result == CUPTI_SUCCESS && cupti_.was_in_process) result = cupti_.AcceptDirtyBuffers();
  problems_.WarnIfFailed(result, "cuptiActivitySetAttribute", "each thread may take a buffer");
  absl::Status status = problems_.Require(
      cupti_.set_thread_id_type(CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM), "cuptiSetThreadIdType");
  if (!status.ok()) return status;
  status = problems_.Require(cupti_.register_callbacks(OnBufferRequested, OnBufferCompleted),
                             "cuptiActivityRegisterCallbacks");
  if (!status.ok()) return status;
  usable_ = in_control_ = true;
  if (when == AttachTime::kAfterCuda) hardware_trace_.NoteTooLate();
  whole_graphs_ = settings_.whole_graphs && EnableWholeGraphs(when);
  status = callbacks_.Enable(calls_, settings_, whole_graphs_);
  if (!status.ok()) return status;

  // These stay on between captures, since each record comes only once. Before CUDA is up there is
  // nothing to dump, and a driver that is still starting is better not asked.
  const bool dumps = when == AttachTime::kAfterCuda;
  devices_dumped_ = dumps;
  const auto enable = [&](CUpti_ActivityKind kind) {
    const bool dumped = dumps && usable_ && Dump(kind);
    return dumped || !usable_ ? CUPTI_SUCCESS : cupti_.enable(kind);
  };
  status = problems_.Require(enable(CUPTI_ACTIVITY_KIND_DEVICE), "cuptiActivityEnable");
  if (!status.ok()) return status;
  for (const CUpti_ActivityKind kind : {CUPTI_ACTIVITY_KIND_CONTEXT, CUPTI_ACTIVITY_KIND_STREAM}) {
    problems_.WarnIfFailed(enable(kind), "cuptiActivityEnable",
                           "contexts and streams are known only by their work");
  }
  return absl::OkStatus();
}

// Leaves CUPTI as another client expects to find it. The buffer callbacks cannot be withdrawn, but
// that client's will replace them. Only a failure to unsubscribe is worth another notice.
void CuptiSession::Detach() {
  Close();
  if (failed_) return;  // CUPTI has finalized itself
  if (whole_graphs_.exchange(false)) cupti_.disable(CUPTI_ACTIVITY_KIND_GRAPH_TRACE);
  if (loaded_) {
    cupti_.set_thread_id_type(CUPTI_ACTIVITY_THREAD_ID_TYPE_DEFAULT);
    cupti_.UseDefaultBuffers();
  }
  problems_.WarnIfFailed(callbacks_.Unsubscribe(), "cuptiUnsubscribe",
                         "no other profiler can attach");
}

bool CuptiSession::Dump(CUpti_ActivityKind kind) {
  return !problems_.WarnIfFailed(cupti_.enable_and_dump(kind), "cuptiActivityEnableAndDump",
                                 "devices, contexts and streams may be unknown");
}

// CUPTI gives no record for a graph that was instantiated while this kind was off, so it is
// enabled before the first graph and stays on between captures.
bool CuptiSession::EnableWholeGraphs(AttachTime when) {
  std::string obstacle;
  if (cupti_.version < cuda_api::kCupti12_6) {
    obstacle = "CUPTI before 12.6 can crash with it";
  } else if (when == AttachTime::kAfterCuda) {
    obstacle = "CUPTI was attached late, and would miss the graphs that exist";
  } else if (const CUptiResult result = cupti_.enable(CUPTI_ACTIVITY_KIND_GRAPH_TRACE);
             result != CUPTI_SUCCESS) {
    obstacle = absl::StrCat("cuptiActivityEnable gave ", cupti_.Describe(result));
  } else {
    return true;
  }
  base::Notice(absl::StrCat("no whole-graph tracing: ", obstacle, "; tracing each node"));
  return false;
}

void CuptiSession::ExplainWhyNotAttached() {
  if (const CudaDriver driver = CudaDriver::Find(); driver.HasStarted() || driver.HasShutDown()) {
    losses_.Add(Loss::kAttachedLate);
    return problems_.Report("the driver did not load gpuscope as CUDA started",
                            "GPU work is missing; run the program under `gpuscope record`");
  }
  // A real driver is not loaded only to find that it is there.
  if (access("/proc/driver/nvidia/version", F_OK) == 0) return;
  if (const absl::StatusOr<uint32_t> version = DriverVersion(); !version.ok()) {
    problems_.Report(std::string(version.status().message()), kScopesOnly);
  }
}

void CuptiSession::LearnDriverVersion() {
  if (driver_version_ == 0 && usable_) driver_version_ = driver_.Version().value_or(0);
}

bool CuptiSession::Reconcile() {
  if (!in_control_) return true;
  if (!base::WaitUntil(base::kSecondNs, [&] { return !switching_.exchange(true); })) return false;
  SwitchAndUnlock();
  return true;
}

bool CuptiSession::CanPause() const {
  return cupti_.version >= cuda_api::kCupti13_0_1 &&
         !graph_defects_.PausingIsUnsafe(cupti_.version);
}

// The caller must have set switching_; this clears it.
void CuptiSession::SwitchAndUnlock() {
  while (in_control_ && wanted_() != tracing_ && (!tracing_ || CanPause())) {
    tracing_ = !tracing_;
    was_paused_ |= !tracing_;
    if (tracing_) graph_defects_.NoteTracing(/*resumed=*/was_paused_);
    // In this order, a call with a callback always has a record.
    if (!tracing_) {
      callbacks_.SampleLaunches(false, in_control_);
      callbacks_.SwitchStacks(false, in_control_);
    }
    switches_.Switch(tracing_);
    if (tracing_) callbacks_.SwitchStacks(true, in_control_);
  }
  callbacks_.SampleLaunches(tracing_ && wanted_(), in_control_);
  switching_ = false;
}

bool CuptiSession::FlushAll(bool forced) {
  return in_control_ &&
         !problems_.WarnIfFailed(cupti_.flush_all(forced ? CUPTI_ACTIVITY_FLAG_FLUSH_FORCED : 0),
                                 "cuptiActivityFlushAll", "records may come late, or not at all");
}

bool CuptiSession::Flush() {
  // A flush has been seen to hang when CUDA was never used.
  if (!in_control_ || !buffers_.ever_lent()) return false;
  graph_defects_.Warn(cupti_.version);
  // The driver may have announced its devices before it loaded us.
  if (has_context_ && !devices_dumped_.exchange(true)) Dump(CUPTI_ACTIVITY_KIND_DEVICE);
  // Checked before the flush too, so that a capture which this flush completes has its count of
  // dropped records.
  CheckForLostRecords();
  const bool flushed = FlushAll(forcing_for_exit_);
  CheckForLostRecords();
  return flushed;
}

bool CuptiSession::StartForcedFlush(ForceReason why) {
  if (!in_control_ || forcing_for_exit_ || !buffers_.ever_lent()) return false;
  if (why == ForceReason::kToFreeBuffers && forced_flushes_begun_ > forced_flushes_over_)
    return false;
  forced_flush_reason_ = why;
  ++forced_flushes_begun_;
  const absl::Status started = StartThread("gpuscope-force", [this] {
    const uint64_t lent_before = base::Ticks();
    FlushAll(/*forced=*/true);
    // The buffers may come back after the flush has returned.
    base::WaitUntil(base::kSecondNs / 2,
                    [&] { return buffers_.CountHeldLentBefore(lent_before) == 0; });
    ++forced_flushes_over_;
  });
  if (!started.ok()) --forced_flushes_begun_;
  return started.ok();
}

void CuptiSession::CountRefusedRecords() {
  if (ever_refused_buffer_) CountDroppedRecords();
}

// CUPTI resets its count as it gives it, so one thread's must be added before another asks.
void CuptiSession::CountDroppedRecords() {
  const auto locks = [&] { return !counting_dropped_.exchange(true); };
  if (!in_control_ || !base::WaitUntil(100 * base::kMillisecondNs, locks)) return;
  const absl::Cleanup unlock = [&] { counting_dropped_ = false; };
  const bool refused = refused_buffer_.exchange(false);
  size_t dropped = 0;
  const CUptiResult result = cupti_.get_dropped_records(nullptr, 0, &dropped);
  if (result == CUPTI_SUCCESS) {
    losses_.Add(Loss::kCuptiDropped, dropped);
  } else if (refused) {
    problems_.CountIfFailed(result, "cuptiActivityGetNumDroppedRecords");
  } else {
    problems_.WarnIfFailed(result, "cuptiActivityGetNumDroppedRecords",
                           "what CUPTI drops cannot be counted");
  }
}

// Counts the records that CUPTI dropped, and checks whether another profiler is getting ours.
void CuptiSession::CheckForLostRecords() {
  if (!in_control_) return;
  CountDroppedRecords();
  const uint64_t calls = traces_calls() ? callbacks_.returned_calls() : 0;
  if (takeover_.clock_was_replaced()) {
    YieldToOtherProfiler("its clock has changed rate");
  } else if (takeover_.CallsLeaveNoRecords(calls, buffers_.requests(),
                                           buffers_.held() + buffers_.spares_held(),
                                           buffers_.buffer_bytes())) {
    YieldToOtherProfiler("calls no longer leave records");
  }
}

// Switching or flushing would now disturb the other profiler. Buffers that were already returned
// can still be read.
void CuptiSession::YieldToOtherProfiler(absl::string_view evidence) {
  if (!in_control_.exchange(false)) return;
  problems_.WarnIfFailed(cupti_.AcceptDirtyBuffers(), "cuptiActivitySetAttribute",
                         "the other profiler may get spoilt records");
  taken_over_ticks_ = buffers_.SettledTicks(takeover_.last_buffer_ticks());
  failed_ = true;
  losses_.Add(Loss::kCuptiFailed);
  problems_.Report(absl::StrCat("another profiler seems to have taken CUPTI over (", evidence, ")"),
                   "recording scopes only from here");
}

void CuptiSession::FlushForExit() {
  uint64_t lent_before = base::Ticks();
  const auto all_back = [&] {
    return !in_control_ || buffers_.CountHeldLentBefore(lent_before) == 0;
  };
  base::WaitUntil(2 * base::kSecondNs, [&] {
    Flush();
    return all_back();
  });
  lent_before = base::Ticks();
  forcing_for_exit_ = true;
  const bool flushed = Flush();
  base::WaitUntil(base::kSecondNs / 2, [&] { return all_back() && buffers_.spares_held() == 0; });
  if (flushed && !all_back()) YieldToOtherProfiler("a forced flush did not return our buffers");
}

void CuptiSession::OnBufferRequested(uint8_t** data, size_t* bytes, size_t* max_records) {
  const base::KeepErrno keep_errno;
  CuptiSession& session = *attached_session;
  *data = session.buffers_.Lend(/*must_supply=*/session.cupti_.version < cuda_api::kCupti12_9);
  *bytes = *data == nullptr ? 0 : session.buffers_.buffer_bytes();
  *max_records = 0;
  if (*data != nullptr) ++session.buffers_lent_;
  if (*data == nullptr) session.refused_buffer_ = session.ever_refused_buffer_ = true;
}

void CuptiSession::OnBufferCompleted(CUcontext, uint32_t, uint8_t* data, size_t,
                                     size_t valid_bytes) {
  if (data == nullptr) return;
  const base::KeepErrno keep_errno;
  CuptiSession& session = *attached_session;
  ForceReason forced = ForceReason::kNotForced;
  if (session.forced_flushes_begun_ > session.forced_flushes_over_) {
    forced = session.forced_flush_reason_;
  }
  if (session.forcing_for_exit_) forced = ForceReason::kToShowWork;
  if (session.buffers_.Return({data, valid_bytes, forced})) return;
  // A spare, or another client's buffer: its records are only counted.
  uint64_t count = 0;
  CUptiResult result = valid_bytes == 0 ? CUPTI_ERROR_MAX_LIMIT_REACHED : CUPTI_SUCCESS;
  for (CUpti_Activity* record = nullptr; result == CUPTI_SUCCESS && session.usable_;) {
    result = session.cupti_.get_next_record(data, valid_bytes, &record);
    count += result == CUPTI_SUCCESS ? 1 : 0;
  }
  const bool was_spare = session.buffers_.FreeSpare(data);
  if (was_spare) session.losses_.Add(Loss::kCuptiOverBudget, count);
  if (result != CUPTI_ERROR_MAX_LIMIT_REACHED || (!was_spare && count > 0)) {
    session.losses_.Add(Loss::kCuptiBufferUnreadable);
  }
}

int64_t CuptiSession::NowNs() {
  uint64_t now_ns = 0;
  const bool known = in_control_ && !problems_.WarnIfFailed(cupti_.get_timestamp(&now_ns),
                                                            "cuptiGetTimestamp", "using wall time");
  return known ? static_cast<int64_t>(now_ns) : base::RealtimeNs();
}

events::ClockReading CuptiSession::ReadClocks() {
  const events::ClockReading reading = events::ReadClocks([this] { return NowNs(); });
  takeover_.NoteClock(reading);
  return reading;
}

pb::Cupti CuptiSession::Describe() const {
  pb::Cupti cupti;
  if (loaded_) {
    cupti.set_soname(cupti_.soname);
    cupti.set_version(cupti_.version);
    cupti.set_stays_attached(!CanPause());
  }
  cupti.set_driver_version(driver_version_);
  cupti.set_all_api_calls(settings_.api_calls == base::ApiCalls::kAll);
  base::DetailSet left_out = settings_.left_out;
  if (whole_graphs_) left_out.Add(Detail::kGraphNodes);
  for (std::string& name : left_out.Names()) cupti.add_left_out(std::move(name));
  cupti.set_hardware_tracing(hardware_trace_.on());
  cupti.set_excess_bytes(buffers_.peak_spare_bytes());
  cupti.set_problem(problems_.first());
  return cupti;
}

}  // namespace gpuscope::runtime
