#include "core/api_call.h"

#include <cupti_driver_cbid.h>
#include <unistd.h>

#include <atomic>
#include <utility>

#include "core/api_names.h"
#include "core/backlog.h"
#include "core/devices.h"
#include "core/functions.h"
#include "core/life_cycle.h"
#include "core/publish.h"
#include "core/settings.h"

namespace sim {
namespace {

thread_local Call current_call;
thread_local uint32_t stuck_correlation = 0;

bool WorksWithoutCuda(const ApiName& name) {
  return name.base.find("GetVersion") != name.base.npos;
}

void CheckCaller(const ApiName& name) {
  switch (CallbackScope::Current()) {
    case Callback::kNone:
      return;
    case Callback::kInjection:
      if (GetSettings().injection_may_probe &&
          (WorksWithoutCuda(name) || name.base == "cuDeviceGetCount" ||
           name.base == "cuCtxGetCurrent")) {
        return;
      }
      Abort(name.base + " was called from InitializeInjection, while CUDA is still starting");
    case Callback::kApi:
      if (name.base.find("Synchronize") != name.base.npos) return;
      [[fallthrough]];
    default:
      Abort(name.base + " was called from a CUPTI callback; calling CUDA there can hang");
  }
}

CUresult Run(const std::function<CUresult()>& body) {
  try {
    return body();
  } catch (const Failure& failure) {
    return failure.result;
  }
}

// The subscriber is asked again at each end, so switching mid-call leaves an end unpaired.
void NotifyApi(const CallSite& site, const ApiName& name, uint64_t* scratch, CUresult* result) {
  Tool* tool = AttachedTool();
  if (tool == nullptr || !tool->WantsCallback(site.domain, site.id)) return;
  CUpti_CallbackData data{};
  data.callbackSite = result == nullptr ? CUPTI_API_ENTER : CUPTI_API_EXIT;
  data.functionName = name.function.c_str();
  data.functionParams = site.params;
  data.functionReturnValue = result;
  if (const Function* function = FindFunction(site.kernel)) {
    data.symbolName = function->name.c_str();
  }
  if (Device* device = BoundDevice()) {
    data.context = device->Context();
    data.contextUid = device->context_id;
  }
  data.correlationData = scratch;
  data.correlationId = current_call.correlation;
  const Call suspended = std::exchange(current_call, {});  // The client's calls are its own.
  tool->Callback(site.domain, site.id, &data);
  current_call = suspended;
}

CUresult RunTraced(const CallSite& site, const ApiName& name,
                   const std::function<CUresult()>& body) {
  const bool runtime = site.domain == CUPTI_CB_DOMAIN_RUNTIME_API;
  const bool outermost = current_call.correlation == 0;
  if (outermost) {
    current_call = {stuck_correlation != 0 ? stuck_correlation : NextCorrelation(), runtime,
                    name.per_thread};
  }
  Tool* const tool = AttachedTool();
  const uint64_t entry = tool != nullptr ? tool->EnterCall(site.domain, site.id) : 0;

  CUpti_ActivityAPI record{};
  uint64_t scratch = 0;
  NotifyApi(site, name, &scratch, nullptr);
  record.start = CuptiNowNs();
  CUresult result = Run(body);
  record.end = CuptiNowNs();
  record.returnValue = result;
  if (outermost || GetSettings().nested_records) {
    static const pid_t pid = getpid();  // A forked child never gets this far.
    record.kind = runtime ? CUPTI_ACTIVITY_KIND_RUNTIME : CUPTI_ACTIVITY_KIND_DRIVER;
    record.cbid = site.id;
    record.processId = pid;
    record.threadId = ReportedThreadId();
    record.correlationId = current_call.correlation;
    outermost ? Publish(record) : Emit(record);
  }
  NotifyApi(site, name, &scratch, &result);

  if (tool != nullptr && tool->KeepsId(site.domain, site.id, entry)) {
    stuck_correlation = current_call.correlation;
  }
  if (outermost) current_call = {};
  return result;
}

}  // namespace

CUresult RunCall(const CallSite& site, const std::function<CUresult()>& body) {
  const ApiName& name = ApiNames(site.domain)[site.id];
  CheckCaller(name);
  if (InHostFunction()) return CUDA_ERROR_NOT_PERMITTED;
  const bool starts_cuda = site.domain == CUPTI_CB_DOMAIN_RUNTIME_API
                               ? !WorksWithoutCuda(name)
                               : site.id == CUPTI_DRIVER_TRACE_CBID_cuInit;
  starts_cuda ? StartCuda() : StallBeforeStart();

  const Phase phase = GetPhase();
  if (phase == Phase::kRunning && DeviceCount() > 0) return RunTraced(site, name, body);
  if (WorksWithoutCuda(name)) return Run(body);
  if (phase == Phase::kRunning) return CUDA_ERROR_NO_DEVICE;
  return phase == Phase::kTornDown ? CUDA_ERROR_DEINITIALIZED : CUDA_ERROR_NOT_INITIALIZED;
}

uint32_t NextCorrelation() {
  static std::atomic<uint32_t> next{GetSettings().first_correlation};
  const uint32_t id = next++;
  return id != 0 ? id : next++;  // 0 means unknown.
}

const Call& CurrentCall() { return current_call; }

uint32_t ReportedThreadId() {
  Tool* tool = AttachedTool();
  return tool != nullptr ? tool->ThreadId() : gettid();
}

}  // namespace sim
