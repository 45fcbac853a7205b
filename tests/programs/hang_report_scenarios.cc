// A hang for a report to describe.
#include <gpuscope/gpuscope.h>
#include <pthread.h>

#include <cstdio>
#include <thread>

#include "programs/cuda_work.h"
#include "programs/scenario.h"

// Prints the line of the sync. One thread waits there for ever, and the main one waits for it.
SCENARIO(worker_waits_for_ever) {
  cudaStream_t stream = NewStream();
  Spin(1000, stream);
  Check(cudaStreamSynchronize(stream));
  GPUSCOPE("serve");
  std::thread([&] {
    pthread_setname_np(pthread_self(), "worker");
    GPUSCOPE("step");
    {
      GPUSCOPE("attention");
      Spin(3'600'000'000'000, stream);
    }
    Spin(1000, stream);
    GPUSCOPE("sample");
    std::printf("%d\n", __LINE__ + 2);
    std::fflush(stdout);
    Check(cudaStreamSynchronize(stream));
  }).join();
}
