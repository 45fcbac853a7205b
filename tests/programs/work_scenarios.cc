// Each kind of GPU work, and each way to launch it.
#include <gpuscope/gpuscope.h>
#include <nvtx3/nvToolsExt.h>
#include <unistd.h>

#include <cstdio>
#include <thread>
#include <vector>

#include "programs/cuda_work.h"
#include "programs/hostile_names.h"
#include "programs/scenario.h"

// What a launch links to in a file compiled with --default-stream per-thread.
extern "C" cudaError_t cudaLaunchKernel_ptsz(const void*, dim3, dim3, void**, size_t, cudaStream_t);

// Argument: how many.
SCENARIO(launches) {
  GPUSCOPE("all");
  for (int64_t i = NumberArgument(0); i > 0; --i) {
    GPUSCOPE("one");
    Spin(100);
    // Keeps the program from outrunning a small budget on a busy machine.
    if (i % 2000 == 0) gpuscope::Flush();
  }
  Check(cudaDeviceSynchronize());
}

SCENARIO(launch_forms) {
  uint64_t duration_ns = 1000;
  void* arguments[] = {&duration_ns};
  CUfunction kernel = KernelNamed("spin");
  const auto under = [](const char* name, auto launch) {
    GPUSCOPE(name);
    launch();
  };
  under("chevrons", [&] { Spin(duration_ns); });
  under("runtime", [&] {
    Check(cudaLaunchKernel(SpinKernel(), {2, 3, 4}, {5, 6, 7}, arguments, 96, nullptr));
  });
  under("runtime Ex", [&] {
    cudaLaunchConfig_t config{};
    config.gridDim = config.blockDim = {1, 1, 1};
    Check(cudaLaunchKernelExC(&config, SpinKernel(), arguments));
  });
  under("cooperative",
        [&] { Check(cudaLaunchCooperativeKernel(SpinKernel(), 1, 1, arguments, 0, nullptr)); });
  under("per thread",
        [&] { Check(cudaLaunchKernel_ptsz(SpinKernel(), 1, 1, arguments, 0, nullptr)); });
  under("driver",
        [&] { Check(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, nullptr, arguments, nullptr)); });
  under("driver Ex", [&] {
    const CUlaunchConfig config{1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, 0};
    Check(cuLaunchKernelEx(&config, kernel, arguments, nullptr));
  });
  Check(cudaDeviceSynchronize());
}

// Every kernel runs while a scope that did not launch it is open.
SCENARIO(gpu_runs_behind) {
  Check(cudaFree(nullptr));
  std::vector<std::thread> threads;
  for (const char* name : {"left", "right"}) {
    threads.emplace_back([name] {
      cudaStream_t stream = NewStream();
      const gpuscope::Range range("whole thread");
      nvtxRangePushA(name);
      Spin(20'000'000, stream);
      Spin(1'000'000, stream);
      nvtxRangePop();
      GPUSCOPE("waiting");
      Check(cudaStreamSynchronize(stream));
    });
  }
  for (std::thread& thread : threads) thread.join();
}

SCENARIO(replayed_graph) {
  cudaStream_t stream = NewStream();
  char* memory = nullptr;
  Check(cudaMalloc(&memory, 128));
  cudaGraphExec_t graph = CaptureGraph(stream, [&] {
    for (int i = 0; i < 3; ++i) Spin(1000, stream);
    Check(cudaMemcpyAsync(memory, memory + 64, 64, cudaMemcpyDeviceToDevice, stream));
  });
  for (int i = 0; i < 100; ++i) {
    GPUSCOPE("replay");
    Check(cudaGraphLaunch(graph, stream));
    if (i % 30 == 0) gpuscope::Flush();
  }
  Check(cudaStreamSynchronize(stream));
}

SCENARIO(captured_before_window) {
  cudaStream_t stream = NewStream();
  cudaGraphExec_t graph = CaptureGraph(stream, [&] {
    for (const auto& [name, duration_ns] : {std::pair("attn", 3000), std::pair("mlp", 5000)}) {
      GPUSCOPE(name);
      Spin(duration_ns, stream);
    }
  });
  gpuscope::Start();
  {
    GPUSCOPE("decode");
    Check(cudaGraphLaunch(graph, stream));
  }
  Check(cudaStreamSynchronize(stream));
  gpuscope::Stop();
}

// Needs two devices.
SCENARIO(copies) {
  std::vector<char> pageable(4096);
  void* pinned = nullptr;
  char* first = nullptr;
  char* second = nullptr;
  Check(cudaMallocHost(&pinned, 4096));
  Check(cudaSetDevice(1));
  Check(cudaMalloc(&second, 4096));
  Check(cudaSetDevice(0));
  Check(cudaMalloc(&first, 4096));
  Check(cudaMemcpy(first, pageable.data(), 100, cudaMemcpyHostToDevice));
  Check(cudaMemcpyAsync(first, pinned, 200, cudaMemcpyHostToDevice));
  Check(cudaMemcpy(pageable.data(), first, 300, cudaMemcpyDeviceToHost));
  Check(cudaMemcpy(first + 2048, first, 400, cudaMemcpyDeviceToDevice));
  Check(cudaDeviceEnablePeerAccess(1, 0));
  Check(cudaMemcpyPeerAsync(second, 1, first, 0, 500));
  Check(cudaMemset(first, 1, 600));
  Check(cudaDeviceSynchronize());
}

SCENARIO(allocations) {
  constexpr size_t kGranule = 2 << 20;
  void* memory[5] = {};
  Check(cudaMalloc(&memory[0], 1024));
  Check(cudaMalloc(&memory[1], 2048));
  Check(cudaFree(memory[0]));
  Check(cudaMallocHost(&memory[2], 4096));
  Check(cudaMallocManaged(&memory[3], 8192));
  Check(cudaMallocAsync(&memory[4], 16384, nullptr));
  Check(cudaFreeAsync(memory[4], nullptr));

  // Two pieces, each released while still mapped, then unmapped by one call.
  CUmemAllocationProp properties{};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  CUdeviceptr address = 0;
  Check(cuMemAddressReserve(&address, 2 * kGranule, 0, 0, 0));
  for (const size_t offset : {size_t{0}, kGranule}) {
    CUmemGenericAllocationHandle handle = 0;
    Check(cuMemCreate(&handle, kGranule, &properties, 0));
    Check(cuMemMap(address + offset, kGranule, 0, handle, 0));
    Check(cuMemRelease(handle));
  }
  Check(cuMemUnmap(address, 2 * kGranule));
  CUmemGenericAllocationHandle handle = 0;
  Require(cuMemCreate(&handle, 1, &properties, 0) != CUDA_SUCCESS, "an odd size is refused");
}

SCENARIO(syncs_and_polls) {
  cudaStream_t first = NewStream();
  cudaStream_t second = NewStream();
  cudaEvent_t event = nullptr;
  Check(cudaEventCreate(&event));
  Spin(100'000, first);
  Check(cudaEventRecord(event, first));
  Check(cudaStreamWaitEvent(second, event));
  Check(cudaEventSynchronize(event));
  Check(cudaStreamSynchronize(second));
  Check(cudaDeviceSynchronize());
  for (int i = 0; i < 10; ++i) {
    int device = 0;
    Check(cudaEventQuery(event));
    Check(cudaStreamQuery(first));
    Check(cudaGetDevice(&device));
    Check(cudaGetLastError());
  }
}

SCENARIO(slow_getters) {
  size_t free_bytes = 0;
  size_t total_bytes = 0;
  cudaDeviceProp properties{};
  cudaFuncAttributes attributes{};
  int multiprocessors = 0;
  GPUSCOPE("ask");
  Check(cudaMemGetInfo(&free_bytes, &total_bytes));
  Check(cuMemGetInfo(&free_bytes, &total_bytes));
  Check(cudaGetDeviceProperties(&properties, 0));
  Check(cudaFuncGetAttributes(&attributes, SpinKernel()));
  Check(cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0));
}

// Each name is a thread's, a scope's, a key, a value, a kernel's, a range's and a counter's.
SCENARIO(hostile_names) {
  for (const std::string& name : HostileNames()) {
    std::thread([&] {
      nvtxNameOsThreadA(gettid(), name.c_str());
      CUfunction kernel = KernelNamed(name);
      const gpuscope::Range range(name);
      gpuscope::Counter(name, 1);
      GPUSCOPE(name, name, name);
      Check(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr));
    }).join();
  }
  Check(cudaDeviceSynchronize());
}

SCENARIO(leaked_scopes) {
  struct Request {
    Request() : scope("leaked") {}
    gpuscope::Scope scope;
  };
  static Request* requests[10];
  std::printf("%d\n", __LINE__ - 4);
  for (Request*& request : requests) {
    GPUSCOPE("step");
    request = new Request;
    Spin(1000);
  }
  Check(cudaDeviceSynchronize());
}

// Argument: how many scopes. Prints what the library added to the process.
SCENARIO(changing_names) {
  Spin(1000);
  Check(cudaDeviceSynchronize());
  const int64_t resident_before_kib = ProcessStatus("VmRSS");
  char name[] = "0000";
  for (int64_t i = NumberArgument(0); i > 0; --i) {
    name[i % 4] = static_cast<char>('0' + i % 61);
    const gpuscope::Scope scope(std::string_view(name, 4));
  }
  std::printf("%ld\n", ProcessStatus("VmRSS") - resident_before_kib);
  std::fflush(stdout);
  gpuscope::Flush();  // The library's threads name themselves; this waits until both have run.
  Require(std::system("cat /proc/$PPID/task/*/comm; cat /proc/$PPID/maps; env") == 0,
          "the process is listed");
}
