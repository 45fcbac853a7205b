#include "runtime/process/lifecycle.h"

#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <filesystem>
#include <forward_list>
#include <string>

#include "absl/strings/str_cat.h"
#include "core/base/clock.h"
#include "core/base/files.h"
#include "core/base/host_guards.h"
#include "core/base/injection.h"
#include "core/base/notice.h"
#include "gpuscope/c_api.h"
#include "runtime/capture/budget.h"
#include "runtime/cupti/cuda_driver.h"
#include "runtime/os/fork_guard.h"
#include "runtime/os/own_threads.h"
#include "runtime/scopes/scopes.h"
#include "runtime/scopes/thread_records.h"

int gpuscope_enabled = 0;

namespace gpuscope::runtime {
namespace {

// What outlives a fork. Call sites remember their ids in `names`.
struct Shared {
  explicit Shared(base::Settings read)
      : settings(std::move(read)), names(Budget(settings).name_bytes) {}

  const base::Settings settings;
  NameRegistry names;
  // A parent's recorder may have been forked in any state, so it is left untouched.
  std::forward_list<Recorder> recorders;
};

enum class Phase { kOff, kNotStarted, kStarting, kRunning };

// No destructors: other threads may still be recording while the process exits.
Shared* shared = nullptr;
std::atomic<Phase> phase{Phase::kOff};
pid_t recording_pid = 0;
bool forwarding = false;

void SetEnabled(bool recording) {
  __atomic_store_n(&gpuscope_enabled, recording || forwarding ? 1 : 0, __ATOMIC_RELAXED);
}

// Unlike CurrentRecorder, never starts a recorder. The pid check catches a fork that ran no atfork
// handlers.
Recorder* RunningRecorder() {
  return phase == Phase::kRunning && getpid() == recording_pid ? &shared->recorders.front()
                                                               : nullptr;
}

void FinishGpuAtExit() {
  if (Recorder* recorder = RunningRecorder())
    base::RunCatchingExceptions([&] { recorder->FinishGpu(); });
}

bool StartRecorder() {
  absl::Status status;
  try {
    recording_pid = getpid();
    status = shared->recorders.emplace_front(shared->settings, shared->names, FinishGpuAtExit)
                 .StartThreads();
  } catch (const std::bad_alloc&) {
    status = absl::ResourceExhaustedError("cannot reserve GPUSCOPE_MEMORY");
  }
  if (!status.ok()) base::Notice(absl::StrCat(status.message(), "; staying off"));
  return status.ok();
}

// Starts nothing yet: most children exec at once, and some must stay single-threaded.
void AfterForkInChild() {
  const bool records = phase == Phase::kNotStarted ||
                       (phase == Phase::kRunning && !shared->recorders.front().attach_attempted());
  phase = records ? Phase::kNotStarted : Phase::kOff;
  SetEnabled(records);
  ForgetOwnThreadsAfterFork();
  DisconnectThreadsAfterFork(records ? +[] { CurrentRecorder(); } : nullptr);
}

Dl_info ModuleOf(const void* address) {
  Dl_info module{};
  dladdr(address, &module);
  return module;
}

// Sets the variables that make CUDA and NVTX call this library. This is the one change that the
// library makes to its host.
void SetInjectionVariables(const base::Settings& settings) {
  std::error_code error;
  const std::string path = std::filesystem::canonical(ModuleOf(&phase).dli_fname, error);
  if (error) return;
  const bool is_empty = absl::NullSafeStringView(getenv(base::kCudaInjectionVariable)).empty();
  setenv(base::kCudaInjectionVariable, path.c_str(), /*replace=*/is_empty ? 1 : 0);
  if (settings.left_out.Has(base::Detail::kNvtx)) return;
  setenv(base::kNvtxInjectionVariable, path.c_str(), /*replace=*/0);
}

void Load() {
  // In a setuid process secure_getenv sees no variable, and the library stays off.
  base::Settings settings = base::ReadSettings(secure_getenv);
  forwarding = !base::OtherInjectionPath(base::kNvtxInjectionVariable).empty();
  if (settings.mode == base::Mode::kOff && settings.problems.empty() && !forwarding) return;
  if (InEarlierCopy("InitializeInjection") != nullptr) return;
  for (const std::string& problem : settings.problems) base::Notice(problem);
  if (forwarding) ForwardScopesToNvtx();
  SetEnabled(false);
  if (settings.mode == base::Mode::kOff) return;

  settings.output_folder = base::AbsolutePath(settings.output_folder);
  if (!settings.metrics_path.empty()) {
    settings.metrics_path = base::AbsolutePath(settings.metrics_path);
  }
  base::ChooseTickSource();
  // If the variable already names this library, the driver may be loading it at this moment, and
  // must not be called.
  const bool was_unset = absl::NullSafeStringView(getenv(base::kCudaInjectionVariable)).empty();
  const bool is_taken = !base::OtherInjectionPath(base::kCudaInjectionVariable).empty();
  SetInjectionVariables(settings);
  shared = new Shared(std::move(settings));
  phase = Phase::kNotStarted;
  pthread_atfork(nullptr, nullptr, AfterForkInChild);
  InstallForkGuards();
  Recorder* const recorder = CurrentRecorder();
  if (recorder == nullptr || !(was_unset || is_taken)) return;
  if (CudaHasStarted()) {
    recorder->Attach(CuptiSession::AttachTime::kAfterCuda);
  } else if (is_taken) {
    recorder->Attach(CuptiSession::AttachTime::kBeforeCuda);
  }
}

__attribute__((constructor)) void OnLoad() { base::RunCatchingExceptions(Load); }

// The library is never unloaded, so this runs at exit, after the host's static destructors.
__attribute__((destructor)) void OnExit() {
  if (Recorder* recorder = RunningRecorder())
    base::RunCatchingExceptions([&] { recorder->FinishFiles(); });
}

}  // namespace

Recorder* CurrentRecorder() {
  if (Phase expected = Phase::kNotStarted;
      phase.compare_exchange_strong(expected, Phase::kStarting)) {
    const bool started = StartRecorder();
    SetEnabled(started);
    phase = started ? Phase::kRunning : Phase::kOff;
  }
  base::WaitUntil(base::kSecondNs, [] { return phase != Phase::kStarting; });
  return RunningRecorder();
}

bool SkipsNvtx() { return shared != nullptr && shared->settings.left_out.Has(base::Detail::kNvtx); }

void* InEarlierCopy(const char* symbol) {
  void* const first = dlopen(GPUSCOPE_SONAME, RTLD_LAZY | RTLD_NOLOAD);
  void* const address = first == nullptr ? nullptr : dlsym(first, symbol);
  if (address == nullptr) dlerror();
  return address != nullptr && ModuleOf(address).dli_fbase != ModuleOf(&phase).dli_fbase ? address
                                                                                         : nullptr;
}

}  // namespace gpuscope::runtime
