// Work that waits for other work: inside a graph, and through events.
#include <gpuscope/gpuscope.h>

#include <csignal>

#include "programs/cuda_work.h"
#include "programs/flushing.h"
#include "programs/scenario.h"

namespace {

void SpinIn(const char* scope, cudaStream_t stream) {
  const gpuscope::Scope named(scope);
  Spin(1000, stream);
}

void MakeWait(cudaStream_t waiter, cudaStream_t awaited) {
  cudaEvent_t event = nullptr;
  Check(cudaEventCreate(&event));
  Check(cudaEventRecord(event, awaited));
  Check(cudaStreamWaitEvent(waiter, event));
}

}  // namespace

// Builds a diamond and a chain, and replays both in each of two captures or snapshots. With the
// argument "dies", it is killed in place of the first snapshot.
SCENARIO(diamond_and_chain) {
  cudaStream_t main = NewStream();
  cudaStream_t side = NewStream();
  cudaGraphExec_t diamond = CaptureGraph(main, [&] {
    SpinIn("top", main);
    MakeWait(side, main);
    SpinIn("left", main);
    SpinIn("right", side);
    const cudaHostFn_t nothing = [](void*) {};
    Check(cudaLaunchHostFunc(side, nothing, nullptr));
    MakeWait(main, side);
    SpinIn("bottom", main);
  });
  cudaGraphExec_t chain = CaptureGraph(main, [&] {
    for (int i = 0; i < 3; ++i) SpinIn("link", main);
  });
  for (int capture = 0; capture < 2; ++capture) {
    gpuscope::Start();
    for (int replay = 0; replay < 2; ++replay) {
      Check(cudaGraphLaunch(diamond, main));
      Check(cudaGraphLaunch(chain, main));
      Check(cudaStreamSynchronize(main));
      FlushUntilDone();
    }
    if (Argument(0) == "dies") raise(SIGKILL);
    gpuscope::Snapshot("replayed");
    gpuscope::Stop();
  }
}

// An event of the first device is recorded twice, and then awaited from the second.
SCENARIO(event_across_devices) {
  cudaStream_t first = NewStream();
  cudaEvent_t event = nullptr;
  Check(cudaEventCreate(&event));
  Check(cudaEventRecord(event, nullptr));
  SpinIn("first", first);
  Check(cudaEventRecord(event, first));
  Check(cudaSetDevice(1));
  cudaStream_t second = NewStream();
  Check(cudaStreamWaitEvent(second, event));
  SpinIn("second", second);
  Check(cudaEventSynchronize(event));
  Check(cudaDeviceSynchronize());
}
