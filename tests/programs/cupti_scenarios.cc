// Programs that bring out CUPTI's limits and faults.
#include <dlfcn.h>
#include <gpuscope/gpuscope.h>
#include <nvtx3/nvToolsExt.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <thread>
#include <vector>

#include "programs/cuda_work.h"
#include "programs/scenario.h"

namespace {

void Launch(CUfunction kernel, int64_t times) {
  for (; times > 0; --times) {
    Check(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr));
  }
}

void SpinUnder(const std::string& scope, int times = 5) {
  GPUSCOPE(scope);
  for (int i = 0; i < times; ++i) Spin(1000);
  Check(cudaDeviceSynchronize());
}

// Returns once a stopped capture is finished, and tracing is off if it is going to be.
void Settle() {
  for (int i = 0; i < 4; ++i) gpuscope::Flush();
}

}  // namespace

// Arguments: a kernel's name and a count, twice. Each batch gets buffers of its own.
SCENARIO(two_batches) {
  for (const int batch : {0, 2}) {
    GPUSCOPE(batch == 0 ? "first" : "second");
    Launch(KernelNamed(Argument(batch)), NumberArgument(batch + 1));
    Check(cudaDeviceSynchronize());
    gpuscope::Flush();
  }
}

// The untimed kernels run long after the last call that has a time.
SCENARIO(bad_times) {
  GPUSCOPE("all");
  for (int i = 0; i < 1000; ++i) Spin(i == 0 ? 0 : 1000);
  Check(cudaDeviceSynchronize());
  Spin(20'000'000);
  Launch(KernelNamed("sim_backwards"), 1);
  Launch(KernelNamed("sim_untimed"), 100);
}

SCENARIO(odd_kernels) {
  GPUSCOPE("all");
  for (const char* name : {"sim_nameless", "sim_uncorrelated"}) Launch(KernelNamed(name), 1);
  Check(cudaDeviceSynchronize());
}

// Argument: how many launches. There is no sync, so that every record makes one row.
SCENARIO(flood) {
  CUfunction kernel = KernelNamed("flood");
  Settle();
  Launch(kernel, NumberArgument(0));
}

// Argument: how many. They are all alive until each has launched.
SCENARIO(launching_threads) {
  std::vector<std::thread> threads;
  static std::atomic<int64_t> waiting = NumberArgument(0);
  for (int64_t i = NumberArgument(0); i > 0; --i) {
    threads.emplace_back([] {
      GPUSCOPE("thread");
      Spin(1000, cudaStreamPerThread);
      for (--waiting; waiting > 0;) SleepMs(1);
    });
  }
  for (std::thread& thread : threads) thread.join();
  Check(cudaDeviceSynchronize());
}

// Argument: how many launches follow the capture.
SCENARIO(launches_after_stop) {
  Check(cudaFree(nullptr));
  gpuscope::Start();
  SpinUnder("inside");
  gpuscope::Stop();
  Settle();
  Launch(KernelNamed("outside"), NumberArgument(0));
  Check(cudaDeviceSynchronize());
}

// Argument: the capture, 0 or 1, in which the graph is built.
SCENARIO(graph_in_two_captures) {
  cudaStream_t stream = NewStream();
  cudaGraphExec_t graph = nullptr;
  for (const int capture : {0, 1}) {
    gpuscope::Start();
    if (capture == NumberArgument(0)) graph = CaptureGraph(stream, [&] { Spin(1000, stream); });
    if (graph != nullptr) {
      GPUSCOPE("replay");
      Check(cudaGraphLaunch(graph, stream));
    }
    Check(cudaStreamSynchronize(stream));
    gpuscope::Stop();
    Settle();
  }
}

// Argument: how many replays. Prints the growth in resident KiB over the last three quarters.
SCENARIO(many_replays) {
  cudaStream_t stream = NewStream();
  cudaGraphExec_t graph = CaptureGraph(stream, [&] {
    GPUSCOPE("built");
    Spin(100, stream);
  });
  const int64_t replays = NumberArgument(0);
  int64_t warm_kib = 0;
  GPUSCOPE("replay");
  for (int64_t i = 0; i < replays; ++i) {
    if (i == replays / 4) warm_kib = ProcessStatus("VmRSS");
    Check(cudaGraphLaunch(graph, stream));
    if (i % 10'000 != 0) continue;
    Check(cudaStreamSynchronize(stream));
    gpuscope::Flush();
  }
  Check(cudaStreamSynchronize(stream));
  std::printf("%ld\n", ProcessStatus("VmRSS") - warm_kib);
}

SCENARIO(graph_that_allocates) {
  cudaStream_t stream = NewStream();
  cudaGraphExec_t graph = CaptureGraph(stream, [&] {
    void* memory = nullptr;
    Check(cudaMallocAsync(&memory, 4096, stream));
    Check(cudaMemsetAsync(memory, 0, 4096, stream));
    Check(cudaFreeAsync(memory, stream));
  });
  for (int i = 0; i < 10; ++i) Check(cudaGraphLaunch(graph, stream));
  Check(cudaStreamSynchronize(stream));
}

// Argument: a prefix for the scopes. Device N gets N + 1 kernels.
SCENARIO(each_device) {
  int devices = 0;
  Check(cudaGetDeviceCount(&devices));
  for (int device = 0; device < devices; ++device) {
    Check(cudaSetDevice(device));
    SpinUnder(Argument(0) + std::to_string(device), device + 1);
  }
}

// The trace's clock is in use before CUDA starts.
SCENARIO(three_phases) {
  { GPUSCOPE("before CUDA"); }
  gpuscope::Flush();
  for (const char* phase : {"a", "b", "c"}) {
    SpinUnder(phase);
    SleepMs(30);
  }
}

// Argument: the path of a module that makes NVTX calls of its own.
SCENARIO(nvtx_in_two_modules) {
  nvtxRangePushA("program");
  void* const module = dlopen(Argument(0).c_str(), RTLD_NOW);
  Require(module != nullptr, "the module opens");
  reinterpret_cast<void (*)(void (*)())>(dlsym(module, "InsideRange"))(
      [] { SpinUnder("callback", 1); });
  nvtxRangePop();
}
