// Waits that are made by polling. Each scope is on the line of its polls.
#include <gpuscope/gpuscope.h>

#include <atomic>
#include <csignal>

#include "programs/cuda_work.h"
#include "programs/flushing.h"
#include "programs/scenario.h"

// Polls until done, and lets the work finish after three polls.
#define POLL(name, work, call)                                \
  do {                                                        \
    GPUSCOPE(name);                                           \
    for (int polls = 1; static_cast<int>(call) != 0; ++polls) \
      if (polls == 3) (work).Release();                       \
  } while (false)

namespace {

// A stream and an event that are unfinished until Release.
class HeldWork {
 public:
  HeldWork() {
    const cudaHostFn_t hold = [](void* released) {
      while (!*static_cast<std::atomic<bool>*>(released)) SleepMs(1);
    };
    Check(cudaEventCreate(&event));
    Check(cudaLaunchHostFunc(stream, hold, &released_));
    Check(cudaEventRecord(event, stream));
  }
  void Release() { released_ = true; }

  cudaStream_t stream = NewStream();
  cudaEvent_t event = nullptr;

 private:
  std::atomic<bool> released_{false};
};

}  // namespace

// Argument: "dies" or "snapshot" for how it ends in flight mode.
SCENARIO(each_kind_of_poll) {
  HeldWork first;
  POLL("event", first, cudaEventQuery(first.event));
  POLL("done at once", first, cudaEventQuery(first.event));
  HeldWork second;
  POLL("stream", second, cudaStreamQuery(second.stream));
  HeldWork third;
  POLL("driver event", third, cuEventQuery(third.event));
  HeldWork fourth;
  POLL("driver stream", fourth, cuStreamQuery(fourth.stream));
  if (Argument(0) == "dies") raise(SIGKILL);
  if (Argument(0) != "snapshot") return;
  gpuscope::Snapshot("polled");
  FlushUntilDone();
}

SCENARIO(polls_that_are_no_wait) {
  HeldWork work;
  Require(cudaEventQuery(work.event) == cudaErrorNotReady, "the work is held");
  work.Release();
  Check(cudaStreamSynchronize(work.stream));
  Check(cudaEventQuery(work.event));
}
