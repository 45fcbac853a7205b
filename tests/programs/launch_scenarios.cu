// Launches whose stacks are sampled. Each scope is on the line of its launch.
#include <gpuscope/gpuscope.h>

#include "programs/cuda_work.h"
#include "programs/scenario.h"

#define IN_SCOPE(name, ...) \
  do {                      \
    GPUSCOPE(name);         \
    __VA_ARGS__;            \
  } while (false)

__global__ void plain_kernel(int) {}
extern "C" __global__ void c_kernel() {}

namespace layers {
template <class Value, int kSize>
__global__ void template_kernel(Value) {}
}  // namespace layers

namespace {
__global__ void local_kernel() {}
}  // namespace

SCENARIO(each_kind_of_launch) {
  cudaStream_t stream = NewStream();
  CUfunction named = KernelNamed("named");
  cudaGraphExec_t graph = CaptureGraph(stream, [&] { Spin(1000, stream); });
  for (int i = 0; i < 5000; ++i) IN_SCOPE("plain", plain_kernel<<<1, 1>>>(i));
  IN_SCOPE("same kernel", plain_kernel<<<1, 1>>>(0));
  IN_SCOPE("c", c_kernel<<<1, 1>>>());
  IN_SCOPE("template", layers::template_kernel<float, 2><<<1, 1>>>(1));
  IN_SCOPE("local", local_kernel<<<1, 1>>>());
  IN_SCOPE("driver", cuLaunchKernel(named, 1, 1, 1, 1, 1, 1, 0, nullptr, nullptr, nullptr));
  IN_SCOPE("graph", cudaGraphLaunch(graph, stream));
  Check(cudaDeviceSynchronize());
}

SCENARIO(host_function_and_module) {
  CUmodule module = nullptr;
  Check(cudaFree(nullptr));
  const cudaHostFn_t nothing = [](void*) {};
  IN_SCOPE("host function", Check(cudaLaunchHostFunc(nullptr, nothing, nullptr)));
  IN_SCOPE("module", Check(cuModuleLoadData(&module, "")));
  Check(cudaDeviceSynchronize());
}

// Arguments: how many captures, and how many thousand launches in each.
SCENARIO(bursts_of_launches) {
  Check(cudaFree(nullptr));
  for (int64_t capture = 0; capture < NumberArgument(0); ++capture) {
    gpuscope::Start();
    for (int64_t burst = 0; burst < NumberArgument(1); ++burst) {
      for (int i = 0; i < 1000; ++i) plain_kernel<<<1, 1>>>(i);
      Check(cudaDeviceSynchronize());
      if (burst == 9) gpuscope::Flush();  // so that the controller has had a round
    }
    gpuscope::Stop();
  }
}
