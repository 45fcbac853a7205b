// libcudart: streams, events and graphs. Their handles are the driver's.
#include "runtime/entry_point.h"

namespace sim {

SIM_RUNTIME(cudaStreamCreate, v3020, (cudaStream_t * stream), (stream)) {
  return cuStreamCreate(stream, CU_STREAM_DEFAULT);
}

SIM_RUNTIME(cudaStreamCreateWithFlags, v5000, (cudaStream_t * stream, unsigned flags),
            (stream, flags)) {
  return cuStreamCreate(stream, flags);
}

SIM_RUNTIME(cudaStreamCreateWithPriority, v5050,
            (cudaStream_t * stream, unsigned flags, int priority), (stream, flags, priority)) {
  return cuStreamCreateWithPriority(stream, flags, priority);
}

SIM_RUNTIME(cudaStreamDestroy, v5050, (cudaStream_t stream), (stream)) {
  return cuStreamDestroy(stream);
}

SIM_RUNTIME_PAIR(cudaStreamGetFlags, v5050, ptsz, v7000, (cudaStream_t stream, unsigned* flags),
                 (stream, flags)) {
  return cuStreamGetFlags(stream, flags);
}

SIM_RUNTIME_PAIR(cudaStreamGetPriority, v5050, ptsz, v7000, (cudaStream_t stream, int* priority),
                 (stream, priority)) {
  return cuStreamGetPriority(stream, priority);
}

SIM_RUNTIME_PAIR(cudaStreamSynchronize, v3020, ptsz, v7000, (cudaStream_t stream), (stream)) {
  return cuStreamSynchronize(stream);
}

SIM_RUNTIME_PAIR(cudaStreamQuery, v3020, ptsz, v7000, (cudaStream_t stream), (stream)) {
  return cuStreamQuery(stream);
}

SIM_RUNTIME_PAIR(cudaStreamWaitEvent, v3020, ptsz, v7000,
                 (cudaStream_t stream, cudaEvent_t event, unsigned flags), (stream, event, flags)) {
  return cuStreamWaitEvent(stream, event, flags);
}

SIM_RUNTIME(cudaEventCreate, v3020, (cudaEvent_t * event), (event)) {
  return cuEventCreate(event, CU_EVENT_DEFAULT);
}

SIM_RUNTIME(cudaEventCreateWithFlags, v3020, (cudaEvent_t * event, unsigned flags),
            (event, flags)) {
  return cuEventCreate(event, flags);
}

SIM_RUNTIME(cudaEventDestroy, v3020, (cudaEvent_t event), (event)) { return cuEventDestroy(event); }

SIM_RUNTIME_PAIR(cudaEventRecord, v3020, ptsz, v7000, (cudaEvent_t event, cudaStream_t stream),
                 (event, stream)) {
  return cuEventRecord(event, stream);
}

SIM_RUNTIME_PAIR(cudaEventRecordWithFlags, v11010, ptsz, v11010,
                 (cudaEvent_t event, cudaStream_t stream, unsigned flags), (event, stream, flags)) {
  return cuEventRecordWithFlags(event, stream, flags);
}

SIM_RUNTIME(cudaEventSynchronize, v3020, (cudaEvent_t event), (event)) {
  return cuEventSynchronize(event);
}

SIM_RUNTIME(cudaEventQuery, v3020, (cudaEvent_t event), (event)) { return cuEventQuery(event); }

SIM_RUNTIME(cudaEventElapsedTime, v12080, (float* elapsed_ms, cudaEvent_t start, cudaEvent_t end),
            (elapsed_ms, start, end)) {
  return cuEventElapsedTime(elapsed_ms, start, end);
}

SIM_RUNTIME_PAIR(cudaStreamBeginCapture, v10000, ptsz, v10000,
                 (cudaStream_t stream, cudaStreamCaptureMode mode), (stream, mode)) {
  return cuStreamBeginCapture(stream, static_cast<CUstreamCaptureMode>(mode));
}

SIM_RUNTIME_PAIR(cudaStreamEndCapture, v10000, ptsz, v10000,
                 (cudaStream_t stream, cudaGraph_t* graph), (stream, graph)) {
  return cuStreamEndCapture(stream, graph);
}

SIM_RUNTIME_PAIR(cudaStreamIsCapturing, v10000, ptsz, v10000,
                 (cudaStream_t stream, cudaStreamCaptureStatus* status), (stream, status)) {
  CUstreamCaptureStatus answer{};
  Check(cuStreamIsCapturing(stream, &answer));
  Deref(status) = static_cast<cudaStreamCaptureStatus>(answer);
  return CUDA_SUCCESS;
}

SIM_RUNTIME_PAIR(cudaStreamGetCaptureInfo, v12030, ptsz, v12030,
                 (cudaStream_t stream, cudaStreamCaptureStatus* status, unsigned long long* id,
                  cudaGraph_t* graph, const cudaGraphNode_t** nodes,
                  const cudaGraphEdgeData** edges, size_t* count),
                 (stream, status, id, graph, nodes, edges, count)) {
  CUstreamCaptureStatus answer{};
  cuuint64_t capture_id = 0;
  Check(cuStreamGetCaptureInfo(stream, &answer, &capture_id, graph, nodes, nullptr, count));
  Deref(status) = static_cast<cudaStreamCaptureStatus>(answer);
  if (id != nullptr) *id = capture_id;
  if (edges != nullptr) *edges = nullptr;
  return CUDA_SUCCESS;
}

SIM_RUNTIME(cudaThreadExchangeStreamCaptureMode, v10010, (cudaStreamCaptureMode * mode), (mode)) {
  auto exchanged = static_cast<CUstreamCaptureMode>(Deref(mode));
  Check(cuThreadExchangeStreamCaptureMode(&exchanged));
  *mode = static_cast<cudaStreamCaptureMode>(exchanged);
  return CUDA_SUCCESS;
}

SIM_RUNTIME(cudaGraphGetNodes, v10000, (cudaGraph_t graph, cudaGraphNode_t* nodes, size_t* count),
            (graph, nodes, count)) {
  return cuGraphGetNodes(graph, nodes, count);
}

SIM_RUNTIME(cudaGraphInstantiate, v12000,
            (cudaGraphExec_t * executable, cudaGraph_t graph, unsigned long long flags),
            (executable, graph, flags)) {
  return cuGraphInstantiateWithFlags(executable, graph, flags);
}

SIM_RUNTIME(cudaGraphInstantiateWithFlags, v11040,
            (cudaGraphExec_t * executable, cudaGraph_t graph, unsigned long long flags),
            (executable, graph, flags)) {
  return cuGraphInstantiateWithFlags(executable, graph, flags);
}

SIM_RUNTIME(cudaGraphExecUpdate, v10020,
            (cudaGraphExec_t executable, cudaGraph_t graph, cudaGraphExecUpdateResultInfo* info),
            (executable, graph, info)) {
  Require(info != nullptr);
  CUgraphExecUpdateResultInfo answer{};
  const CUresult result = cuGraphExecUpdate(executable, graph, &answer);
  *info = {static_cast<cudaGraphExecUpdateResult>(answer.result), nullptr, nullptr};
  return result;
}

SIM_RUNTIME_PAIR(cudaGraphLaunch, v10000, ptsz, v10000,
                 (cudaGraphExec_t executable, cudaStream_t stream), (executable, stream)) {
  return cuGraphLaunch(executable, stream);
}

SIM_RUNTIME(cudaGraphDestroy, v10000, (cudaGraph_t graph), (graph)) {
  return cuGraphDestroy(graph);
}

SIM_RUNTIME(cudaGraphExecDestroy, v10000, (cudaGraphExec_t executable), (executable)) {
  return cuGraphExecDestroy(executable);
}

}  // namespace sim
