#include "runtime/cupti/callbacks.h"

#include <utility>

#include "absl/strings/match.h"
#include "core/base/clock.h"
#include "core/base/host_guards.h"
#include "runtime/scopes/thread_records.h"

namespace gpuscope::runtime {
namespace {

void RecordVmm(const CUpti_CallbackData& call, events::EventKind kind, uint64_t handle,
               uint64_t bytes = 0, uint64_t extra = 0) {
  events::Event event(kind);
  event.id = handle;
  event.value = bytes;
  event.extra = extra;
  event.correlation = call.correlationId;
  RecordEvent(event);
}

template <class Parameters>
const Parameters& ParametersOf(const CUpti_CallbackData& call) {
  return *static_cast<const Parameters*>(call.functionParams);
}

void OnMemCreate(const CallContext& /*context*/, const CUpti_CallbackData& call) {
  const auto& in = ParametersOf<cuMemCreate_params>(call);
  const bool on_device = in.prop->location.type == CU_MEM_LOCATION_TYPE_DEVICE;
  RecordVmm(call, on_device ? events::EventKind::kVmmCreate : events::EventKind::kVmmCreateOnHost,
            *in.handle, in.size, on_device ? in.prop->location.id : 0);
}

void OnMemRetain(const CallContext& /*context*/, const CUpti_CallbackData& call) {
  RecordVmm(call, events::EventKind::kVmmRetain,
            *ParametersOf<cuMemRetainAllocationHandle_params>(call).handle);
}

void OnMemRelease(const CallContext& /*context*/, const CUpti_CallbackData& call) {
  RecordVmm(call, events::EventKind::kVmmRelease, ParametersOf<cuMemRelease_params>(call).handle);
}

void OnMemMap(const CallContext& /*context*/, const CUpti_CallbackData& call) {
  const auto& in = ParametersOf<cuMemMap_params>(call);
  RecordVmm(call, events::EventKind::kVmmMap, in.handle, in.size, in.ptr);
}

void OnMemUnmap(const CallContext& /*context*/, const CUpti_CallbackData& call) {
  const auto& in = ParametersOf<cuMemUnmap_params>(call);
  RecordVmm(call, events::EventKind::kVmmUnmap, 0, in.size, in.ptr);
}

void OnProfilerStart(const CallContext& context, const CUpti_CallbackData& /*call*/) {
  context.hooks.profiler_start();
}

void OnProfilerStop(const CallContext& context, const CUpti_CallbackData& /*call*/) {
  context.hooks.profiler_stop();
}

// Both versions of the call begin with the same two parameters.
void OnGraphUpdate(const CallContext& context, const CUpti_CallbackData& call) {
  const auto& in = ParametersOf<cuGraphExecUpdate_v2_params>(call);
  const auto id_or_zero = [](auto* get_id, auto graph) {
    uint32_t id = 0;
    return get_id != nullptr && get_id(graph, &id) == CUPTI_SUCCESS ? id : 0;
  };
  events::Event event(events::EventKind::kGraphUpdated);
  event.id = id_or_zero(context.cupti.get_executable_graph_id, in.hGraphExec);
  event.value = id_or_zero(context.cupti.get_graph_id, in.hGraph);
  event.correlation = call.correlationId;
  RecordEvent(event);
}

events::EventKind KindOfGraphChange(CUpti_CallbackId id) {
  switch (id) {
    case CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED:
      return events::EventKind::kGraphNodeCreated;
    case CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED:
      return events::EventKind::kGraphNodeCloned;
    case CUPTI_CBID_RESOURCE_GRAPHNODE_DEPENDENCY_CREATED:
      return events::EventKind::kGraphEdgeCreated;
    case CUPTI_CBID_RESOURCE_GRAPHNODE_DEPENDENCY_DESTROY_STARTING:
      return events::EventKind::kGraphEdgeDestroyed;
    default:
      return events::EventKind::kGraphNodeDestroyed;
  }
}

events::NodeWork WorkOfNode(CUgraphNodeType type) {
  constexpr int kConditional = 13;  // CUDA 12.1's header lacks it
  if (type == CU_GRAPH_NODE_TYPE_GRAPH || type == kConditional)
    return events::NodeWork::kOtherGraph;
  const bool has_record = type == CU_GRAPH_NODE_TYPE_KERNEL || type == CU_GRAPH_NODE_TYPE_MEMCPY ||
                          type == CU_GRAPH_NODE_TYPE_MEMSET;
  return has_record ? events::NodeWork::kOperation : events::NodeWork::kNone;
}

// The thread's latest outermost call that takes a stack. The driver calls inside a runtime call
// share its correlation id, and are skipped.
struct OuterCall {
  uint32_t correlation;
  const void* awaited;  // the Watch of the call until it returns; then null
};
__thread OuterCall outer_call __attribute__((tls_model("initial-exec")));
// Likewise, the correlation id of its latest launch that had a callback.
__thread uint32_t outer_launch __attribute__((tls_model("initial-exec")));

// Each is handled as it returns, and only if it succeeded.
constexpr std::pair<absl::string_view, void (*)(const CallContext&, const CUpti_CallbackData&)>
    kWatchedCalls[] = {
        {"cuMemCreate", OnMemCreate},
        {"cuMemRetainAllocationHandle", OnMemRetain},
        {"cuMemRelease", OnMemRelease},
        {"cuMemMap", OnMemMap},
        {"cuMemUnmap", OnMemUnmap},
        {"cudaProfilerStart", OnProfilerStart},
        {"cuProfilerStart", OnProfilerStart},
        {"cudaProfilerStop", OnProfilerStop},
        {"cuProfilerStop", OnProfilerStop},
        {"cuGraphExecUpdate", OnGraphUpdate},
        {"cuGraphExecUpdate_v2", OnGraphUpdate},
};

}  // namespace

CUptiResult CuptiCallbacks::Subscribe() { return cupti_.subscribe(&subscriber_, Dispatch, this); }

CuptiCallbacks::Purpose CuptiCallbacks::PurposeOf(const KnownCall& call,
                                                  const base::Settings& settings) {
  const bool takes_stacks = !settings.left_out.Has(base::Detail::kStacks);
  if (call.info.Has(cuda_api::kTakesStack)) {
    // A load of code has no record if only launches are traced, and its stack would be of no use.
    if (call.left_out && call.info.Has(cuda_api::kLoadsCode)) return Purpose::kNone;
    const bool shows_open_calls = settings.triggers.hang_ns > 0 || settings.triggers.crash;
    return takes_stacks || shows_open_calls ? Purpose::kStack : Purpose::kNone;
  }
  if (!takes_stacks) return Purpose::kNone;
  if (call.info.Has(cuda_api::kQueuesKernels)) return Purpose::kSampledStack;
  // With these settings CUPTI intercepts polls anyway. So switching their callbacks off cannot
  // leave a thread with a stuck correlation id.
  const bool watches_polls = !settings.left_out.Has(base::Detail::kSyncs) &&
                             !settings.left_out.Has(base::Detail::kOtherCalls);
  return watches_polls && PollWatch::CanWatch(call) ? Purpose::kPoll : Purpose::kNone;
}

absl::Status CuptiCallbacks::Enable(const CallTable& calls, const base::Settings& settings,
                                    bool whole_graphs) {
  absl::Status status;
  const auto watch = [&](CUpti_CallbackDomain domain, CUpti_CallbackId id) {
    if (!status.ok()) return;
    status = problems_.Require(cupti_.enable_callback(1, subscriber_, domain, id),
                               "cuptiEnableCallback");
  };
  if (settings.triggers.crash) launch_watch_.SetUp(calls);
  const bool with_returns = settings.mode == base::Mode::kFlight;
  const bool with_vmm = !settings.left_out.Has(base::Detail::kMemory);
  for (const pb::CallDomain domain : {pb::CALL_RUNTIME, pb::CALL_DRIVER}) {
    watches_[domain].resize(calls[domain].size());
    for (uint32_t id = 0; id < calls[domain].size(); ++id) {
      Watch& entry = watches_[domain][id];
      entry.role = calls[domain][id].info.role;
      entry.purpose = PurposeOf(calls[domain][id], settings);
      if (with_returns || entry.purpose == Purpose::kPoll) entry.name = calls[domain][id].name;
      if (launch_watch_.Watches(domain, id)) watch(CallbackDomain(domain), id);
      for (const auto& [name, handler] : kWatchedCalls) {
        if (calls[domain][id].name != name || (!with_vmm && absl::StartsWith(name, "cuMem")) ||
            (whole_graphs && absl::StartsWith(name, "cuGraph"))) {
          continue;
        }
        entry.on_success = handler;
        watch(CallbackDomain(domain), id);
      }
    }
  }
  const auto watch_resource = [&](CUpti_CallbackId id) { watch(CUPTI_CB_DOMAIN_RESOURCE, id); };
  if (settings.hardware_trace) watch_resource(CUPTI_CBID_RESOURCE_CU_INIT_FINISHED);
  watch_resource(CUPTI_CBID_RESOURCE_CONTEXT_CREATED);
  whole_graphs_ = whole_graphs;
  watch_resource(CUPTI_CBID_RESOURCE_GRAPH_CREATED);
  if (!whole_graphs) {
    watch_resource(CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED);
    watch_resource(CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED);
    watch_resource(CUPTI_CBID_RESOURCE_GRAPHNODE_DESTROY_STARTING);
    watch_resource(CUPTI_CBID_RESOURCE_GRAPHNODE_DEPENDENCY_CREATED);
    watch_resource(CUPTI_CBID_RESOURCE_GRAPHNODE_DEPENDENCY_DESTROY_STARTING);
  }
  if (cupti_.version >= cuda_api::kCupti12_2) {
    watch(CUPTI_CB_DOMAIN_STATE, CUPTI_CBID_STATE_FATAL_ERROR);
  }
  return status;
}

void CuptiCallbacks::SwitchStacks(bool on, const std::atomic<bool>& in_control) {
  if (on) poll_watch_.Restart();
  SwitchEach(Purpose::kStack, on, in_control);
  SwitchEach(Purpose::kPoll, on, in_control);
}

void CuptiCallbacks::SampleLaunches(bool wanted, const std::atomic<bool>& in_control) {
  const bool on = wanted && launch_sampler_.Advance(base::MonotonicNs());
  if (std::exchange(samples_launches_, on) != on)
    SwitchEach(Purpose::kSampledStack, on, in_control);
}

// Leaves alone the callbacks that are always on for another reason.
void CuptiCallbacks::SwitchEach(Purpose purpose, bool on,
                                const std::atomic<bool>& in_control) const {
  for (const pb::CallDomain domain : {pb::CALL_RUNTIME, pb::CALL_DRIVER}) {
    for (uint32_t id = 0; id < watches_[domain].size() && in_control; ++id) {
      const Watch& watch = watches_[domain][id];
      if (watch.purpose != purpose || watch.on_success != nullptr ||
          launch_watch_.Watches(domain, id))
        continue;
      problems_.WarnIfFailed(
          cupti_.enable_callback(on ? 1 : 0, subscriber_, CallbackDomain(domain), id),
          "cuptiEnableCallback",
          on ? "some calls have no stack" : "tracing goes on between captures");
    }
  }
}

void CuptiCallbacks::Dispatch(void* self, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                              const void* data) {
  // The end of the driver's start concerns no resource, so it may come with no data.
  if (data == nullptr && domain != CUPTI_CB_DOMAIN_RESOURCE) return;
  auto& callbacks = *static_cast<CuptiCallbacks*>(self);
  base::RunCatchingExceptions([&] {
    if (domain == CUPTI_CB_DOMAIN_RUNTIME_API || domain == CUPTI_CB_DOMAIN_DRIVER_API) {
      callbacks.OnCall(domain == CUPTI_CB_DOMAIN_RUNTIME_API ? pb::CALL_RUNTIME : pb::CALL_DRIVER,
                       id, *static_cast<const CUpti_CallbackData*>(data));
    } else if (domain == CUPTI_CB_DOMAIN_RESOURCE) {
      callbacks.OnResource(id, data == nullptr ? CUpti_ResourceData{}
                                               : *static_cast<const CUpti_ResourceData*>(data));
    } else if (domain == CUPTI_CB_DOMAIN_STATE && id == CUPTI_CBID_STATE_FATAL_ERROR) {
      const char* const message = static_cast<const CUpti_StateData*>(data)->notification.message;
      callbacks.hooks_.fatal_error(message == nullptr ? "no reason given" : message);
    }
  });
}

void CuptiCallbacks::OnCall(pb::CallDomain domain, CUpti_CallbackId id,
                            const CUpti_CallbackData& call) {
  if (id >= watches_[domain].size()) return;
  if (launch_watch_.Watches(domain, id)) launch_watch_.OnCall(domain, id, call);
  const Watch& watch = watches_[domain][id];
  if (watch.purpose == Purpose::kPoll) return poll_watch_.OnPoll(domain, watch.name, call);
  if (call.callbackSite == CUPTI_API_ENTER) {
    PollWatch::OnOtherCall();
    if (outer_call.correlation == call.correlationId) return;
    if (watch.purpose == Purpose::kSampledStack) return SampleLaunch(watch, call);
    if (watch.purpose != Purpose::kStack) return;
    // The stack is taken on entry, so that its cost overlaps the GPU work that the call then waits
    // for.
    outer_call = {call.correlationId, &watch};
    events::Event event(events::EventKind::kCallStack);
    event.correlation = call.correlationId;
    event.id = domain;
    event.name = watch.name;
    return RecordCallStack(watch.role, event);
  }
  if (outer_call.awaited == &watch) {
    outer_call.awaited = nullptr;
    // A lower bound will do, which saves a locked instruction.
    returned_calls_.store(returned_calls_.load(std::memory_order_relaxed) + 1,
                          std::memory_order_relaxed);
    if (!watch.name.empty()) {
      events::Event event(events::EventKind::kCallEnd);
      RecordEvent(event);
    }
  }
  // CUresult and cudaError_t are both ints, with 0 for success.
  if (watch.on_success != nullptr && call.functionReturnValue != nullptr &&
      *static_cast<const int*>(call.functionReturnValue) == 0) {
    watch.on_success({cupti_, hooks_}, call);
  }
}

void CuptiCallbacks::SampleLaunch(const Watch& watch, const CUpti_CallbackData& call) {
  if (std::exchange(outer_launch, call.correlationId) == call.correlationId) return;
  if (!launch_sampler_.Take()) return;
  // Only the launch of a kernel has a valid symbolName.
  const char* const kernel = watch.role == cuda_api::CallRole::kLaunch ? call.symbolName : nullptr;
  RecordLaunchStack(call.correlationId, absl::NullSafeStringView(kernel));
}

void CuptiCallbacks::OnContextCreated(CUcontext context) {
  if (uint32_t ordinal = 0;
      !problems_.WarnIfFailed(cupti_.get_device_id(context, &ordinal), "cuptiGetDeviceId",
                              "memory samples may start late")) {
    devices_with_context_ |= OnlyDevice(ordinal);
  }
  hooks_.context_created();
}

// A capture begins by creating its graph.
void CuptiCallbacks::OnGraphCreated() const {
  if (whole_graphs_) return hooks_.graph_created();
  events::Event event(events::EventKind::kGraphCreated);
  RecordEvent(event);
}

void CuptiCallbacks::OnResource(CUpti_CallbackId id, const CUpti_ResourceData& resource) {
  if (id == CUPTI_CBID_RESOURCE_CONTEXT_CREATED) return OnContextCreated(resource.context);
  if (id == CUPTI_CBID_RESOURCE_CU_INIT_FINISHED) return hooks_.driver_started();
  if (id == CUPTI_CBID_RESOURCE_GRAPH_CREATED) return OnGraphCreated();
  const auto* const graph = static_cast<const CUpti_GraphData*>(resource.resourceDescriptor);
  if (graph == nullptr || !RecordGraphChange(KindOfGraphChange(id), *graph))
    ++dropped_graph_changes_;
}

// A node is created inside the call that is being captured, so the flusher finds the scopes of that
// call open when it reaches this record.
bool CuptiCallbacks::RecordGraphChange(events::EventKind kind, const CUpti_GraphData& graph) {
  using events::EventKind;
  const auto read_id = [&](CUgraphNode node, uint64_t& node_id) {
    if (node == nullptr) return false;
    const bool failed =
        problems_.WarnIfFailed(cupti_.get_graph_node_id(node, &node_id), "cuptiGetGraphNodeId",
                               "graph nodes lack the scopes that they were captured in");
    if (failed && (kind == EventKind::kGraphNodeCreated || kind == EventKind::kGraphNodeCloned)) {
      losses_.Add(base::Loss::kGraphNodeLimit);
    }
    return !failed;
  };
  events::Event event(kind);
  if (!read_id(graph.node, event.id)) return false;
  if (kind == EventKind::kGraphNodeCreated) {
    hooks_.graph_node_created(graph.nodeType);
    event.extra = static_cast<uint64_t>(WorkOfNode(graph.nodeType));
  }
  if (kind == EventKind::kGraphNodeCloned && !read_id(graph.originalNode, event.value))
    return false;
  if (kind == EventKind::kGraphEdgeCreated && !read_id(graph.dependency, event.value)) return false;
  event.line = dropped_graph_changes_;
  return RecordEvent(event) != 0;
}

}  // namespace gpuscope::runtime
