#include "runtime/cupti/poll_watch.h"

#include <cstring>
#include <optional>

#include "absl/strings/match.h"
#include "core/base/clock.h"
#include "runtime/cupti/thread_polls.h"
#include "runtime/scopes/thread_records.h"

namespace gpuscope::runtime {
namespace {

static_assert(int{cudaErrorNotReady} == int{CUDA_ERROR_NOT_READY});

struct PollingThread {
  ThreadPolls polls;
  uint64_t entry_ticks;  // of the outermost poll that the thread is in; 0 between polls
  uint32_t correlation;  // that poll's
  uint32_t epoch;
  pb::CallDomain domain;
};
__thread PollingThread polling_thread __attribute__((tls_model("initial-exec")));

// The event or the stream is the only parameter.
uintptr_t PolledHandle(const CUpti_CallbackData& call) {
  uintptr_t handle = 0;
  if (call.functionParams != nullptr) std::memcpy(&handle, call.functionParams, sizeof handle);
  return handle;
}

void RecordWait(absl::string_view name, ThreadPolls::Wait wait) {
  events::Event event(events::EventKind::kPollRun);
  event.id = wait.start_ticks;
  event.value = base::Ticks();
  event.line = wait.polls;
  event.name = name;
  RecordEventWithStack(event);
}

}  // namespace

bool PollWatch::CanWatch(const KnownCall& call) {
  return call.info.Has(cuda_api::kPolls) &&
         (absl::EndsWith(call.name, "EventQuery") || absl::EndsWith(call.name, "StreamQuery"));
}

void PollWatch::OnPoll(pb::CallDomain domain, absl::string_view name,
                       const CUpti_CallbackData& call) const {
  PollingThread& thread = polling_thread;
  if (const uint32_t epoch = epoch_.load(std::memory_order_relaxed); thread.epoch != epoch) {
    thread = {};
    thread.epoch = epoch;
  }
  const bool is_in_poll = thread.entry_ticks != 0 && thread.correlation == call.correlationId;
  if (is_in_poll && thread.domain != domain) return;  // the driver call inside a runtime call
  if (call.callbackSite == CUPTI_API_ENTER) {
    thread.entry_ticks = base::Ticks();
    thread.correlation = call.correlationId;
    thread.domain = domain;
    return;
  }
  if (!is_in_poll) return;
  const int result = call.functionReturnValue == nullptr
                         ? CUDA_ERROR_UNKNOWN
                         : *static_cast<const int*>(call.functionReturnValue);
  if (result == CUDA_ERROR_NOT_READY) {
    thread.polls.NoteUnfinished(PolledHandle(call), thread.entry_ticks);
  } else if (result != CUDA_SUCCESS) {
    thread.polls.Forget();
  } else if (const std::optional<ThreadPolls::Wait> wait =
                 thread.polls.NoteDone(PolledHandle(call))) {
    RecordWait(name, *wait);
  }
  thread.entry_ticks = 0;
}

void PollWatch::OnOtherCall() { polling_thread.polls.Forget(); }

}  // namespace gpuscope::runtime
