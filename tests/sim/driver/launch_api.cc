// libcuda: modules, kernel launches and graphs.
#include <algorithm>

#include "core/devices.h"
#include "core/entry_point.h"
#include "core/functions.h"
#include "core/graphs.h"
#include "core/streams.h"

namespace sim {
namespace {

// Images are never read, so one module serves for all.
char the_module;

CUresult LaunchKernel(const Kernel& kernel, CUstream stream) {
  Transaction machine;
  Submit(machine, StreamOf(machine, stream), kernel);
  return CUDA_SUCCESS;
}

}  // namespace

SIM_DRIVER(cuModuleLoadData, (CUmodule * module, const void* image), (module, image)) {
  Transaction machine;
  CurrentDevice(machine);
  Require(image != nullptr);
  Deref(module) = reinterpret_cast<CUmodule>(&the_module);
  return CUDA_SUCCESS;
}

SIM_DRIVER(cuModuleUnload, (CUmodule module), (module)) {
  return module == reinterpret_cast<CUmodule>(&the_module) ? CUDA_SUCCESS
                                                           : CUDA_ERROR_INVALID_HANDLE;
}

SIM_DRIVER(cuModuleGetFunction, (CUfunction * function, CUmodule module, const char* name),
           (function, module, name)) {
  Require(module == reinterpret_cast<CUmodule>(&the_module), CUDA_ERROR_INVALID_HANDLE);
  Require(name != nullptr);
  Deref(function) = reinterpret_cast<CUfunction>(RegisterFunction(name));
  return CUDA_SUCCESS;
}

SIM_DRIVER_PAIR(cuLaunchKernel, ptsz,
                (CUfunction function, unsigned gx, unsigned gy, unsigned gz, unsigned bx,
                 unsigned by, unsigned bz, unsigned shared_bytes, CUstream stream, void** arguments,
                 void** extra),
                (function, gx, gy, gz, bx, by, bz, shared_bytes, stream, arguments, extra)) {
  return LaunchKernel(MakeKernel(function, {gx, gy, gz}, {bx, by, bz}, shared_bytes, arguments),
                      stream);
}

SIM_DRIVER_PAIR(cuLaunchCooperativeKernel, ptsz,
                (CUfunction function, unsigned gx, unsigned gy, unsigned gz, unsigned bx,
                 unsigned by, unsigned bz, unsigned shared_bytes, CUstream stream,
                 void** arguments),
                (function, gx, gy, gz, bx, by, bz, shared_bytes, stream, arguments)) {
  Kernel kernel = MakeKernel(function, {gx, gy, gz}, {bx, by, bz}, shared_bytes, arguments);
  kernel.cooperative = true;
  return LaunchKernel(kernel, stream);
}

SIM_DRIVER_PAIR(cuLaunchKernelEx, ptsz,
                (const CUlaunchConfig* config, CUfunction function, void** arguments, void** extra),
                (config, function, arguments, extra)) {
  const CUlaunchConfig& shape = Deref(config);
  return LaunchKernel(MakeKernel(function, {shape.gridDimX, shape.gridDimY, shape.gridDimZ},
                                 {shape.blockDimX, shape.blockDimY, shape.blockDimZ},
                                 shape.sharedMemBytes, arguments),
                      shape.hStream);
}

SIM_DRIVER_PAIR(cuStreamBeginCapture_v2, ptsz, (CUstream stream, CUstreamCaptureMode mode),
                (stream, mode)) {
  Transaction machine;
  BeginCapture(machine, StreamOf(machine, stream), mode == CU_STREAM_CAPTURE_MODE_RELAXED);
  return CUDA_SUCCESS;
}

SIM_DRIVER_PAIR(cuStreamEndCapture, ptsz, (CUstream stream, CUgraph* graph), (stream, graph)) {
  Deref(graph) = nullptr;
  Transaction machine;
  *graph = reinterpret_cast<CUgraph>(&EndCapture(machine, StreamOf(machine, stream)));
  return CUDA_SUCCESS;
}

SIM_DRIVER_PAIR(cuStreamIsCapturing, ptsz, (CUstream stream, CUstreamCaptureStatus* status),
                (stream, status)) {
  Deref(status) = CU_STREAM_CAPTURE_STATUS_NONE;
  Transaction machine;
  if (const Capture* capture = StreamOf(machine, stream).capture.get()) {
    *status = capture->invalidated ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                   : CU_STREAM_CAPTURE_STATUS_ACTIVE;
  }
  return CUDA_SUCCESS;
}

SIM_DRIVER(cuGraphGetNodes, (CUgraph handle, CUgraphNode* nodes, size_t* count),
           (handle, nodes, count)) {
  Transaction machine;
  Graph& graph = GraphOf(machine, handle);
  Deref(count) = std::min(nodes != nullptr ? Deref(count) : SIZE_MAX, graph.nodes.size());
  for (size_t i = 0; nodes != nullptr && i < *count; ++i) {
    nodes[i] = reinterpret_cast<CUgraphNode>(&graph.nodes[i]);
  }
  return CUDA_SUCCESS;
}

SIM_DRIVER(cuGraphInstantiateWithFlags,
           (CUgraphExec * executable, CUgraph graph, unsigned long long flags),
           (executable, graph, flags)) {
  Require(executable != nullptr);
  Transaction machine;
  *executable = reinterpret_cast<CUgraphExec>(&Instantiate(machine, GraphOf(machine, graph)));
  return CUDA_SUCCESS;
}

SIM_DRIVER(cuGraphExecUpdate_v2,
           (CUgraphExec executable, CUgraph graph, CUgraphExecUpdateResultInfo* info),
           (executable, graph, info)) {
  Deref(info) = {};
  Transaction machine;
  if (Update(machine, GraphOf(machine, executable), GraphOf(machine, graph))) return CUDA_SUCCESS;
  info->result = CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED;
  return CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE;
}

SIM_DRIVER_PAIR(cuGraphLaunch, ptsz, (CUgraphExec executable, CUstream stream),
                (executable, stream)) {
  Transaction machine;
  Launch(machine, GraphOf(machine, executable), StreamOf(machine, stream));
  return CUDA_SUCCESS;
}

SIM_DRIVER(cuGraphDestroy, (CUgraph graph), (graph)) {
  Transaction machine;
  Destroy(machine, GraphOf(machine, graph));
  return CUDA_SUCCESS;
}

SIM_DRIVER(cuGraphExecDestroy, (CUgraphExec executable), (executable)) {
  Transaction machine;
  Destroy(machine, GraphOf(machine, executable));
  return CUDA_SUCCESS;
}

}  // namespace sim
