#include "runtime/capture/controller.h"

#include <utility>

#include "core/base/clock.h"
#include "core/base/host_guards.h"
#include "runtime/os/ending_signal.h"
#include "runtime/os/own_threads.h"

namespace gpuscope::runtime {
namespace {

constexpr int64_t kRoundPeriodNs = 10 * base::kMillisecondNs;

}  // namespace

Controller::Controller(const base::Settings& settings, CuptiSession& cupti, Schedule& schedule,
                       Actions actions)
    : settings_(settings),
      cupti_(cupti),
      schedule_(schedule),
      actions_(std::move(actions)),
      started_ns_(base::MonotonicNs()),
      last_flush_ns_(started_ns_),
      awaits_delay_(settings.mode == base::Mode::kWholeRun && settings.delay_ns > 0) {}

absl::Status Controller::StartThread() {
  return worker_.Start("gpuscope-cupti", [this] { Run(); });
}

void Controller::Run() {
  bool ends = false;
  while (!ends && worker_.NextRound(kRoundPeriodNs)) {
    // CUPTI is written in C++, and one of its calls may throw when memory is short.
    base::RunCatchingExceptions([&] { ends = RunRound(); });
  }
  CollectLastRecords();
  worker_.MarkStopped();  // or the exit handlers would wait for the thread that runs them
  if (ends) actions_.end_process();
}

bool Controller::RunRound() {
  const int64_t now_ns = base::MonotonicNs();
  FollowTimers(now_ns);
  // CUPTI's own timer hands over only buffers that are full.
  const bool due = now_ns - last_flush_ns_ >= kCuptiFlushPeriodNs;
  cupti_.buffers().PrepareToSpill();
  if (cupti_.NeedsFlush() || due || worker_.round_was_requested() ||
      schedule_.AnyAwaitingRecords()) {
    const uint64_t ticks = base::Ticks();
    cupti_.Flush();
    schedule_.cupti_flush_ticks = ticks;
    FreeBuffersIfStuck(now_ns);
  }
  cupti_.Reconcile();
  worker_.EndRound();  // FlushCupti need not wait for the rest
  actions_.follow_python();
  if (EndingSignalHasCome()) return true;
  if (!due) return false;
  last_flush_ns_ = now_ns;
  cupti_.LearnDriverVersion();
  return OnlyOwnThreadsRemain();
}

void Controller::FollowTimers(int64_t now_ns) {
  if (awaits_delay_ && now_ns - started_ns_ >= settings_.delay_ns) {
    awaits_delay_ = false;
    actions_.start_capture();
  }
  if (settings_.duration_ns == 0) return;
  cupti_.CountRefusedRecords();
  schedule_.Stop(settings_.duration_ns);
}

// A long kernel makes CUPTI hold all later buffers. A forced flush frees them, but loses the times
// of the running work. It is therefore put off until the later records would be lost too: because
// there is no room for more, or because a capture or snapshot is about to stop waiting for them.
void Controller::FreeBuffersIfStuck(int64_t now_ns) {
  constexpr int64_t kStuckNs = base::kSecondNs;
  constexpr int64_t kMaxAwaitedNs = 25 * base::kSecondNs;
  ActivityBuffers& buffers = cupti_.buffers();
  const uint64_t oldest_ticks = buffers.has_backlog() ? buffers.OldestHeldTicks() : 0;
  if (std::exchange(oldest_held_ticks_, oldest_ticks) != oldest_ticks || oldest_ticks == 0) {
    stuck_since_ns_ = awaited_since_ns_ = now_ns;
  }
  // A hang trigger forces its own flush, and needs the record of the running work, which an earlier
  // flush would use up. But if calls are not traced, the trigger cannot see that work and never
  // flushes, so the buffers must be freed here.
  const bool watches_hangs = settings_.triggers.hang_ns > 0;
  if (watches_hangs && cupti_.traces_calls()) return;
  const bool awaited =
      settings_.mode == base::Mode::kFlight ? !watches_hangs : schedule_.AnyAwaitingRecords();
  if (!awaited) awaited_since_ns_ = now_ns;
  if ((buffers.TakeOutOfRoom() && now_ns - stuck_since_ns_ >= kStuckNs) ||
      now_ns - awaited_since_ns_ >= kMaxAwaitedNs) {
    cupti_.StartForcedFlush(ForceReason::kToFreeBuffers);
    stuck_since_ns_ = awaited_since_ns_ = now_ns;
  }
}

void Controller::CollectLastRecords() {
  if (!cupti_.attempted()) return actions_.explain_why_not_attached();
  // A flush after CUDA has shut down could crash. What CUPTI still holds is counted as lost.
  if (cupti_.CudaHasShutDown()) return;
  cupti_.LearnDriverVersion();
  const uint64_t ticks = base::Ticks();
  cupti_.FlushForExit();
  // A snapshot that is pending need wait no longer.
  if (settings_.mode == base::Mode::kFlight) schedule_.cupti_flush_ticks = ticks;
}

}  // namespace gpuscope::runtime
