// libcuda: stream capture and graphs.
#include <algorithm>
#include <utility>
#include <vector>

#include "core/entry_point.h"
#include "core/graph_launch.h"
#include "core/graphs.h"
#include "core/settings.h"
#include "core/streams.h"

namespace sim {
namespace {

CUstreamCaptureStatus CaptureStatus(const Stream& stream) {
  if (stream.capture == nullptr) return CU_STREAM_CAPTURE_STATUS_NONE;
  return stream.capture->invalidated ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                     : CU_STREAM_CAPTURE_STATUS_ACTIVE;
}

std::vector<CUgraphNode> HandlesOf(Graph& graph, const NodeSet& positions) {
  std::vector<CUgraphNode> handles;
  for (const size_t position : positions) {
    handles.push_back(reinterpret_cast<CUgraphNode>(&graph.nodes[position]));
  }
  return handles;
}

}  // namespace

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
  Transaction machine;
  Deref(status) = CaptureStatus(StreamOf(machine, stream));
  return CUDA_SUCCESS;
}

SIM_DRIVER_PAIR(cuStreamGetCaptureInfo_v3, ptsz,
                (CUstream handle, CUstreamCaptureStatus* status, cuuint64_t* id, CUgraph* graph,
                 const CUgraphNode** nodes, const CUgraphEdgeData** edges, size_t* count),
                (handle, status, id, graph, nodes, edges, count)) {
  Transaction machine;
  Stream& stream = StreamOf(machine, handle);
  Deref(status) = CaptureStatus(stream);
  if (*status != CU_STREAM_CAPTURE_STATUS_ACTIVE) return CUDA_SUCCESS;
  Graph& captured = *stream.capture->graph;
  stream.frontier_handles = HandlesOf(captured, stream.frontier);
  if (id != nullptr) *id = captured.id;
  if (graph != nullptr) *graph = reinterpret_cast<CUgraph>(&captured);
  if (nodes != nullptr) *nodes = stream.frontier_handles.data();
  if (edges != nullptr) *edges = nullptr;  // All edges are of the default kind.
  if (count != nullptr) *count = stream.frontier.size();
  return CUDA_SUCCESS;
}

SIM_DRIVER(cuThreadExchangeStreamCaptureMode, (CUstreamCaptureMode * mode), (mode)) {
  std::swap(Deref(mode), ThreadCaptureMode());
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
  const Completion done =
      LaunchGraph(machine, GraphOf(machine, executable), StreamOf(machine, stream));
  if (GetSettings().launch_blocking) machine.BlockUntil(done);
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
