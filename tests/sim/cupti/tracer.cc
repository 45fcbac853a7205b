#include "cupti/tracer.h"

#include <pthread.h>
#include <unistd.h>

#include <cstring>
#include <vector>

#include "core/api_call.h"
#include "core/life_cycle.h"
#include "core/settings.h"
#include "cupti/external_ids.h"
#include "cupti/release.h"

namespace sim {
namespace {

// Other threads need a moment to learn of a fatal error from the one that was told.
constexpr uint64_t kFatalGraceNs = 500'000'000;

std::atomic<bool> in_forked_child{false};
std::atomic<uint64_t> fatal_at_ns{0};
thread_local bool told_of_fatal_error = false;

template <typename Record>
const Record& As(const void* record) {
  return *static_cast<const Record*>(record);
}

bool IsCall(const void* record) {
  const CUpti_ActivityKind kind = As<CUpti_Activity>(record).kind;
  return kind == CUPTI_ACTIVITY_KIND_RUNTIME || kind == CUPTI_ACTIVITY_KIND_DRIVER;
}

bool IsOfGraphNode(const void* record) {
  switch (As<CUpti_Activity>(record).kind) {
    case CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL:
      return As<CUpti_ActivityKernel10>(record).graphId != 0;
    case CUPTI_ACTIVITY_KIND_MEMCPY:
      return As<CUpti_ActivityMemcpy6>(record).graphId != 0;
    case CUPTI_ACTIVITY_KIND_MEMCPY2:
      return As<CUpti_ActivityMemcpyPtoP4>(record).graphId != 0;
    case CUPTI_ACTIVITY_KIND_MEMSET:
      return As<CUpti_ActivityMemset4>(record).graphId != 0;
    default:
      return false;
  }
}

bool ReleaseHas(CUpti_CallbackDomain domain, uint32_t id) {
  if (domain == CUPTI_CB_DOMAIN_STATE) return Version() > kCupti12_1;
  return domain != CUPTI_CB_DOMAIN_RESOURCE || id < CUPTI_CBID_RESOURCE_GRAPH_NODE_UPDATED ||
         Version() >= kCupti13_0_0;
}

Callback CallbackOf(CUpti_CallbackDomain domain) {
  if (domain == CUPTI_CB_DOMAIN_RESOURCE) return Callback::kResource;
  return domain == CUPTI_CB_DOMAIN_STATE ? Callback::kState : Callback::kApi;
}

}  // namespace

Tracer::Tracer() : unfinished_queries(Version() >= kCupti13_0_0) {
  buffers.per_thread = Version() >= kCupti13_0_0;
  pthread_atfork(nullptr, nullptr, [] {
    in_forked_child = true;
    AttachTool(nullptr);
  });
  AttachTool(this);
}

Tracer& Tracer::Get() {
  static auto* const tracer = new Tracer;
  return *tracer;
}

// 0 for a call that is not intercepted.
uint64_t Tracer::EnterCall(CUpti_CallbackDomain domain, uint32_t id) {
  if (!calls.Intercepts(domain, id)) return 0;
  ++GetTally().intercepted_calls;
  return calls.driver_pauses() + 1;
}

// CUPTI clears a thread's id as the call returns, and so not if it has stopped watching the call.
bool Tracer::KeepsId(CUpti_CallbackDomain domain, uint32_t id, uint64_t entry) {
  return entry != 0 && domain == CUPTI_CB_DOMAIN_DRIVER_API && GetSettings().stuck_ids &&
         Version() >= kCupti13_0_0 && Version() <= kCupti13_2 &&
         (entry != calls.driver_pauses() + 1 || !calls.Intercepts(domain, id));
}

bool Tracer::WantsCallback(CUpti_CallbackDomain domain, uint32_t id) {
  const Subscriber* current = subscriber;
  return current != nullptr && current->enabled[domain][SlotOf(id)] && ReleaseHas(domain, id) &&
         calls.Intercepts(domain, id);
}

void Tracer::Callback(CUpti_CallbackDomain domain, uint32_t id, const void* data) {
  const Subscriber* current = subscriber;
  if (current == nullptr || !WantsCallback(domain, id)) return;
  if (CallbackOf(domain) == Callback::kApi) ++GetTally().api_callbacks;
  if (CallbackOf(domain) == Callback::kResource) ++GetTally().resource_callbacks;
  const CallbackScope scope(CallbackOf(domain));
  current->callback(current->user_data, domain, id, data);
}

bool Tracer::Wants(const void* record) const {
  const CUpti_ActivityKind kind = As<CUpti_Activity>(record).kind;
  if (IsCall(record)) {
    return calls.Records(kind == CUPTI_ACTIVITY_KIND_RUNTIME ? CUPTI_CB_DOMAIN_RUNTIME_API
                                                             : CUPTI_CB_DOMAIN_DRIVER_API,
                         As<CUpti_ActivityAPI>(record).cbid);
  }
  if (!GetTally().enabled[kind]) return false;
  if (GetTally().enabled[CUPTI_ACTIVITY_KIND_GRAPH_TRACE] && IsOfGraphNode(record)) return false;
  if (kind == CUPTI_ACTIVITY_KIND_SYNCHRONIZATION) {
    const auto& sync = As<CUpti_ActivitySynchronization2>(record);
    if (sync.type == CUPTI_ACTIVITY_SYNCHRONIZATION_TYPE_CONTEXT_SYNCHRONIZE &&
        Version() == kCupti13_0_0) {
      return false;
    }
    return unfinished_queries || sync.returnValue == 0;
  }
  if (kind == CUPTI_ACTIVITY_KIND_OVERHEAD && Version() == kCupti12_1) {
    return As<CUpti_ActivityOverhead3>(record).overheadKind <=
           CUPTI_ACTIVITY_OVERHEAD_CUPTI_RESOURCE;
  }
  return true;
}

void Tracer::Record(const void* record, size_t size_bytes, Span running) {
  if (!buffers.IsRegistered() || !Wants(record)) return;
  CUpti_ActivityDevice5 device;
  if (As<CUpti_Activity>(record).kind == CUPTI_ACTIVITY_KIND_DEVICE && Version() >= kCupti13_0_0) {
    // From 13.0 the client owns the name. It may free it or, more safely, leak it.
    device = As<CUpti_ActivityDevice5>(record);
    device.name = KeepReachable(strdup(device.name));
    record = &device;
  }
  CUpti_ActivityKernel10 kernel;
  if (As<CUpti_Activity>(record).kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) {
    kernel = As<CUpti_ActivityKernel10>(record);
    if (IsLaunchedByDriver(kernel)) kernel.correlationId = RecordInternalLaunch();
    faults_.Apply(kernel, calls.RecordsLaunches());
    record = &kernel;
  }
  if (IsCall(record) && GetTally().enabled[CUPTI_ACTIVITY_KIND_EXTERNAL_CORRELATION]) {
    for (const auto& id : ExternalIdRecords(As<CUpti_ActivityAPI>(record).correlationId)) {
      buffers.Append(&id, sizeof id, {});
    }
  }
  std::vector<uint8_t> converted;
  if (clock.IsRegistered()) {
    converted.resize(size_bytes);
    clock.Convert(std::memcpy(converted.data(), record, size_bytes));
    record = converted.data();
  }
  buffers.Append(record, size_bytes, running);
  if (++record_count_ == GetSettings().fatal_after_records && Version() > kCupti12_1) FailFatally();
}

uint32_t Tracer::RecordInternalLaunch() {
  CUpti_ActivityAPI call{};
  call.kind = CUPTI_ACTIVITY_KIND_INTERNAL_LAUNCH_API;
  call.start = call.end = CuptiNowNs();
  call.processId = getpid();
  call.threadId = ThreadId();
  call.correlationId = NextCorrelation();
  Record(&call, sizeof call, {});
  return call.correlationId;
}

uint32_t Tracer::ThreadId() {
  thread_local const pid_t system_id = gettid();
  return thread_id_type == CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM
             ? system_id
             : static_cast<uint32_t>(pthread_self());
}

void Tracer::SetKind(CUpti_ActivityKind kind, bool on) {
  const auto set = [&](CUpti_ActivityKind one) {
    const bool was_on = GetTally().enabled[one].exchange(on);
    if (was_on && !on && one == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) faults_.NotePause();
    calls.SetKind(one, was_on, on);
  };
  set(kind);
  // Before 12.9 these two share a switch.
  if (Version() < kCupti12_9 &&
      (kind == CUPTI_ACTIVITY_KIND_SYNCHRONIZATION || kind == CUPTI_ACTIVITY_KIND_CUDA_EVENT)) {
    set(CUPTI_ACTIVITY_KIND_SYNCHRONIZATION);
    set(CUPTI_ACTIVITY_KIND_CUDA_EVENT);
  }
}

void Tracer::SetCallback(Subscriber& client, CUpti_CallbackDomain domain, uint32_t id, bool on) {
  if (client.enabled[domain][SlotOf(id)].exchange(on) != on) calls.CountCallback(domain, id, on);
}

void Tracer::SetDomain(Subscriber& client, CUpti_CallbackDomain domain, bool on) {
  for (uint32_t id = 0; id < kCallbackSlots; ++id) SetCallback(client, domain, id, on);
}

void Tracer::DisableCallbacks(Subscriber& client) {
  for (int domain = 0; domain < CUPTI_CB_DOMAIN_SIZE; ++domain) {
    SetDomain(client, static_cast<CUpti_CallbackDomain>(domain), false);
  }
}

void Tracer::Finalize() {
  for (size_t kind = 0; kind < kActivityKinds; ++kind) {
    SetKind(static_cast<CUpti_ActivityKind>(kind), false);
  }
  if (Subscriber* client = subscriber.exchange(nullptr)) DisableCallbacks(*client);
  if (buffers.IsRegistered()) buffers.Flush(/*forced=*/true);
  faults_.SpoilNames();
}

void Tracer::FailFatally() {
  CUpti_StateData data{};
  data.notification.result = CUPTI_ERROR_UNKNOWN;
  data.notification.message = "simulated fatal error";
  Callback(CUPTI_CB_DOMAIN_STATE, CUPTI_CBID_STATE_FATAL_ERROR, &data);
  Finalize();
  told_of_fatal_error = true;
  fatal_at_ns = NowNs();
}

void EnterPure() { ++GetTally().cupti_calls; }

Tracer& Enter(const char* function) {
  EnterPure();
  const uint64_t since_ns = fatal_at_ns;
  if (since_ns != 0 && (told_of_fatal_error || NowNs() - since_ns > kFatalGraceNs)) {
    Abort(std::string(function) + " was called after a fatal error; any call attaches CUPTI again");
  }
  return Tracer::Get();
}

Tracer& EnterActivity(const char* function) {
  if (GetSettings().rival) {
    Abort(std::string(function) + " would disturb the profiler that holds the subscription");
  }
  if (in_forked_child || GetPhase() == Phase::kForked) {
    Abort(std::string(function) + " was called in a forked child, where CUPTI has no threads");
  }
  return Enter(function);
}

void CheckFlushIsAllowed(const char* function) {
  const Callback callback = CallbackScope::Current();
  if (callback == Callback::kBuffer || callback == Callback::kResource) {
    Abort(std::string(function) + " is forbidden in buffer and resource callbacks");
  }
  if (GetTally().hardware_trace && Version() < kCupti13_5 && gettid() != getpid()) {
    Abort(std::string(function) +
          " in the background can corrupt the heap with hardware tracing before CUPTI 13.4");
  }
  if (GetPhase() == Phase::kNew) {
    Abort(std::string(function) + " can hang when CUDA has never been used");
  }
  if (GetPhase() == Phase::kTornDown && GetSettings().late_flush_aborts) {
    Abort(std::string(function) + " was called after CUDA's own exit handler");
  }
}

}  // namespace sim
