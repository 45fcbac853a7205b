#include "runtime/process/recorder.h"

#include <cstdlib>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "core/base/clock.h"
#include "core/base/notice.h"
#include "runtime/capture/budget.h"
#include "runtime/os/ending_signal.h"
#include "runtime/scopes/thread_records.h"
#include "runtime/stacks/python/host_calls.h"

namespace gpuscope::runtime {

using base::kMillisecondNs;
using base::kSecondNs;
using AttachTime = CuptiSession::AttachTime;

bool ReadsPython(const base::Settings& settings) {
  return !settings.left_out.Has(base::Detail::kStacks) &&
         !settings.left_out.Has(base::Detail::kPython);
}

Recorder::Recorder(const base::Settings& settings, NameRegistry& names, void (*at_exit)(),
                   bool forked)
    : settings_(settings),
      names_(names),
      at_exit_(at_exit),
      pool_(Budget(settings).thread_block_bytes, Budget(settings).event_text_bytes),
      schedule_(pool_.losses, Budget(settings).max_unfinished_captures),
      stacks_(Budget(settings).stack_bytes, ReadsPython(settings),
              [this] {
                return !settings_.left_out.Has(base::Detail::kStacks) && schedule_.AnyUnfinished();
              }),
      cupti_(settings,
             {Budget(settings).bytes_per_cupti_buffer, Budget(settings).cupti_buffer_bytes,
              settings.disk_bytes / 4, settings.output_folder},
             Budget(settings).max_sampled_launches, pool_.counters, MakeHooks(),
             [this] { return schedule_.AnyUnfinished(); }),
      flusher_(settings, pool_, names, stacks_, cupti_, schedule_),
      controller_(settings, cupti_, schedule_,
                  {[this] { StartCapture(); },
                   // Another thread may have been halfway through a dlopen at the fork, and the
                   // loader would then abort the child.
                   [this, forked] {
                     if (!forked) cupti_.ExplainWhyNotAttached();
                   },
                   [this, forked] {
                     if (!forked) stacks_.LookForLatePython();
                     python::NoticeProblem();
                   },
                   [this] { EndProcess(); }}) {}

CuptiHooks Recorder::MakeHooks() {
  CuptiHooks hooks;
  // Programs often call cudaProfilerStart and cudaProfilerStop for other profilers, so only manual
  // mode obeys them.
  hooks.profiler_start = [this] {
    if (settings_.mode == base::Mode::kManual) StartCapture();
  };
  hooks.profiler_stop = [this] {
    if (settings_.mode == base::Mode::kManual) StopCapture();
  };
  // Exit handlers run in reverse order. CUDA has registered its own by now, so ours runs first.
  hooks.context_created = [this] {
    if (!has_context_.exchange(true)) std::atexit(at_exit_);
  };
  return hooks;
}

void Recorder::EndProcess() {
  // The C library would have exited when the host's last thread ended.
  if (!EndingSignalHasCome()) std::exit(0);
  FinishFiles();
  DeliverEndingSignal();
}

absl::Status Recorder::StartThreads() {
  if (settings_.mode != base::Mode::kManual && settings_.delay_ns == 0) {
    schedule_.Start(/*from_process_start=*/true);
    ever_started_ = true;
  }
  absl::Status status = controller_.StartThread();
  if (status.ok()) status = flusher_.StartThread();
  if (status.ok()) {
    ConnectThreads(pool_, names_, stacks_);
  } else {
    controller_.FinishGpu(0);
  }
  return status;
}

void Recorder::Attach(AttachTime when) {
  if (gpu_finish_.begun || attaching_.exchange(true)) return;
  if (ReadsPython(settings_)) python::LookForInterpreter();
  if (settings_.imports_python_package) python::ImportPackageSoon();
  cupti_.Attach(when);
  std::atexit(at_exit_);
  if (cupti_.usable()) flusher_.sampler().LoadNvml();
}

void Recorder::StartCapture() {
  cupti_.CountRefusedRecords();
  const Schedule::Outcome outcome = schedule_.Start();
  ever_started_ = true;
  if (outcome == Schedule::Outcome::kTooManyUnfinished && !refused_start_.exchange(true)) {
    base::Notice(
        absl::StrCat(schedule_.max_unfinished(),
                     " stopped captures are still being written; Start is ignored until they are"));
  }
  if (outcome == Schedule::Outcome::kStarted && cupti_.failed()) {
    pool_.losses.Add(base::Loss::kCuptiFailed);
  }
  if (outcome == Schedule::Outcome::kStarted) cupti_.NoteCaptureStarted();
  if (outcome == Schedule::Outcome::kStarted && !cupti_.Reconcile()) {
    pool_.losses.Add(base::Loss::kAttachedLate);
  }
}

void Recorder::StopCapture() {
  if (settings_.mode == base::Mode::kFlight) return;
  cupti_.CountRefusedRecords();
  schedule_.Stop();
}

void Recorder::Snapshot(absl::string_view reason) {
  if (Flight* flight = flusher_.flight()) flight->Request(reason);
}

bool Recorder::Flush() {
  const int64_t deadline_ns = base::MonotonicNs() + 5 * kSecondNs;
  const uint64_t now_ticks = base::Ticks();
  const bool flushed = controller_.FlushCupti(1500 * kMillisecondNs);
  // CUPTI may hand buffers back after its flush has returned, or not at all while a kernel runs.
  base::WaitUntil(250 * kMillisecondNs, [&] {
    return !cupti_.usable() || cupti_.buffers().CountHeldLentBefore(now_ticks) == 0;
  });
  if (!flusher_.WriteNow(3 * kSecondNs)) return false;
  const Flight* const flight = flusher_.flight();
  return (flight == nullptr || flight->AwaitWritten(deadline_ns - base::MonotonicNs())) && flushed;
}

bool Recorder::ExitStep::Claim() {
  if (!begun.exchange(true)) return true;
  base::WaitUntil(3 * kSecondNs, [this] { return done.load(); });
  return false;
}

void Recorder::FinishGpu() {
  if (!gpu_finish_.Claim()) return;
  const absl::Cleanup done = [this] { gpu_finish_.done = true; };
  const uint64_t exit_ticks = base::Ticks();
  flusher_.sampler().Finish();
  flusher_.off_cpu().Finish();
  controller_.FinishGpu(3 * kSecondNs);
  // Reading the buffers takes CUPTI calls, which are not safe once exit has gone further.
  flusher_.SetJsonDeadline(2 * kSecondNs);
  if (cupti_.usable()) flusher_.WriteNow(3 * kSecondNs);
  flusher_.ClearJsonDeadline();
  cupti_.Close();
  pool_.losses.Add(
      base::Loss::kCuptiBufferWithheld,
      cupti_.buffers().CountUnreadLentBefore(exit_ticks) + cupti_.buffers().spares_held());
}

void Recorder::FinishFiles() {
  if (!files_finish_.Claim()) return;
  const absl::Cleanup done = [this] { files_finish_.done = true; };
  FinishGpu();
  python::NoticeProblem();
  flusher_.SetJsonDeadline(3 * kSecondNs);
  if (!flusher_.Finish(4 * kSecondNs)) {
    base::Notice("gave up waiting for the disk at exit; the trace may be cut short");
  } else if (!ever_started_) {
    base::Notice(settings_.mode == base::Mode::kManual
                     ? "wrote nothing: GPUSCOPE=manual, and no capture was started"
                     : "wrote nothing: the program ended before GPUSCOPE_DELAY had passed");
  }
  flusher_.live().Finish();
}

}  // namespace gpuscope::runtime
