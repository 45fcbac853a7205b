#include "runtime/process/lifecycle.h"

#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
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
#include "runtime/os/ending_signal.h"
#include "runtime/os/find_function.h"
#include "runtime/os/fork_guard.h"
#include "runtime/os/own_threads.h"
#include "runtime/process/allocation.h"
#include "runtime/process/injection_variables.h"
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
bool forked = false;
InjectionHooks earlier_copy;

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
    status =
        shared->recorders.emplace_front(shared->settings, shared->names, FinishGpuAtExit, forked)
            .StartThreads();
  } catch (const std::bad_alloc&) {
    status = absl::ResourceExhaustedError("cannot reserve GPUSCOPE_MEMORY");
  }
  if (!status.ok()) base::Notice(absl::StrCat(status.message(), "; staying off"));
  return status.ok();
}

// Starts nothing yet: most children exec at once, and some must stay single-threaded.
void AfterForkInChild() {
  const bool records =
      phase == Phase::kNotStarted ||
      (phase == Phase::kRunning && !shared->recorders.front().may_have_used_cupti());
  phase = records ? Phase::kNotStarted : Phase::kOff;
  forked = true;
  shared->names.MirrorTo(nullptr);
  SetEnabled(records);
  ForgetOwnThreadsAfterFork();
  DisconnectThreadsAfterFork(records ? +[] { CurrentRecorder(); } : nullptr);
}

Dl_info ModuleOf(const void* address) {
  Dl_info module{};
  dladdr(address, &module);
  return module;
}

// Returns whether another copy of this library was loaded first.
bool FindEarlierCopy() {
  void* const first = dlopen(GPUSCOPE_SONAME, RTLD_LAZY | RTLD_NOLOAD);
  InjectionHooks hooks;
  if (!FindFunction(first, "InitializeInjection", hooks.cuda) ||
      ModuleOf(reinterpret_cast<void*>(hooks.cuda)).dli_fbase == ModuleOf(&phase).dli_fbase) {
    return false;
  }
  FindFunction(first, "InitializeInjectionNvtx2", hooks.nvtx);
  FindFunction(first, "InitializeInjectionNvtxExtension", hooks.nvtx_extension);
  earlier_copy = hooks;
  return true;
}

void Load() {
  // In a setuid process secure_getenv sees no variable, and the library stays off.
  base::Settings settings = base::ReadSettings(secure_getenv);
  forwarding = !base::OtherInjectionPath(base::kNvtxInjectionVariable).empty();
  if (FindEarlierCopy()) return;
  for (const std::string& problem : settings.problems) base::Notice(problem);
  if (forwarding) ForwardScopesToNvtx();
  SetEnabled(false);
  if (settings.mode == base::Mode::kOff) return;

  settings.output_folder = base::AbsolutePath(settings.output_folder);
  if (!settings.metrics_path.empty()) {
    settings.metrics_path = base::AbsolutePath(settings.metrics_path);
  }
  base::ChooseTickSource();
  InspectAllocator();
  // If the variable already names this library, the driver may be loading it at this moment, and
  // must not be called.
  const bool cuda_has_started = !DriverWillCall() && CudaDriver::Find().HasStarted();
  SetInjectionVariables(ModuleOf(&phase).dli_fname, settings);
  if (ReadsPython(settings)) python::LookForInterpreter();
  shared = new Shared(std::move(settings));
  phase = Phase::kNotStarted;
  pthread_atfork(nullptr, nullptr, AfterForkInChild);
  InstallForkGuards();
  Recorder* const recorder = CurrentRecorder();
  if (recorder == nullptr) return;
  // Waiting for the driver's call is better, since workers that are forked before it each get their
  // own CUPTI. If no call will come, this is the only other moment at which the library attaches.
  if (cuda_has_started) {
    recorder->Attach(CuptiSession::AttachTime::kAfterCuda);
  } else if (!DriverWillCall()) {
    recorder->Attach(CuptiSession::AttachTime::kBeforeCuda);
  }
}

__attribute__((constructor)) void OnLoad() { base::RunCatchingExceptions(Load); }

// The library is never unloaded, so this runs at exit, after the host's static destructors.
__attribute__((destructor)) void OnExit() { FinishRecording(); }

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

void FinishRecording() {
  if (Recorder* recorder = RunningRecorder())
    base::RunCatchingExceptions([&] { recorder->FinishFiles(); });
}

void FinishRecordingOnSigterm() {
  if (phase != Phase::kOff)
    PutOffEndingSignal(SIGTERM, [] { return RunningRecorder() != nullptr; });
}

bool SkipsNvtx() { return shared != nullptr && shared->settings.left_out.Has(base::Detail::kNvtx); }

const InjectionHooks& HooksOfEarlierCopy() { return earlier_copy; }

}  // namespace gpuscope::runtime
