// Loops with one performance fault each, and healthy ones. The argument is "faulty" or "cured".
// A comment "blame: SCENARIO" marks the line that the report should name.
#include <gpuscope/gpuscope.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstdio>
#include <string>
#include <thread>
#include <vector>

#include "programs/cuda_work.h"
#include "programs/scenario.h"

// On the simulator, each lasts as many nanoseconds as its argument says.
__global__ void spin_forward(uint64_t) {}
__global__ void spin_sample(uint64_t) {}

namespace {

using Clock = std::chrono::steady_clock;

constexpr uint64_t kMs = 1'000'000;
constexpr int kBlocks = 1024;  // enough to fill a GPU
constexpr int kThreads = 256;

bool IsCured() {
  Require(Argument(0) == "faulty" || Argument(0) == "cured", "the form is faulty or cured");
  return Argument(0) == "cured";
}

void Forward(uint64_t duration_ns, cudaStream_t stream = nullptr) {
  spin_forward<<<kBlocks, kThreads, 0, stream>>>(duration_ns);
}

// Times a loop from here until its GPU work has ended, for setting a gain against the truth.
class Stopwatch {
 public:
  Stopwatch() {
    Check(cudaDeviceSynchronize());
    start_ = Clock::now();
  }

  void Print(int steps, int devices = 1) const {
    for (int device = 0; device < devices; ++device) {
      Check(cudaSetDevice(device));
      Check(cudaDeviceSynchronize());
    }
    const std::chrono::duration<double, std::milli> time = Clock::now() - start_;
    std::printf("took %.3f ms for %d steps\n", time.count(), steps);
  }

 private:
  Clock::time_point start_;
};

// An event for this step, and one for the step before.
class StepEvents {
 public:
  StepEvents() {
    for (cudaEvent_t& event : events_) Check(cudaEventCreate(&event));
  }
  cudaEvent_t Of(int step) const { return events_[step & 1]; }

 private:
  cudaEvent_t events_[2] = {};
};

void* DeviceBuffer(size_t bytes) {
  void* buffer = nullptr;
  Check(cudaMalloc(&buffer, bytes));
  return buffer;
}

void* PinnedBuffer(size_t bytes) {
  void* buffer = nullptr;
  Check(cudaMallocHost(&buffer, bytes));
  return buffer;
}

// The host prepares each step while the GPU runs the one before.
void RunPipelined(int steps) {
  const StepEvents done;
  const Stopwatch stopwatch;
  for (int step = 0; step < steps; ++step) {
    GPUSCOPE("step");
    {
      GPUSCOPE("schedule");
      SleepMs(2);
    }
    Forward(20 * kMs);
    Check(cudaEventRecord(done.Of(step)));
    Check(cudaEventSynchronize(done.Of(step - 1)));
  }
  stopwatch.Print(steps);
}

// Freezes its parent for 120 ms in every 200, as a CPU quota does, until `stop` can be read.
[[noreturn]] void EnforceQuota(pid_t parent, int stop) {
  for (pollfd stopped{stop, POLLIN, 0}; poll(&stopped, 1, 80) == 0;) {
    kill(parent, SIGSTOP);
    poll(nullptr, 0, 120);
    kill(parent, SIGCONT);
  }
  _exit(0);
}

// Compiling takes 200 ms.
CUfunction CompileGather(int shape) {
  CUmodule module = nullptr;
  CUfunction kernel = nullptr;
  SleepMs(200);
  Check(cuModuleLoadData(&module, "image"));  // blame: compile_in_loop
  Check(cuModuleGetFunction(&kernel, module, ("gather_" + std::to_string(shape)).c_str()));
  return kernel;
}

void ServeRequests(int requests, cudaStream_t stream) {
  for (int request = 0; request < requests; ++request) {
    GPUSCOPE("request");
    for (int layer = 0; layer < 4; ++layer) {
      spin_forward<<<2, 128, 0, stream>>>(5 * kMs);  // blame: shared_default_stream
    }
    Check(cudaStreamSynchronize(stream));
  }
}

}  // namespace

// A download to pageable memory waits for the GPU. The wait on the event is then harmless.
SCENARIO(pageable_readback) {
  constexpr int kSteps = 30;
  cudaStream_t stream = NewStream();
  void* const result = DeviceBuffer(4);
  int pageable = 0;
  void* const to = IsCured() ? PinnedBuffer(4) : &pageable;
  const StepEvents done;
  const Stopwatch stopwatch;
  for (int step = 0; step < kSteps; ++step) {
    GPUSCOPE("step");
    Forward(20 * kMs, stream);
    Check(cudaMemcpyAsync(to, result, 4, cudaMemcpyDefault, stream));  // blame: pageable_readback
    Check(cudaEventRecord(done.Of(step), stream));
    Check(cudaEventSynchronize(done.Of(step - 1)));
    SleepMs(8);
  }
  stopwatch.Print(kSteps);
}

// Freeing pinned memory waits for the GPU, so filling the next buffer cannot overlap with it.
SCENARIO(pinned_per_step) {
  constexpr int kSteps = 30;
  constexpr size_t kBytes = 4096;
  const bool cured = IsCured();
  void* const input = DeviceBuffer(kBytes);
  void* staging = PinnedBuffer(kBytes);
  const Stopwatch stopwatch;
  for (int step = 0; step < kSteps; ++step) {
    GPUSCOPE("step");
    if (!cured) {
      Check(cudaFreeHost(staging));  // blame: pinned_per_step
      Check(cudaHostAlloc(&staging, kBytes, 0));
    }
    SleepMs(8);
    Check(cudaMemcpyAsync(input, staging, kBytes, cudaMemcpyHostToDevice));
    Forward(20 * kMs);
  }
  stopwatch.Print(kSteps);
}

// It waits for each step by polling. The cure polls for the step before.
SCENARIO(polling_wait) {
  constexpr int kSteps = 30;
  const int steps_behind = IsCured() ? 1 : 0;
  const StepEvents done;
  const Stopwatch stopwatch;
  for (int step = 0; step < kSteps; ++step) {
    GPUSCOPE("step");
    {
      GPUSCOPE("schedule");
      SleepMs(8);
    }
    Forward(20 * kMs);
    Check(cudaEventRecord(done.Of(step)));
    cudaEvent_t awaited = done.Of(step - steps_behind);
    while (cudaEventQuery(awaited) == cudaErrorNotReady) usleep(50);  // blame: polling_wait
  }
  stopwatch.Print(kSteps);
}

// It polls so seldom that it oversleeps each step's end. The cure is the same.
SCENARIO(oversleeping_poll) {
  constexpr int kSteps = 30;
  const int steps_behind = IsCured() ? 1 : 0;
  const StepEvents done;
  const Stopwatch stopwatch;
  for (int step = 0; step < kSteps; ++step) {
    GPUSCOPE("step");
    Forward(20 * kMs);
    Check(cudaEventRecord(done.Of(step)));
    cudaEvent_t awaited = done.Of(step - steps_behind);
    while (cudaEventQuery(awaited) == cudaErrorNotReady) SleepMs(15);  // blame: oversleeping_poll
  }
  stopwatch.Print(kSteps);
}

// One thread feeds two GPUs, and is stuck launching on one while the other runs dry. The cure is
// not in the program: it is a deeper queue, GPUSCOPE_SIM_QUEUE_DEPTH=16384.
SCENARIO(full_queue) {
  constexpr int kSteps = 6;
  cudaStream_t streams[2] = {};
  for (const int device : {1, 0}) {
    Check(cudaSetDevice(device));
    streams[device] = NewStream();
  }
  const StepEvents handed_over;
  const Stopwatch stopwatch;
  for (int step = 0; step < kSteps; ++step) {
    GPUSCOPE("micro_batch");
    for (const int device : {0, 1}) {
      GPUSCOPE("stage", "device", device);
      Check(cudaSetDevice(device));
      if (device == 1) Check(cudaStreamWaitEvent(streams[1], handed_over.Of(step)));
      for (int layer = 0; layer < 2400; ++layer) {
        spin_forward<<<kBlocks, kThreads, 0, streams[device]>>>(kMs / 10);  // blame: full_queue
      }
      if (device == 0) Check(cudaEventRecord(handed_over.Of(step), streams[0]));
    }
  }
  stopwatch.Print(kSteps, 2);
}

// A sound loop in a process that is often not running. The cure lifts the quota.
SCENARIO(cpu_quota) {
  constexpr int kSteps = 40;
  if (IsCured()) return RunPipelined(kSteps);
  int stop[2] = {};
  Require(pipe(stop) == 0, "a pipe opens");
  const pid_t parent = getpid();
  const pid_t quota = fork();
  Require(quota >= 0, "it forks");
  if (quota == 0) {
    close(stop[1]);
    EnforceQuota(parent, stop[0]);
  }
  RunPipelined(kSteps);
  close(stop[1]);
  waitpid(quota, nullptr, 0);
}

// A cache is swapped in block by block. The cure is one copy; removing the wait gains less.
SCENARIO(tiny_copies) {
  constexpr int kSteps = 10;
  constexpr size_t kBytes = size_t{2000} * 2048;
  const size_t piece_bytes = IsCured() ? kBytes : 2048;
  char* const from = static_cast<char*>(PinnedBuffer(kBytes));
  char* const to = static_cast<char*>(DeviceBuffer(kBytes));
  Check(cudaMemcpy(to, from, kBytes, cudaMemcpyDefault));  // touches the pages
  const Stopwatch stopwatch;
  for (int step = 0; step < kSteps; ++step) {
    GPUSCOPE("request");
    {
      GPUSCOPE("swap_in");
      for (size_t at = 0; at < kBytes; at += piece_bytes) {
        const Clock::time_point looked_up = Clock::now() + std::chrono::microseconds(20);
        while (Clock::now() < looked_up) continue;
        const cudaMemcpyKind kind = cudaMemcpyHostToDevice;
        Check(cudaMemcpyAsync(to + at, from + at, piece_bytes, kind));  // blame: tiny_copies
      }
    }
    Forward(35 * kMs);
    Check(cudaDeviceSynchronize());
  }
  stopwatch.Print(kSteps);
}

// Four threads queue small kernels behind each other. The cure gives each its own stream.
SCENARIO(shared_default_stream) {
  constexpr int kRequestsPerThread = 12;
  std::vector<cudaStream_t> streams(4, nullptr);
  if (IsCured()) {
    for (cudaStream_t& stream : streams) stream = NewStream();
  }
  std::vector<std::thread> threads;
  threads.reserve(streams.size());
  const Stopwatch stopwatch;
  for (cudaStream_t stream : streams)
    threads.emplace_back(ServeRequests, kRequestsPerThread, stream);
  for (std::thread& thread : threads) thread.join();
  stopwatch.Print(kRequestsPerThread);
}

// The sampler runs as one block. The simulator has no multiprocessors, so the time of the cured
// kernel is made up: a ninth.
SCENARIO(tiny_grid) {
  constexpr int kSteps = 30;
  const int blocks = IsCured() ? kBlocks : 1;
  const uint64_t sample_ns = IsCured() ? kMs : 9 * kMs;
  const Stopwatch stopwatch;
  for (int step = 0; step < kSteps; ++step) {
    GPUSCOPE("step");
    Forward(16 * kMs);
    GPUSCOPE("sample");
    spin_sample<<<blocks, kThreads>>>(sample_ns);  // blame: tiny_grid
  }
  stopwatch.Print(kSteps);
}

// Two GPUs take turns, and hand over 100 MB through the host. The cure enables peer access.
SCENARIO(staged_peer_copy) {
  constexpr int kSteps = 25;
  constexpr size_t kBytes = 100'000'000;
  void* buffers[2] = {};
  cudaEvent_t sent[2] = {};
  for (const int gpu : {0, 1}) {
    Check(cudaSetDevice(gpu));
    buffers[gpu] = DeviceBuffer(kBytes);
    Check(cudaEventCreate(&sent[gpu]));
    if (IsCured()) Check(cudaDeviceEnablePeerAccess(1 - gpu, 0));
  }
  const Stopwatch stopwatch;
  for (int step = 0; step < kSteps; ++step) {
    GPUSCOPE("step");
    for (const int gpu : {0, 1}) {
      const int peer = 1 - gpu;
      void* const to = buffers[peer];
      Check(cudaSetDevice(gpu));
      Check(cudaStreamWaitEvent(nullptr, sent[peer]));
      Forward(8 * kMs);
      Check(cudaMemcpyPeerAsync(to, peer, buffers[gpu], gpu, kBytes));  // blame: staged_peer_copy
      Check(cudaEventRecord(sent[gpu]));
    }
  }
  stopwatch.Print(kSteps, 2);
}

// Three steps each meet a new shape, and compile a kernel for it. The cure does that beforehand.
SCENARIO(compile_in_loop) {
  constexpr int kSteps = 40;
  CUfunction kernels[4] = {};
  Check(cudaFree(nullptr));
  for (int shape = 0; shape < (IsCured() ? 4 : 1); ++shape) kernels[shape] = CompileGather(shape);
  const Stopwatch stopwatch;
  for (int step = 0; step < kSteps; ++step) {
    const int shape = step / 10;
    GPUSCOPE("step", "shape", shape);
    {
      GPUSCOPE("prepare");
      CUfunction& kernel = kernels[shape];
      if (kernel == nullptr) kernel = CompileGather(shape);  // blame: compile_in_loop
      Check(cuLaunchKernel(kernel, kBlocks, 1, 1, kThreads, 1, 1, 0, nullptr, nullptr, nullptr));
    }
    Forward(20 * kMs);
    Check(cudaDeviceSynchronize());
  }
  stopwatch.Print(kSteps);
}

SCENARIO(healthy_pipeline) { RunPipelined(40); }

// Each step's input is uploaded on a second stream while the step before computes.
SCENARIO(healthy_prefetch) {
  constexpr int kSteps = 40;
  constexpr size_t kBytes = 64 << 20;
  cudaStream_t compute = NewStream();
  cudaStream_t upload = NewStream();
  void* const from = PinnedBuffer(kBytes);
  void* const inputs[2] = {DeviceBuffer(kBytes), DeviceBuffer(kBytes)};
  const StepEvents uploaded;
  const StepEvents done;
  const Stopwatch stopwatch;
  for (int step = 0; step < kSteps; ++step) {
    GPUSCOPE("step");
    Check(cudaMemcpyAsync(inputs[step & 1], from, kBytes, cudaMemcpyHostToDevice, upload));
    Check(cudaEventRecord(uploaded.Of(step), upload));
    Check(cudaStreamWaitEvent(compute, uploaded.Of(step)));
    Forward(20 * kMs, compute);
    Check(cudaEventRecord(done.Of(step), compute));
    Check(cudaEventSynchronize(done.Of(step - 1)));
  }
  stopwatch.Print(kSteps);
}

// The host is so far ahead that its launches block, which costs the one GPU nothing.
SCENARIO(healthy_full_queue) {
  constexpr int kSteps = 30;
  const Stopwatch stopwatch;
  for (int step = 0; step < kSteps; ++step) {
    GPUSCOPE("step");
    for (int layer = 0; layer < 100; ++layer) Forward(kMs / 4);
  }
  stopwatch.Print(kSteps);
}
