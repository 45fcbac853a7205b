// What the small examples share: stand-ins for a model's work, and their command line.
#pragma once

#include <cuda_runtime.h>

#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <thread>

// Keeps the GPU busy for a given time. `Name` only tells the kernels apart in a report.
template <class Name>
__global__ void spin([[maybe_unused]] uint64_t duration_ns) {
#ifdef __CUDA_ARCH__
  uint64_t start_ns = 0;
  uint64_t now_ns = 0;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start_ns));
  do {
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now_ns));
  } while (now_ns - start_ns < duration_ns);
#endif
}

// Ends the program with a message if a CUDA call failed.
inline void Check(cudaError_t result) {
  if (result == cudaSuccess) return;
  std::fprintf(stderr, "CUDA: %s\n", cudaGetErrorString(result));
  std::exit(1);
}

template <class Name>
void GpuWork(std::chrono::nanoseconds duration, cudaStream_t stream) {
  spin<Name><<<1, 1, 0, stream>>>(duration.count());
  Check(cudaGetLastError());
}

inline void HostWork(std::chrono::nanoseconds duration) { std::this_thread::sleep_for(duration); }

// Whether the program was started with --fixed. Anything else ends it with its usage.
inline bool IsFixed(int argc, char** argv) {
  if (argc == 1) return false;
  if (argc == 2 && std::string_view(argv[1]) == "--fixed") return true;
  std::fprintf(stderr, "usage: %s [--fixed]\n", argv[0]);
  std::exit(2);
}

// Starts CUDA, then runs `work` with a stream and prints how long it took.
template <class Work>
void RunTimed(Work work) {
  cudaStream_t stream = nullptr;
  Check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  const auto start = std::chrono::steady_clock::now();
  work(stream);
  const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
  std::printf("took %.1f ms\n", time.count());
  Check(cudaStreamDestroy(stream));
}
