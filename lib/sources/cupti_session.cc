#include "sources/cupti_session.h"

#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/clock.h"
#include "base/files.h"
#include "base/host_guards.h"
#include "base/notice.h"
#include "base/own_threads.h"
#include "sources/cuda_driver.h"

namespace gpuscope::sources {
namespace {

using base::Detail;
using base::Loss;

// The buffer callbacks take no argument that could carry it.
std::atomic<CuptiSession*> attached_session{nullptr};

constexpr absl::string_view kScopesOnly = "recording scopes only";

// Never CUPTI_ACTIVITY_KIND_KERNEL, which serialises kernels.
std::vector<CUpti_ActivityKind> WorkKinds(uint32_t version, const base::DetailSet& left_out) {
  std::vector<CUpti_ActivityKind> kinds;
  const auto add = [&](Detail detail, std::initializer_list<CUpti_ActivityKind> more) {
    if (!left_out.Has(detail)) kinds.insert(kinds.end(), more);
  };
  add(Detail::kCalls, {CUPTI_ACTIVITY_KIND_RUNTIME, CUPTI_ACTIVITY_KIND_DRIVER});
  kinds.push_back(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
  add(Detail::kCopies, {CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_MEMCPY2});
  add(Detail::kMemsets, {CUPTI_ACTIVITY_KIND_MEMSET});
  add(Detail::kSyncs, {CUPTI_ACTIVITY_KIND_SYNCHRONIZATION});
  add(Detail::kMemory, {CUPTI_ACTIVITY_KIND_MEMORY2});
  add(Detail::kOverhead, {CUPTI_ACTIVITY_KIND_OVERHEAD});
  // Before 12.9 they come with SYNCHRONIZATION. In 12.9 they would add device timestamps to the
  // host's events, with no way to switch those off.
  if (version >= base::kCupti13_0) add(Detail::kSyncs, {CUPTI_ACTIVITY_KIND_CUDA_EVENT});
  return kinds;
}

}  // namespace

CuptiSession::CuptiSession(const base::Settings& settings, size_t buffer_bytes,
                           base::LossCounters& losses, CuptiHooks hooks,
                           std::function<bool()> wanted)
    : settings_(settings),
      losses_(losses),
      wanted_(std::move(wanted)),
      buffers_(buffer_bytes),
      callbacks_(cupti_, CompleteHooks(std::move(hooks))),
      hardware_trace_(settings.hardware_trace) {}

CuptiHooks CuptiSession::CompleteHooks(CuptiHooks hooks) {
  hooks.context_created = [this, next = std::move(hooks.context_created)] {
    has_context_ = true;
    hardware_trace_.GiveUp();
    next();
  };
  hooks.driver_started = [this] { hardware_trace_.Enable(cupti_); };
  hooks.graph_created = [this] { graph_defects_.NoteGraph(); };
  hooks.graph_node_created = [this](CUgraphNodeType type) { graph_defects_.NoteNode(type); };
  hooks.fatal_error = [this](const std::string& message) { OnFatalError(message); };
  return hooks;
}

// CUPTI finalizes itself, and any call would attach it again.
void CuptiSession::OnFatalError(const std::string& message) {
  failed_ = true;
  Close();
  losses_.Add(Loss::kCuptiFailed);
  ReportProblem(absl::StrCat("CUPTI failed (", message, ")"), "recording scopes only from here");
  base::WaitUntil(base::kSecondNs, [&] { return readers_ == 0; });
}

void CuptiSession::ReportProblem(const std::string& problem, absl::string_view outcome) {
  {
    const std::lock_guard lock(problem_mutex_);
    if (!problem_.empty()) return;
    problem_ = problem;
  }
  base::Notice(absl::StrCat(problem, "; ", outcome));
}

absl::Status CuptiSession::Check(CUptiResult result, absl::string_view what) const {
  if (result == CUPTI_SUCCESS) return absl::OkStatus();
  if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED) {
    return absl::UnavailableError("another profiler or debugger holds CUPTI in this process");
  }
  return absl::UnavailableError(absl::StrCat("CUPTI is unavailable: ", what, " in ", cupti_.soname,
                                             " gave ", cupti_.Describe(result)));
}

void CuptiSession::Attach(Occasion occasion) {
  if (attempted_.exchange(true)) return;
  if (const absl::Status status = TryAttach(occasion); !status.ok()) {
    failed_ = occasion == Occasion::kInjection || driver_version_ != 0;
    if (failed_) losses_.Add(Loss::kCuptiFailed);
    return ReportProblem(std::string(status.message()), kScopesOnly);
  }
  if (cupti_.version >= base::kFirstUntestedCupti) {
    base::Notice(absl::StrCat("CUPTI ", cupti_.version,
                              " is newer than any that this gpuscope was tested with; going on"));
  }
  FollowWanted();
  // Last, so that the loss covers the time that switching took.
  if (occasion == Occasion::kAfterCuda && wanted_()) losses_.Add(Loss::kAttachedLate);
}

absl::Status CuptiSession::TryAttach(Occasion occasion) {
  if (occasion != Occasion::kInjection) {
    const absl::StatusOr<uint32_t> version = DriverVersion();
    if (!version.ok()) return version.status();
    driver_version_ = *version;
  }
  absl::StatusOr<CuptiLibrary> library = CuptiLibrary::Load(settings_.cupti_path, driver_version_);
  if (!library.ok()) return library.status();
  cupti_ = *std::move(library);
  // First, and nothing more if it fails: activity calls would disturb whoever holds CUPTI.
  absl::Status status = Check(callbacks_.Subscribe(), "cuptiSubscribe");
  if (!status.ok()) return status;
  calls_ = ReadCallTable(cupti_, settings_.api_calls);
  loaded_ = true;
  attached_session = this;

  cupti_.UseSharedZeroedBuffers();
  status = Check(cupti_.set_thread_id_type(CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM),
                 "cuptiSetThreadIdType");
  if (!status.ok()) return status;
  status = Check(cupti_.register_callbacks(OnBufferRequested, OnBufferCompleted),
                 "cuptiActivityRegisterCallbacks");
  if (!status.ok()) return status;
  usable_ = true;
  if (occasion == Occasion::kAfterCuda) hardware_trace_.GiveUp();
  whole_graphs_ = settings_.whole_graphs && EnableWholeGraphs(occasion);
  callbacks_.Enable(calls_, settings_, whole_graphs_);
  // These stay on between captures, since each record comes only once. Before CUDA is up there is
  // nothing to dump, and a driver that is still starting is better not asked.
  const bool dumps = occasion == Occasion::kAfterCuda;
  devices_dumped_ = dumps;
  for (const CUpti_ActivityKind kind :
       {CUPTI_ACTIVITY_KIND_DEVICE, CUPTI_ACTIVITY_KIND_CONTEXT, CUPTI_ACTIVITY_KIND_STREAM}) {
    const bool dumped = dumps && usable_ && cupti_.enable_and_dump(kind) == CUPTI_SUCCESS;
    if (!dumped && usable_) cupti_.enable(kind);
  }
  return absl::OkStatus();
}

// CUPTI gives no record for a graph that was instantiated while this kind was off, so it is
// enabled before the first graph and stays on between captures.
bool CuptiSession::EnableWholeGraphs(Occasion occasion) {
  std::string obstacle;
  if (cupti_.version < base::kCupti12_6) {
    obstacle = "CUPTI before 12.6 can crash with it";
  } else if (occasion == Occasion::kAfterCuda) {
    obstacle = "CUPTI was attached late, and would miss the graphs that exist";
  } else if (const CUptiResult result = cupti_.enable(CUPTI_ACTIVITY_KIND_GRAPH_TRACE);
             result != CUPTI_SUCCESS) {
    obstacle = absl::StrCat("CUPTI gave ", cupti_.Describe(result));
  } else {
    return true;
  }
  base::Notice(absl::StrCat("no whole-graph tracing: ", obstacle, "; tracing each node"));
  return false;
}

void CuptiSession::ExplainIfNoDriver() {
  // A real driver is not loaded only to find that it is there.
  if (!base::ReadSmallFile("/proc/driver/nvidia/version").empty()) return;
  if (const absl::StatusOr<uint32_t> version = DriverVersion(); !version.ok()) {
    ReportProblem(std::string(version.status().message()), kScopesOnly);
  }
}

void CuptiSession::ReportNeverAttached() {
  losses_.Add(Loss::kAttachedLate);
  ReportProblem("the driver did not load gpuscope as CUDA started",
                "GPU work is missing; run the program under `gpuscope record`");
}

void CuptiSession::LearnDriverVersion() {
  if (driver_version_ == 0 && usable_) driver_version_ = DriverVersion().value_or(0);
}

bool CuptiSession::Reconcile() {
  if (!usable_) return true;
  if (!base::WaitUntil(base::kSecondNs, [&] { return !switching_.exchange(true); })) return false;
  FollowWanted();
  return true;
}

bool CuptiSession::CanPause() const {
  return cupti_.version >= base::kCupti13_0_1 && !graph_defects_.ForbidPausing(cupti_.version);
}

// Needs switching_, and releases it.
void CuptiSession::FollowWanted() {
  absl::Status status;
  while (usable_ && wanted_() != tracing_ && (!tracing_ || CanPause())) {
    tracing_ = !tracing_;
    was_paused_ |= !tracing_;
    if (tracing_) graph_defects_.NoteTracing(/*resumed=*/was_paused_);
    status.Update(SwitchTracing(tracing_));
  }
  switching_ = false;
  if (status.ok()) return;
  losses_.Add(Loss::kCuptiFailed);
  ReportProblem(std::string(status.message()), "some GPU work is not recorded");
}

absl::Status CuptiSession::SwitchTracing(bool on) {
  callbacks_.SwitchStacks(on, usable_);
  absl::Status status;
  for (const CUpti_ActivityKind kind : WorkKinds(cupti_.version, settings_.left_out)) {
    if (!usable_) return status;
    if (on) {
      status.Update(Check(cupti_.enable(kind),
                          absl::StrCat("enabling activity kind ", static_cast<int>(kind))));
    } else {
      cupti_.disable(kind);
    }
  }
  if (!on || !traces_calls()) return status;
  if (cupti_.enable_all_sync_records != nullptr) cupti_.enable_all_sync_records(0);
  // Enabling a kind resets its filter. Where there is no filter, the decoder drops these calls.
  for (const pb::CallDomain domain : {pb::CALL_RUNTIME, pb::CALL_DRIVER}) {
    const auto enable_call =
        domain == pb::CALL_RUNTIME ? cupti_.enable_runtime_call : cupti_.enable_driver_call;
    for (uint32_t id = 0; enable_call != nullptr && id < calls_[domain].size(); ++id) {
      if (calls_[domain][id].left_out && usable_) enable_call(id, 0);
    }
  }
  return status;
}

void CuptiSession::Flush() {
  // A flush has been seen to hang when CUDA was never used.
  if (!usable_ || !buffers_.ever_lent()) return;
  graph_defects_.Warn(cupti_.version);
  // The driver may have announced its devices before it loaded us.
  if (has_context_ && !devices_dumped_.exchange(true)) {
    cupti_.enable_and_dump(CUPTI_ACTIVITY_KIND_DEVICE);
  }
  // Before as well, so that a capture which this flush completes has its count.
  CountDropped();
  if (usable_) cupti_.flush_all(forcing_ ? CUPTI_ACTIVITY_FLAG_FLUSH_FORCED : 0);
  CountDropped();
}

bool CuptiSession::StartForcedFlush() {
  if (!usable_ || forcing_ || !buffers_.ever_lent()) return false;
  ++forced_flushes_begun_;
  const absl::Status started = base::StartThread("gpuscope-force", [this] {
    const uint64_t lent_before = base::Ticks();
    if (usable_) cupti_.flush_all(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    // The buffers may come back after the flush has returned.
    base::WaitUntil(base::kSecondNs / 2, [&] { return buffers_.HeldSince(lent_before) == 0; });
    ++forced_flushes_over_;
  });
  if (!started.ok()) --forced_flushes_begun_;
  return started.ok();
}

void CuptiSession::CountDropped() {
  size_t dropped = 0;
  if (usable_ && cupti_.get_dropped_records(nullptr, 0, &dropped) == CUPTI_SUCCESS) {
    losses_.Add(Loss::kCuptiDropped, dropped);
  }
}

void CuptiSession::FlushForExit() {
  uint64_t lent_before = base::Ticks();
  const auto all_back = [&] { return !usable_ || buffers_.HeldSince(lent_before) == 0; };
  base::WaitUntil(2 * base::kSecondNs, [&] {
    Flush();
    return all_back();
  });
  lent_before = base::Ticks();
  forcing_ = true;
  Flush();
  base::WaitUntil(base::kSecondNs / 2, [&] { return all_back() && buffers_.spares_held() == 0; });
}

void CuptiSession::OnBufferRequested(uint8_t** data, size_t* bytes, size_t* max_records) {
  const base::KeepErrno keep_errno;
  CuptiSession& session = *attached_session;
  *data = session.buffers_.Lend(/*must_supply=*/session.cupti_.version < base::kCupti12_9);
  *bytes = *data == nullptr ? 0 : kActivityBufferBytes;
  *max_records = 0;
}

void CuptiSession::OnBufferCompleted(CUcontext, uint32_t, uint8_t* data, size_t,
                                     size_t valid_bytes) {
  if (data == nullptr) return;
  const base::KeepErrno keep_errno;
  CuptiSession& session = *attached_session;
  if (session.buffers_.IsPooled(data)) {
    const bool forced =
        session.forcing_ || session.forced_flushes_begun_ > session.forced_flushes_over_;
    return session.buffers_.Return({data, valid_bytes, forced});
  }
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

int64_t CuptiSession::NowNs() const {
  uint64_t now_ns = 0;
  if (usable_ && cupti_.get_timestamp(&now_ns) == CUPTI_SUCCESS)
    return static_cast<int64_t>(now_ns);
  return base::RealtimeNs();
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
  const std::lock_guard lock(problem_mutex_);
  cupti.set_problem(problem_);
  return cupti;
}

}  // namespace gpuscope::sources
