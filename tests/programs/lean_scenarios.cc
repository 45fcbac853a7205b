// Programs for the settings that record less.
#include <gpuscope/gpuscope.h>
#include <nvtx3/nvToolsExt.h>

#include <cstdio>
#include <filesystem>
#include <fstream>
#include <set>
#include <string>

#include "programs/cuda_work.h"
#include "programs/scenario.h"

namespace {

constexpr int kSteps = 12;

void UseVirtualMemory() {
  CUmemAllocationProp properties{};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  CUmemGenericAllocationHandle handle = 0;
  Check(cuMemCreate(&handle, 2 << 20, &properties, 0));
  Check(cuMemRelease(handle));
}

// Empty while two are alike: a thread has the name of the one that started it until it first runs.
std::set<std::string> ThreadNames() {
  std::set<std::string> names;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    std::string name;
    std::getline(std::ifstream(task.path() / "comm"), name);
    // Several threads do have the name "gpuscope-files".
    if (!names.insert(name).second && name != "gpuscope-files") return {};
  }
  return names;
}

void PrintThreadNames() {
  std::set<std::string> names;
  for (int tries = 0; (names = ThreadNames()).empty(); ++tries, SleepMs(10)) {
    Require(tries < 6000, "each thread gets a name of its own");
  }
  for (const std::string& name : names) std::puts(name.c_str());
}

}  // namespace

// Something of each kind, in every mode. Argument: how many captures.
SCENARIO(everything_skippable) {
  cudaStream_t stream = NewStream();
  cudaEvent_t event = nullptr;
  char* memory = nullptr;
  Check(cudaEventCreate(&event));
  Check(cudaMalloc(&memory, 128));
  cudaGraphExec_t graph = CaptureGraph(stream, [&] {
    GPUSCOPE("layer");
    Spin(3000, stream);
    Spin(4000, stream);
  });
  for (int64_t capture = 0; capture < NumberArgument(0); ++capture) {
    gpuscope::Start();
    nvtxMarkA("from nvtx");
    void* scratch = nullptr;
    Check(cudaMalloc(&scratch, 1024));
    Check(cudaFree(scratch));
    UseVirtualMemory();
    for (int step = 0; step < kSteps; ++step) {
      GPUSCOPE("step");
      Check(cudaMemsetAsync(memory, 0, 64, stream));
      Check(cudaMemcpyAsync(memory + 64, memory, 64, cudaMemcpyDeviceToDevice, stream));
      Spin(1000, stream);
      Check(cudaEventRecord(event, stream));
      Check(cudaStreamWaitEvent(stream, event));
      Check(cudaGraphLaunch(graph, stream));
      Check(cudaStreamSynchronize(stream));
    }
    gpuscope::Flush();
    gpuscope::Snapshot("done");
    gpuscope::Stop();
    for (int i = 0; i < 4; ++i) gpuscope::Flush();
    // Between manual captures, and so in none.
    if (NumberArgument(0) > 1) Check(cudaGraphLaunch(graph, stream));
    Check(cudaStreamSynchronize(stream));
  }
  PrintThreadNames();
}

// The GPU moves bytes while the host sleeps, and a second device does nothing else.
// Argument: "copies" or "memsets".
SCENARIO(busy_moving_bytes) {
  constexpr size_t kBytes = size_t{1} << 30;
  for (const int device : {1, 0}) {
    Check(cudaSetDevice(device));
    cudaStream_t stream = NewStream();
    char* memory = nullptr;
    Check(cudaMalloc(&memory, 2 * kBytes));
    for (int step = 0; step < kSteps; ++step) {
      GPUSCOPE("step");
      Check(Argument(0) == "copies"
                ? cudaMemcpyAsync(memory + kBytes, memory, kBytes, cudaMemcpyDeviceToDevice, stream)
                : cudaMemsetAsync(memory, 0, kBytes, stream));
      SleepMs(1);
      if (device == 0) Spin(1000, stream);
    }
    Check(cudaStreamSynchronize(stream));
  }
}

// A healthy server, whose NVTX ranges alone show that it waits for requests.
SCENARIO(waits_between_nvtx_ranges) {
  for (int request = 0; request < kSteps; ++request, SleepMs(3)) {
    nvtxRangePushA("request");
    Spin(100'000);
    Check(cudaDeviceSynchronize());
    nvtxRangePop();
  }
}

SCENARIO(waits_for_endless_graph) {
  cudaStream_t stream = NewStream();
  char* memory = nullptr;
  Check(cudaMalloc(&memory, 64));
  cudaGraphExec_t graph = CaptureGraph(stream, [&] { Spin(3'600'000'000'000, stream); });
  Check(cudaMemsetAsync(memory, 0, 64, stream));
  GPUSCOPE("stuck");
  Check(cudaGraphLaunch(graph, stream));
  Check(cudaStreamSynchronize(stream));
}
