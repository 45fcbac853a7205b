// The program behind tests/data/version1.gpuscope.pb. It leaves a row in every table of the format.
#include <gpuscope/gpuscope.h>
#include <pthread.h>

#include <vector>

#include "programs/cuda_work.h"
#include "programs/scenario.h"

// Keeps the folder of this file out of the trace.
#line 12 "sample_trace_scenarios.cc"

// Ends in a hang, since only a snapshot of one has open calls.
SCENARIO(every_table) {
  pthread_setname_np(pthread_self(), "main");
  constexpr size_t kBytes = 4096;
  cudaStream_t stream = NewStream();
  std::vector<char> host(kBytes);
  void* weights = nullptr;
  {
    GPUSCOPE("load", "model", "tiny", "scale", 0.5);
    Check(cudaMalloc(&weights, kBytes));
    Check(cudaMemsetAsync(weights, 0, kBytes, stream));
    Check(cudaMemcpyAsync(weights, host.data(), kBytes, cudaMemcpyHostToDevice, stream));
    gpuscope::TrackAlloc("kv_cache", weights, 1024);
  }
  cudaGraphExec_t graph = CaptureGraph(stream, [&] {
    GPUSCOPE("attention");
    Spin(20'000, stream);
  });
  gpuscope::Range request("request");
  for (int step = 0; step < 3; ++step) {
    GPUSCOPE("step", "number", step);
    gpuscope::Counter("queue_depth", 3 - step);
    Check(cudaGraphLaunch(graph, stream));
    Spin(10'000, stream);
    Check(cudaStreamSynchronize(stream));
  }
  request.End();
  gpuscope::Mark("evicted");
  gpuscope::TrackFree("kv_cache", weights);
  SleepMs(1500);  // for a memory sample
  GPUSCOPE("stuck");
  Spin(3'600'000'000'000, stream);
  Check(cudaStreamSynchronize(stream));
}
