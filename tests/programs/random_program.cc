// A seeded random CUDA program that knows under which scopes each of its operations belongs.
#include <gpuscope/gpuscope.h>
#include <nvtx3/nvToolsExt.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <random>
#include <thread>
#include <utility>
#include <vector>

#include "programs/cuda_work.h"
#include "programs/scenario.h"

namespace {

constexpr size_t kMemoryBytes = 1 << 16;
constexpr size_t kDeepestScope = 6;

using Path = std::vector<std::string>;

struct Operation {
  Path path;
  std::string identity;  // a kernel's name or another operation's size; no two share one
};

struct Graph {
  int device;
  cudaGraphExec_t executable;
  std::vector<Operation> nodes;
};

size_t UniqueNumber() {
  static std::atomic<size_t> last{0};
  return ++last;
}

// One thread's share. Each has its own streams and memory.
class Worker {
 public:
  Worker(uint64_t seed, std::vector<Graph> graphs) : random_(seed), graphs_(std::move(graphs)) {
    Check(cudaGetDeviceCount(&device_count_));
    Check(cudaMallocHost(&pinned_, kMemoryBytes));
    for (int device = 0; device < device_count_; ++device) {
      Check(cudaSetDevice(device));
      Resources& own =
          resources_.emplace_back(Resources{{NewStream(), NewStream()}, nullptr, nullptr});
      Check(cudaMalloc(&own.memory, 2 * kMemoryBytes));
      Check(cudaEventCreate(&own.event));
    }
    SwitchDevice();
  }

  // Prints "PATH: IDENTITY" for each operation that ran.
  std::vector<Graph> Run(int steps) {
    for (steps_left_ = steps; steps_left_ > 0;) Step();
    std::string text;
    for (const Operation& operation : operations_) {
      for (size_t i = 0; i < operation.path.size(); ++i)
        text += (i > 0 ? "/" : "") + operation.path[i];
      text += ": " + operation.identity + "\n";
    }
    std::fputs(text.c_str(), stdout);
    return graphs_;
  }

 private:
  struct Resources {
    cudaStream_t streams[2];
    cudaEvent_t event;
    char* memory;
  };

  size_t Below(size_t limit) { return random_() % limit; }
  Resources& Here() { return resources_[device_]; }
  Resources& Anywhere() { return resources_[Below(resources_.size())]; }
  cudaStream_t AnyStream() {
    const cudaStream_t streams[] = {Here().streams[0], Here().streams[1], nullptr,
                                    cudaStreamPerThread};
    return streams[Below(capturing_ ? 2 : 4)];
  }

  void Step() {
    --steps_left_;
    const size_t choice = Below(capturing_ ? 60 : 100);
    if (choice < 20) return Nest();
    if (choice < 45) return LaunchKernel();
    if (choice < 60) return MoveBytes();
    if (choice < 68) return SwitchDevice();
    if (choice < 76) return WaitForEvent();
    if (choice < 80) return Check(cudaStreamSynchronize(AnyStream()));
    if (choice < 84) return Allocate();
    if (choice < 88) return BuildGraph();
    if (choice < 99) return Replay();
    gpuscope::Flush();
  }

  void Steps() {
    for (size_t i = Below(6); i > 0 && steps_left_ > 0; --i) Step();
  }

  void Nest() {
    if (path_.size() == kDeepestScope) return;
    const std::string name(1, static_cast<char>('a' + Below(3)));
    path_.push_back(name);
    if (Below(2) == 0) {
      GPUSCOPE(name);
      Steps();
    } else {
      nvtxRangePushA(name.c_str());
      Steps();
      nvtxRangePop();
    }
    path_.pop_back();
  }

  void SwitchDevice() {
    device_ = static_cast<int>(Below(device_count_));
    Check(cudaSetDevice(device_));
  }

  void LaunchKernel() {
    const std::string name = "spin" + std::to_string(UniqueNumber());
    CUmodule module = nullptr;
    CUfunction kernel = nullptr;
    Check(cuModuleLoadData(&module, ""));
    Check(cuModuleGetFunction(&kernel, module, name.c_str()));
    uint64_t duration_ns = Below(50) == 0 ? 3'000'000 : Below(20'000);
    void* arguments[] = {&duration_ns};
    if (Below(2) == 0) {
      Check(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, AnyStream(), arguments, nullptr));
    } else {
      Check(cudaLaunchKernel(static_cast<const void*>(kernel), 1, 1, arguments, 0, AnyStream()));
    }
    operations_.push_back({path_, name});
  }

  void MoveBytes() {
    const size_t bytes = UniqueNumber();
    Require(bytes <= kMemoryBytes, "the copy fits");
    char* const here = Here().memory;
    const auto copy = [&](void* to, const void* from) {
      Check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, AnyStream()));
    };
    switch (Below(capturing_ ? 4 : 5)) {
      case 0:
        copy(here, pinned_);
        break;
      case 1:
        copy(pinned_, here);
        break;
      case 2:
        copy(Anywhere().memory + kMemoryBytes, here);
        break;
      case 3:
        Check(cudaMemsetAsync(here, 0, bytes, AnyStream()));
        break;
      default:
        Check(cudaMemcpy(std::vector<char>(bytes).data(), here, bytes, cudaMemcpyDeviceToHost));
    }
    operations_.push_back({path_, std::to_string(bytes)});
  }

  void Order(cudaStream_t earlier, cudaStream_t later) {
    Check(cudaEventRecord(Here().event, earlier));
    Check(cudaStreamWaitEvent(later, Here().event));
  }

  void WaitForEvent() {
    cudaStream_t earlier = AnyStream();
    Order(earlier, Anywhere().streams[0]);
    if (Below(2) == 0) Check(cudaEventSynchronize(Here().event));
  }

  void Allocate() {
    void* memory = nullptr;
    cudaStream_t stream = AnyStream();
    const size_t bytes = 1 + Below(kMemoryBytes);
    const bool from_pool = Below(2) == 0;
    Check(from_pool ? cudaMallocAsync(&memory, bytes, stream) : cudaMalloc(&memory, bytes));
    if (Below(4) != 0) Check(from_pool ? cudaFreeAsync(memory, stream) : cudaFree(memory));
  }

  void BuildGraph() {
    std::vector<Operation> ran = std::exchange(operations_, {});
    const auto [first, second] = Here().streams;
    capturing_ = true;
    cudaGraphExec_t executable = CaptureGraph(first, [&, origin = first, branch = second] {
      Order(origin, branch);
      LaunchKernel();
      Steps();
      Order(branch, origin);
    });
    capturing_ = false;
    graphs_.push_back({device_, executable, std::exchange(operations_, std::move(ran))});
  }

  void Replay() {
    if (graphs_.empty()) return;
    const Graph& graph = graphs_[Below(graphs_.size())];
    Check(cudaGraphLaunch(graph.executable, resources_[graph.device].streams[Below(2)]));
    for (const auto& [captured, identity] : graph.nodes) {
      Path path = path_;
      const auto own = std::mismatch(captured.begin(), captured.end(), path_.begin(), path_.end());
      path.insert(path.end(), own.first, captured.end());
      operations_.push_back({path, identity});
    }
  }

  std::mt19937_64 random_;
  std::vector<Graph> graphs_;
  std::vector<Resources> resources_;  // by device
  void* pinned_ = nullptr;
  int device_count_ = 0;
  int device_ = 0;
  int steps_left_ = 0;
  bool capturing_ = false;
  Path path_;
  std::vector<Operation> operations_;
};

// Otherwise a copy between devices would be two operations.
void EnablePeerAccess() {
  int device_count = 0;
  Check(cudaGetDeviceCount(&device_count));
  for (int device = 0; device < device_count; ++device) {
    Check(cudaSetDevice(device));
    for (int peer = 0; peer < device; ++peer) Check(cudaDeviceEnablePeerAccess(peer, 0));
  }
}

}  // namespace

// Arguments: the seed, and the steps that each thread takes. Threads share the graphs that the
// main one built, so set GPUSCOPE_SIM_MOVE_LIMIT_BYTES=0 or their copies race.
SCENARIO(random_program) {
  std::mt19937_64 random(NumberArgument(0));
  const auto steps = static_cast<int>(NumberArgument(1));
  EnablePeerAccess();
  const std::vector<Graph> graphs = Worker(random(), {}).Run(steps);
  std::vector<std::thread> threads;
  for (uint64_t i = 1 + random() % 4; i > 0; --i) {
    threads.emplace_back([&, seed = random()] { Worker(seed, graphs).Run(steps); });
  }
  for (std::thread& thread : threads) thread.join();
}
