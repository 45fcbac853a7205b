#include "core/life_cycle.h"

#include <dlfcn.h>
#include <pthread.h>

#include <atomic>
#include <cstdlib>
#include <fstream>
#include <mutex>
#include <string>

#include "core/devices.h"
#include "core/log.h"
#include "core/publish.h"
#include "core/settings.h"

namespace sim {
namespace {

std::atomic<Phase> phase{Phase::kNew};
std::atomic<bool> replaying{false};
std::mutex start_mutex;

std::string InjectionPath() {
  const std::string name = "CUDA_INJECTION64_PATH";
  if (!GetSettings().injection_only_at_startup) {
    const char* path = std::getenv(name.c_str());
    return path != nullptr ? path : "";
  }
  std::ifstream initial("/proc/self/environ");  // setenv does not reach this copy.
  for (std::string entry; std::getline(initial, entry, '\0');) {
    if (entry.rfind(name + "=", 0) == 0) return entry.substr(name.size() + 1);
  }
  return "";
}

// Like the real driver, carries on silently when the library is missing or declines.
void Inject() {
  const std::string path = InjectionPath();
  if (path.empty()) return;
  const CallbackScope scope(Callback::kInjection);
  void* library = dlopen(path.c_str(), RTLD_NOW);
  if (library == nullptr) return;
  if (void* entry = dlsym(library, "InitializeInjection")) reinterpret_cast<int (*)()>(entry)();
}

void TearDown() {
  Phase expected = Phase::kRunning;
  phase.compare_exchange_strong(expected, Phase::kTornDown);
}

}  // namespace

Phase GetPhase() { return phase; }

void StartCuda() {
  if (phase > Phase::kStarting) return;
  {
    const std::lock_guard lock(start_mutex);
    if (phase != Phase::kNew) return;
    pthread_atfork(nullptr, nullptr, [] { phase = Phase::kForked; });
    phase = Phase::kStarting;
    // Registered first, so that a handler from the injected library runs while CUDA is still up.
    std::atexit(TearDown);
    OpenLog();
    CuptiNowNs();  // Starts the clock, so that no work is scheduled before its first value.
    Inject();
    if (!replaying) CreateDevices();
    phase = Phase::kRunning;
  }
  if (!GetSettings().devices_only_on_dump) EmitExisting(CUPTI_ACTIVITY_KIND_DEVICE);
  NotifyResource(CUPTI_CBID_RESOURCE_CU_INIT_FINISHED, {});
}

void StallBeforeStart() {
  if (phase != Phase::kNew || GetSettings().probe_stall_ns == 0) return;
  const std::lock_guard lock(start_mutex);
  SleepUntil(NowNs() + GetSettings().probe_stall_ns);
}

void StartCudaForReplay() {
  replaying = true;
  StartCuda();
}

bool IsReplaying() { return replaying; }

}  // namespace sim
