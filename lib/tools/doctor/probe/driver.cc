#include "tools/doctor/probe/driver.h"

#include <dlfcn.h>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "tools/doctor/known_work.h"
#include "tools/doctor/probe/facts.h"

namespace gpuscope::probe {
namespace {

// The spin kernel is PTX, so that the driver can compile it for any GPU.
constexpr char kSpinPtx[] =
#include "spin_ptx.inc"
    ;

}  // namespace

void* FindInDriver(const char* symbol) {
  static void* const driver = dlopen("libcuda.so.1", RTLD_LAZY);
  if (driver == nullptr) ExitWithError(dlerror());
  void* const address = dlsym(driver, symbol);
  if (address == nullptr) ExitWithError(absl::StrCat("the driver lacks ", symbol));
  return address;
}

void CheckDriver(CUresult result, const char* function) {
  if (result == CUDA_SUCCESS) return;
  EmitFacts({{"cuda_error", static_cast<int>(result)}});
  const char* name = nullptr;
  GPUSCOPE_DRIVER_FUNCTION(cuGetErrorName)(result, &name);
  ExitWithError(absl::StrCat(function, " gave ", name == nullptr ? "error" : name, " (",
                             static_cast<int>(result), ")"));
}

int CountDevices() {
  int count = 0;
  GPUSCOPE_CU(cuInit, (0));
  GPUSCOPE_CU(cuDeviceGetCount, (&count));
  return count;
}

std::string UuidText(const CUuuid& uuid) {
  return absl::BytesToHexString(absl::string_view(uuid.bytes, sizeof uuid.bytes));
}

std::string UuidOfDevice(int ordinal) {
  CUdevice device = 0;
  CUuuid uuid{};
  GPUSCOPE_CU(cuDeviceGet, (&device, ordinal));
  GPUSCOPE_CU(cuDeviceGetUuid_v2, (&uuid, device));
  return UuidText(uuid);
}

Gpu::Gpu(int ordinal) {
  CUmodule module = nullptr;
  GPUSCOPE_CU(cuInit, (0));
  GPUSCOPE_CU(cuDeviceGet, (&device_, ordinal));
  GPUSCOPE_CU(cuDevicePrimaryCtxRetain, (&context_, device_));
  MakeCurrent();
  GPUSCOPE_CU(cuModuleLoadData, (&module, kSpinPtx));
  GPUSCOPE_CU(cuModuleGetFunction, (&spin_, module, known_work::kSpinKernel));
  GPUSCOPE_CU(cuStreamCreate, (&stream_, CU_STREAM_NON_BLOCKING));
}

void Gpu::MakeCurrent() const { GPUSCOPE_CU(cuCtxSetCurrent, (context_)); }

void Gpu::Spin(int64_t duration_ns) const {
  void* arguments[] = {&duration_ns};
  GPUSCOPE_CU(cuLaunchKernel, (spin_, 1, 1, 1, 1, 1, 1, 0, stream_, arguments, nullptr));
}

void Gpu::Wait() const { GPUSCOPE_CU(cuStreamSynchronize, (stream_)); }

bool Gpu::IsBusy() const {
  return GPUSCOPE_DRIVER_FUNCTION(cuStreamQuery)(stream_) == CUDA_ERROR_NOT_READY;
}

CUevent Gpu::RecordEvent() const {
  CUevent event = nullptr;
  GPUSCOPE_CU(cuEventCreate, (&event, CU_EVENT_DISABLE_TIMING));
  GPUSCOPE_CU(cuEventRecord, (event, stream_));
  return event;
}

CUgraph Gpu::Capture(const std::function<void()>& queue_work) const {
  CUgraph graph = nullptr;
  GPUSCOPE_CU(cuStreamBeginCapture, (stream_, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
  queue_work();
  GPUSCOPE_CU(cuStreamEndCapture, (stream_, &graph));
  return graph;
}

void Gpu::Replay(CUgraphExec graph) const { GPUSCOPE_CU(cuGraphLaunch, (graph, stream_)); }

CUgraphExec Instantiate(CUgraph graph) {
  CUgraphExec executable = nullptr;
  GPUSCOPE_CU(cuGraphInstantiateWithFlags, (&executable, graph, 0));
  return executable;
}

}  // namespace gpuscope::probe
