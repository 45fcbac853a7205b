// Programs whose GPU work is hard to charge to its owner.
#include <gpuscope/gpuscope.h>
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>

#include <csignal>
#include <optional>
#include <string>
#include <thread>

#include "programs/cuda_work.h"
#include "programs/flushing.h"
#include "programs/scenario.h"

namespace {

// CUPTI's clock and that of scopes can differ a little, so no launch lies close to an edge.
void SpinApart(uint64_t duration_ns) {
  SleepMs(1);
  Spin(duration_ns);
  SleepMs(1);
}

void PushIn(nvtxDomainHandle_t domain, const char* name) {
  nvtxEventAttributes_t attributes{};
  attributes.version = NVTX_VERSION;
  attributes.size = sizeof attributes;
  attributes.messageType = NVTX_MESSAGE_TYPE_ASCII;
  attributes.message.ascii = name;
  nvtxDomainRangePushEx(domain, &attributes);
}

cudaGraph_t CaptureBatch(cudaStream_t stream, int batch) {
  cudaGraph_t graph = nullptr;
  Check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
  {
    GPUSCOPE(batch == 3 ? "large" : "small", "batch", batch);
    Spin(uint64_t{1000} * batch, stream);
  }
  Check(cudaStreamEndCapture(stream, &graph));
  return graph;
}

}  // namespace

SCENARIO(crossing_domains) {
  nvtxDomainHandle_t app = nvtxDomainCreateA("app");
  nvtxDomainHandle_t library = nvtxDomainCreateA("library");
  GPUSCOPE("all");
  for (int round = 0; round < 3; ++round) {
    PushIn(app, "first");
    SpinApart(1000);
    PushIn(library, "second");
    SpinApart(20'000);
    nvtxDomainRangePop(app);
    SpinApart(400'000);
    nvtxDomainRangePop(library);
  }
  Check(cudaDeviceSynchronize());
}

// Two tasks each hold a scope across a suspension. Argument: where they resume, "here" or "moved".
SCENARIO(suspended_scopes) {
  for (int round = 0; round < 5; ++round) {
    std::optional<gpuscope::Scope> chat, embed;
    chat.emplace("chat");
    SpinApart(10'000);
    embed.emplace("embed");
    SpinApart(1000);
    const auto resume = [&] {
      SpinApart(10'000);
      chat.reset();
      SpinApart(1000);
      embed.reset();
    };
    Argument(0) == "moved" ? std::thread(resume).join() : resume();
    GPUSCOPE("outside");
    SpinApart(300);
    Check(cudaDeviceSynchronize());
  }
}

SCENARIO(range_with_helper) {
  for (int step = 0; step < 5; ++step) {
    const nvtxRangeId_t range = nvtxRangeStartA("infer");
    std::thread(SpinApart, 10'000).join();
    nvtxRangeEnd(range);
  }
  Check(cudaDeviceSynchronize());
}

SCENARIO(autograd_thread) {
  for (int step = 0; step < 3; ++step) {
    GPUSCOPE("step");
    SpinApart(1000);
    GPUSCOPE("gradients");
    std::thread([] {
      pthread_setname_np(pthread_self(), "pt_autograd_0");
      gpuscope::Mark("named");
      SpinApart(20'000);
    }).join();
    std::thread(SpinApart, 400'000).join();
  }
  Check(cudaDeviceSynchronize());
}

// The graph is captured before the trace starts.
SCENARIO(captured_arguments) {
  cudaStream_t stream = NewStream();
  cudaGraphExec_t graph = nullptr;
  {
    GPUSCOPE("build", "request", 99, "model", "tiny");
    graph = CaptureGraph(stream, [&] {
      for (int layer = 0; layer < 2; ++layer) {
        GPUSCOPE("layer", "layer", layer - 1, "scale", layer + 0.5);
        Spin(1000, stream);
        GPUSCOPE("expert", "kind", layer == 0 ? "dense" : "sparse", "bytes", UINT64_MAX - layer);
        Spin(layer == 0 ? 20'000 : 400'000, stream);
      }
    });
  }
  FlushUntilDone();
  gpuscope::Start();
  for (int request = 0; request < 2; ++request) {
    GPUSCOPE("step", "request", request);
    Check(cudaGraphLaunch(graph, stream));
  }
  Check(cudaStreamSynchronize(stream));
  gpuscope::Snapshot();
}

// Batch N is replayed N times, and its kernel lasts N us.
SCENARIO(updated_graph) {
  cudaStream_t stream = NewStream();
  cudaGraphExec_t executable = nullptr;
  for (int batch = 1; batch <= 3; ++batch) {
    cudaGraph_t graph = CaptureBatch(stream, batch);
    cudaGraphExecUpdateResultInfo info{};
    Check(batch == 1 ? cudaGraphInstantiate(&executable, graph, 0)
                     : cudaGraphExecUpdate(executable, graph, &info));
    Check(cudaGraphDestroy(graph));
    for (int i = 0; i < batch; ++i) Check(cudaGraphLaunch(executable, stream));
  }
  Check(cudaStreamSynchronize(stream));
}

// Takes three snapshots, each in the middle of a step. Argument: "exit" or "die".
SCENARIO(overlapping_snapshots) {
  GPUSCOPE("serve");
  void* memory = nullptr;
  Check(cudaMalloc(&memory, 4096));
  for (int step = 0; step < 90; ++step) {
    GPUSCOPE("step", "index", step);
    gpuscope::Counter("index", step);
    Spin(100'000 + step);
    Check(cudaDeviceSynchronize());
    if (step % 30 == 29) gpuscope::Snapshot(std::to_string(step));
    SleepMs(10);
  }
  FlushUntilDone();
  if (Argument(0) == "die") std::raise(SIGKILL);
}
