#include "runtime/cupti/launch_watch.h"

#include <atomic>
#include <utility>

#include "absl/strings/match.h"
#include "core/base/clock.h"
#include "runtime/scopes/thread_records.h"

namespace gpuscope::runtime {
namespace {

using StreamReader = uint64_t (*)(const void*);

// No launch has it, so a wait for it shows nothing to have finished.
constexpr uint64_t kNoStream = events::kAnyStream - 1;

template <class Parameters, auto kStream>
uint64_t StreamIn(const void* parameters) {
  return reinterpret_cast<uintptr_t>(static_cast<const Parameters*>(parameters)->*kStream);
}

template <class Parameters, auto kStream>
uint64_t StreamInConfig(const void* parameters) {
  const auto* const config = static_cast<const Parameters*>(parameters)->config;
  return config == nullptr ? events::kAnyStream : reinterpret_cast<uintptr_t>(config->*kStream);
}

// Of the synchronous copies, only a download is sure to have finished when it returns.
uint64_t StreamOfDownload(const void* parameters) {
  const auto kind = static_cast<const cudaMemcpy_v3020_params*>(parameters)->kind;
  return kind == cudaMemcpyDeviceToHost ? 0 : kNoStream;
}

#define GPUSCOPE_STREAM(parameters, member) StreamIn<parameters, &parameters::member>
constexpr std::pair<absl::string_view, StreamReader> kStreamReaders[] = {
    {"cudaLaunchKernel", GPUSCOPE_STREAM(cudaLaunchKernel_v7000_params, stream)},
    {"cudaLaunchCooperativeKernel",
     GPUSCOPE_STREAM(cudaLaunchCooperativeKernel_v9000_params, stream)},
    {"cudaLaunchKernelExC",
     StreamInConfig<cudaLaunchKernelExC_v11060_params, &cudaLaunchConfig_t::stream>},
    {"cudaGraphLaunch", GPUSCOPE_STREAM(cudaGraphLaunch_v10000_params, stream)},
    {"cudaMemcpyAsync", GPUSCOPE_STREAM(cudaMemcpyAsync_v3020_params, stream)},
    {"cudaMemsetAsync", GPUSCOPE_STREAM(cudaMemsetAsync_v3020_params, stream)},
    {"cudaStreamSynchronize", GPUSCOPE_STREAM(cudaStreamSynchronize_v3020_params, stream)},
    {"cudaMemcpy", StreamOfDownload},
    {"cuLaunchKernel", GPUSCOPE_STREAM(cuLaunchKernel_params, hStream)},
    {"cuLaunchCooperativeKernel", GPUSCOPE_STREAM(cuLaunchCooperativeKernel_params, hStream)},
    {"cuLaunchKernelEx", StreamInConfig<cuLaunchKernelEx_params, &CUlaunchConfig::hStream>},
    {"cuGraphLaunch", GPUSCOPE_STREAM(cuGraphLaunch_params, hStream)},
    {"cuMemcpyAsync", GPUSCOPE_STREAM(cuMemcpyAsync_params, hStream)},
    {"cuMemcpyHtoDAsync_v2", GPUSCOPE_STREAM(cuMemcpyHtoDAsync_v2_params, hStream)},
    {"cuMemcpyDtoHAsync_v2", GPUSCOPE_STREAM(cuMemcpyDtoHAsync_v2_params, hStream)},
    {"cuMemcpyDtoDAsync_v2", GPUSCOPE_STREAM(cuMemcpyDtoDAsync_v2_params, hStream)},
    {"cuStreamSynchronize", GPUSCOPE_STREAM(cuStreamSynchronize_params, hStream)},
    {"cuMemcpyDtoH_v2", [](const void*) { return uint64_t{0}; }},
};
#undef GPUSCOPE_STREAM

struct WatchedCall {
  const void* watch;  // of the outermost call that the thread is in; null between calls
  uint64_t entry_ticks;
  uint32_t context;  // the latest that a launch used
  uint32_t device;   // that context's
  bool needs_record;
  bool recorded;
  bool capturing;  // launches go into a graph, and do not run
};
__thread WatchedCall watched_call __attribute__((tls_model("initial-exec")));
// One thread may end the capture that another began.
std::atomic<int> open_captures{0};

// One number for each stream of a context. The handles 0 to 2 stand for default streams.
uint64_t StreamKey(StreamReader stream_of, const CUpti_CallbackData& call) {
  constexpr uint64_t kLegacy = 1;
  constexpr uint64_t kPerThread = 2;
  const absl::string_view function = absl::NullSafeStringView(call.functionName);
  // No header gives the parameters of __cudaLaunchKernel, which CUDA 13 calls for <<<>>>.
  if (stream_of == nullptr || call.functionParams == nullptr || absl::StartsWith(function, "__")) {
    return events::kAnyStream;
  }
  uint64_t stream = stream_of(call.functionParams);
  if (stream == 0) {
    stream = absl::StrContains(function, "_pt") ? kPerThread : kLegacy;
  }
  return stream == kPerThread ? reinterpret_cast<uintptr_t>(&watched_call) : stream;
}

}  // namespace

void LaunchWatch::SetUp(const CallTable& calls) {
  using cuda_api::CallRole;
  for (const pb::CallDomain domain : {pb::CALL_RUNTIME, pb::CALL_DRIVER}) {
    for (const KnownCall& call : calls[domain]) {
      Watch& watch = watches_[domain].emplace_back();
      watch.domain = domain;
      watch.name = call.name;
      for (const auto& [name, stream_of] : kStreamReaders) {
        if (name == call.name) watch.stream_of = stream_of;
      }
      const cuda_api::CallInfo info = call.info;
      if (info.role == CallRole::kLaunch && info.Has(cuda_api::kQueuesKernels)) {
        watch.role = Role::kKernel;
      } else if (info.role == CallRole::kLaunchGraph || info.role == CallRole::kAsyncCopy ||
                 (info.Has(cuda_api::kQueuesMemset) && watch.stream_of != nullptr)) {
        watch.role = Role::kOtherWork;
      } else if (watch.stream_of != nullptr || info.Has(cuda_api::kWaitsForDevice)) {
        watch.role = Role::kWait;
      } else if (info.role == CallRole::kBeginCapture) {
        watch.role = Role::kBeginCapture;
      } else if (info.role == CallRole::kEndCapture) {
        watch.role = Role::kEndCapture;
      }
    }
  }
}

// `call` is the outermost call, or a driver call inside it.
void LaunchWatch::RecordLaunch(const Watch& watch, const CUpti_CallbackData& call) const {
  constexpr size_t kMaxKernelNameBytes = 2048;
  const auto& outer = *static_cast<const Watch*>(watched_call.watch);
  const uint64_t stream = StreamKey(watch.stream_of, call);
  // A later callback of the same launch may know more: a thread's first call has no context yet.
  const bool is_last_chance = &watch == &outer && call.callbackSite == CUPTI_API_EXIT;
  if (call.context == nullptr || (stream == events::kAnyStream && !is_last_chance)) return;
  watched_call.needs_record = false;
  if (watched_call.context != call.contextUid) {
    if (cupti_.get_device_id(call.context, &watched_call.device) != CUPTI_SUCCESS) return;
    watched_call.context = call.contextUid;
  }
  events::Event event(events::EventKind::kLaunch);
  event.id = stream;
  event.value = call.contextUid;
  event.extra = watched_call.device;
  event.correlation = call.correlationId;
  if (watch.role == Role::kKernel) {
    event.name = absl::NullSafeStringView(call.symbolName).substr(0, kMaxKernelNameBytes);
  }
  event.file = outer.name;
  event.line = outer.domain;
  watched_call.recorded = RecordEvent(event) != 0;
}

void LaunchWatch::OnCall(pb::CallDomain domain, uint32_t id, const CUpti_CallbackData& call) const {
  const Watch& watch = watches_[domain][id];
  const bool enters = call.callbackSite == CUPTI_API_ENTER;
  const bool launches = watch.role == Role::kKernel || watch.role == Role::kOtherWork;
  if (enters && watched_call.watch == nullptr) {
    watched_call.watch = &watch;
    watched_call.entry_ticks = base::Ticks();
    watched_call.capturing &= open_captures > 0;
    watched_call.needs_record = launches && !watched_call.capturing;
    watched_call.recorded = false;
  }
  if (watched_call.watch == nullptr) return;
  if (launches && watched_call.needs_record) RecordLaunch(watch, call);
  if (enters || watched_call.watch != &watch) return;
  watched_call.watch = nullptr;
  // CUresult and cudaError_t are both ints, with 0 for success.
  const bool succeeded = call.functionReturnValue != nullptr &&
                         *static_cast<const int*>(call.functionReturnValue) == 0;
  if (watched_call.recorded) {
    events::Event event(events::EventKind::kLaunchReturned);
    event.value = succeeded ? 0 : 1;
    RecordEvent(event);
  }
  if (watch.role == Role::kEndCapture) {
    // A capture that has failed ends too, with an error.
    if (std::exchange(watched_call.capturing, false) || succeeded) --open_captures;
  }
  if (!succeeded) return;
  if (watch.role == Role::kBeginCapture) {
    watched_call.capturing = true;
    ++open_captures;
  }
  if (watch.role != Role::kWait || (watch.stream_of != nullptr && call.functionParams == nullptr))
    return;
  events::Event event(events::EventKind::kWaitReturned);
  event.id = StreamKey(watch.stream_of, call);
  event.value = call.contextUid;
  event.extra = watched_call.entry_ticks;
  RecordEvent(event);
}

}  // namespace gpuscope::runtime
