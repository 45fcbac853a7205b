// What the CUDA scenarios share.
#pragma once

#include <cuda.h>
#include <cuda_runtime.h>

#include <cstdint>
#include <string>

void Check(cudaError_t result);
void Check(CUresult result);

// The kernel "spin", which lasts as many nanoseconds as its argument says.
const void* SpinKernel();
void Spin(uint64_t duration_ns, cudaStream_t stream = nullptr);

// A kernel with any name. Only the simulator has those.
CUfunction KernelNamed(const std::string& name);

cudaStream_t NewStream();

// Captures what `launch` puts on `stream`. The source graph is destroyed.
template <class Launch>
cudaGraphExec_t CaptureGraph(cudaStream_t stream, Launch launch) {
  cudaGraph_t graph = nullptr;
  Check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeThreadLocal));
  launch();
  Check(cudaStreamEndCapture(stream, &graph));
  cudaGraphExec_t executable = nullptr;
  Check(cudaGraphInstantiate(&executable, graph, 0));
  Check(cudaGraphDestroy(graph));
  return executable;
}
