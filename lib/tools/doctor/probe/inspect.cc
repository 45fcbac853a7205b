// The probe's tasks that inspect the driver, the devices and CUPTI. Each fact is emitted before the
// next step begins, because that step may crash.
#include <dlfcn.h>

#include <cstdlib>
#include <filesystem>

#include "runtime/cupti/cuda_driver.h"
#include "tools/doctor/probe/client.h"
#include "tools/doctor/probe/driver.h"
#include "tools/doctor/probe/tasks.h"

namespace gpuscope::probe {
namespace {

std::string CanonicalPath(const std::string& path) {
  std::error_code error;
  const std::string resolved = std::filesystem::canonical(path, error);
  return error ? path : resolved;
}

Json DescribeDevice(int ordinal) {
  CUdevice device = 0;
  char name[256] = {};
  size_t memory_bytes = 0;
  GPUSCOPE_CU(cuDeviceGet, (&device, ordinal));
  GPUSCOPE_CU(cuDeviceGetName, (name, sizeof name - 1, device));
  GPUSCOPE_CU(cuDeviceTotalMem, (&memory_bytes, device));
  const auto attribute = [&](CUdevice_attribute which) {
    int value = 0;
    GPUSCOPE_CU(cuDeviceGetAttribute, (&value, which, device));
    return value;
  };
  return {{"index", ordinal},
          {"name", name},
          {"uuid", UuidOfDevice(ordinal)},
          {"memory_bytes", memory_bytes},
          {"compute_major", attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)},
          {"compute_minor", attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)}};
}

// If another profiler already holds CUPTI, emits "rival", with its name if CUPTI gives one.
void TrySubscribing() {
  // CUpti_SubscriberParams, which headers before 13.0 lack.
  char holder[256] = {};
  struct Parameters {
    size_t struct_bytes;
    const char* name;
    char* holder;
    size_t holder_bytes;
  } parameters{sizeof(Parameters), "gpuscope doctor", holder, sizeof holder - 1};
  using SubscribeNamed =
      CUptiResult (*)(CUpti_SubscriberHandle*, CUpti_CallbackFunc, void*, Parameters*);
  const auto subscribe_named = reinterpret_cast<SubscribeNamed>(FindInCupti("cuptiSubscribe_v2"));

  CUpti_SubscriberHandle subscriber = nullptr;
  const CUpti_CallbackFunc ignore = [](void*, CUpti_CallbackDomain, CUpti_CallbackId, const void*) {
  };
  CUptiResult result = CUPTI_ERROR_UNKNOWN;
  if (subscribe_named != nullptr)
    result = subscribe_named(&subscriber, ignore, nullptr, &parameters);
  // The library uses cuptiSubscribe, so a failure of cuptiSubscribe_v2 alone proves nothing.
  if (result != CUPTI_SUCCESS) result = Cupti().subscribe(&subscriber, ignore, nullptr);
  if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED)
    return EmitFacts({{"rival", holder}});
  CheckCupti(result, "cuptiSubscribe");
  EmitFacts({{"subscribed", true}});
}

}  // namespace

void Inspect(const Arguments&) {
  EmitFacts({{"started", true}});
  const absl::StatusOr<uint32_t> version = runtime::DriverVersion();
  if (!version.ok()) ExitWithError(std::string(version.status().message()));
  EmitFacts({{"driver",
              {{"library", CanonicalPath(runtime::LoadedLibraryPath("libcuda.so.1"))},
               {"version", *version}}}});

  // CUDA is started before CUPTI is tried, because an injected profiler subscribes as CUDA starts.
  Json devices = Json::array();
  for (int ordinal = 0, count = CountDevices(); ordinal < count; ++ordinal)
    devices.push_back(DescribeDevice(ordinal));
  if (devices.empty()) CheckDriver(CUDA_ERROR_NO_DEVICE, "cuDeviceGetCount");
  EmitFacts({{"devices", devices}});

  EmitFacts({{"cupti",
              {{"library", CanonicalPath(CuptiPath())},
               {"version", Cupti().version},
               {"tested", Cupti().version < cuda_api::kFirstUntestedCupti}}}});
  TrySubscribing();
}

void TryInjection(const Arguments&) {
  const std::string witness = PathBesideProbe("injection_witness.so");
  void* const library = dlopen(witness.c_str(), RTLD_NOW);
  if (library == nullptr) ExitWithError(dlerror());
  const auto* calls = static_cast<const int*>(dlsym(library, "injection_calls"));
  if (calls == nullptr) ExitWithError(dlerror());
  // The driver is loaded first, as it is in a program that links it.
  FindInDriver("cuInit");
  setenv("CUDA_INJECTION64_PATH", witness.c_str(), /*replace=*/1);
  const Gpu gpu;
  EmitFacts({{"honoured", *calls > 0}});
}

}  // namespace gpuscope::probe
