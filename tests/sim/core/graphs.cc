#include "core/graphs.h"

#include <algorithm>
#include <utility>

#include "core/publish.h"
#include "core/settings.h"

namespace sim {
namespace {

// Held by each executable graph, with no allocation record.
constexpr uint64_t kExecutableBytes = uint64_t{150} << 10;

CUpti_GraphData Describe(Graph& graph, Node* node = nullptr) {
  constexpr CUgraphNodeType kTypes[] = {CU_GRAPH_NODE_TYPE_KERNEL, CU_GRAPH_NODE_TYPE_MEMCPY,
                                        CU_GRAPH_NODE_TYPE_MEMSET, CU_GRAPH_NODE_TYPE_HOST};
  CUpti_GraphData data{};
  data.graph = reinterpret_cast<CUgraph>(&graph);
  data.node = reinterpret_cast<CUgraphNode>(node);
  if (node != nullptr) data.nodeType = kTypes[node->work.index()];
  return data;
}

CUpti_GraphData DescribeClone(Graph& clone, Graph& source, size_t position) {
  CUpti_GraphData data = Describe(clone, &clone.nodes[position]);
  data.originalGraph = reinterpret_cast<CUgraph>(&source);
  data.originalNode = reinterpret_cast<CUgraphNode>(&source.nodes[position]);
  return data;
}

void Notify(Transaction& machine, Graph& graph, CUpti_CallbackIdResource id, CUpti_GraphData data) {
  if (!GetSettings().graph_callbacks) return;
  machine.Defer([context = graph.device->Context(), id, data]() mutable {
    NotifyResource(id, {context, {}, &data});
  });
}

Graph& CreateGraph(Transaction& machine, Device& device) {
  Graph& graph = machine->graphs.Add();
  graph.id = ++machine->last_graph_id;
  graph.device = &device;
  Notify(machine, graph, CUPTI_CBID_RESOURCE_GRAPH_CREATED, Describe(graph));
  return graph;
}

void NotifyEdges(Transaction& machine, Graph& graph, Node& node, CUpti_CallbackIdResource id) {
  for (const size_t earlier : node.dependencies) {
    CUpti_GraphData data = Describe(graph, &node);
    data.dependency = reinterpret_cast<CUgraphNode>(&graph.nodes[earlier]);
    if (GetSettings().graph_edges == GraphEdges::kReversed) std::swap(data.node, data.dependency);
    Notify(machine, graph, id, data);
  }
}

void AddNode(Transaction& machine, Graph& graph, const Node& contents) {
  Node& node = graph.nodes.emplace_back(contents);
  node.id = uint64_t{graph.id} << 32 | (graph.nodes.size() - 1);
  machine->node_ids[&node] = node.id;
  Notify(machine, graph, CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED, Describe(graph, &node));
  const GraphEdges edges = GetSettings().graph_edges;
  if (edges == GraphEdges::kNone || (graph.executable && edges != GraphEdges::kAll)) return;
  NotifyEdges(machine, graph, node, CUPTI_CBID_RESOURCE_GRAPHNODE_DEPENDENCY_CREATED);
}

// Whether every node leads to one in `frontier`.
bool IsJoined(const Graph& graph, const NodeSet& frontier) {
  std::vector<bool> reached(graph.nodes.size());
  for (const size_t position : frontier) reached[position] = true;
  for (size_t position = reached.size(); position-- > 0;) {
    if (!reached[position]) return false;
    for (const size_t earlier : graph.nodes[position].dependencies) reached[earlier] = true;
  }
  return true;
}

[[noreturn]] void Spoil(Capture& capture, CUresult result = CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED) {
  capture.invalidated = true;
  throw Failure{result};
}

}  // namespace

void BeginCapture(Transaction& machine, Stream& stream, bool relaxed) {
  Require(!stream.IsLegacy(), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
  Require(stream.capture == nullptr, CUDA_ERROR_ILLEGAL_STATE);
  stream.capture = std::make_shared<Capture>(Capture{
      &CreateGraph(machine, *stream.device), {&stream}, std::this_thread::get_id(), relaxed});
  machine->captures.push_back(stream.capture);
}

void CaptureWork(Transaction& machine, Stream& stream, const Work& work) {
  Capture& capture = *stream.capture;
  Require(!capture.invalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  const auto lane =
      std::find(capture.streams.begin(), capture.streams.end(), &stream) - capture.streams.begin();
  AddNode(machine, *capture.graph, {0, work, stream.frontier, static_cast<uint32_t>(lane)});
  stream.frontier = {capture.graph->nodes.size() - 1};
}

void JoinCapture(Stream& stream, const std::shared_ptr<Capture>& capture, const NodeSet& frontier) {
  if (stream.IsLegacy()) Spoil(*capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
  if (stream.capture == nullptr) {
    stream.capture = capture;
    capture->streams.push_back(&stream);
  }
  if (stream.capture != capture) Spoil(*stream.capture, CUDA_ERROR_STREAM_CAPTURE_MERGE);
  NodeSet& merged = stream.frontier;
  merged.insert(merged.end(), frontier.begin(), frontier.end());
  std::sort(merged.begin(), merged.end());
  merged.erase(std::unique(merged.begin(), merged.end()), merged.end());
}

Graph& EndCapture(Transaction& machine, Stream& stream) {
  const std::shared_ptr<Capture> capture = stream.capture;
  Require(capture != nullptr, CUDA_ERROR_ILLEGAL_STATE);
  Require(capture->streams.front() == &stream, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);
  const bool joined = IsJoined(*capture->graph, stream.frontier);
  for (Stream* member : capture->streams) {
    member->capture = nullptr;
    member->frontier.clear();
  }
  machine->captures.erase(std::find(machine->captures.begin(), machine->captures.end(), capture));
  if (capture->invalidated || !joined) Destroy(machine, *capture->graph);
  Require(!capture->invalidated, CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  Require(joined, CUDA_ERROR_STREAM_CAPTURE_UNJOINED);
  return *capture->graph;
}

void RefuseIfCapturing(const Stream& stream) {
  if (stream.capture != nullptr) Spoil(*stream.capture);
}

void RefuseIfCapturing(Transaction& machine, const Device& device) {
  for (const auto& capture : machine->captures) {
    if (capture->graph->device == &device) Spoil(*capture);
  }
}

void RefuseImplicitJoin(Transaction& machine, const Stream& stream) {
  if (!stream.IsLegacy()) return;
  for (const auto& capture : machine->captures) {
    const Stream& origin = *capture->streams.front();
    if (origin.device == stream.device && !origin.non_blocking) {
      Spoil(*capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    }
  }
}

CUstreamCaptureMode& ThreadCaptureMode() {
  thread_local CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
  return mode;
}

void RefuseUnsafeCall(Transaction& machine) {
  if (ThreadCaptureMode() == CU_STREAM_CAPTURE_MODE_RELAXED) return;
  for (const auto& capture : machine->captures) {
    if (!capture->relaxed && capture->owner == std::this_thread::get_id()) Spoil(*capture);
  }
}

Graph& GraphOf(Transaction& machine, CUgraph handle) {
  Graph& graph = machine->graphs.Get(handle);
  Require(!graph.executable, CUDA_ERROR_INVALID_HANDLE);
  return graph;
}

Graph& GraphOf(Transaction& machine, CUgraphExec handle) {
  Graph& graph = machine->graphs.Get(handle);
  Require(graph.executable, CUDA_ERROR_INVALID_HANDLE);
  return graph;
}

Graph& Instantiate(Transaction& machine, Graph& source) {
  Graph& clone = CreateGraph(machine, *source.device);
  clone.executable = true;
  clone.traceable_whole = GetTally().enabled[CUPTI_ACTIVITY_KIND_GRAPH_TRACE];
  clone.memory_steps = source.memory_steps;
  clone.device->used_bytes += kExecutableBytes;
  for (size_t position = 0; position < source.nodes.size(); ++position) {
    AddNode(machine, clone, source.nodes[position]);
    Notify(machine, clone, CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED,
           DescribeClone(clone, source, position));
  }
  CUpti_GraphData data = Describe(source);
  data.graphExec = reinterpret_cast<CUgraphExec>(&clone);
  Notify(machine, clone, CUPTI_CBID_RESOURCE_GRAPHEXEC_CREATED, data);
  return clone;
}

bool Update(Transaction& machine, Graph& executable, Graph& source) {
  const auto same_shape = [](const Node& a, const Node& b) {
    return a.work.index() == b.work.index() && a.dependencies == b.dependencies;
  };
  if (!std::equal(executable.nodes.begin(), executable.nodes.end(), source.nodes.begin(),
                  source.nodes.end(), same_shape)) {
    return false;
  }
  for (size_t position = 0; position < source.nodes.size(); ++position) {
    executable.nodes[position].work = source.nodes[position].work;
    Notify(machine, executable, CUPTI_CBID_RESOURCE_GRAPH_NODE_UPDATED,
           DescribeClone(executable, source, position));
  }
  return true;
}

void Destroy(Transaction& machine, Graph& graph) {
  if (graph.executable) {
    graph.device->used_bytes -= kExecutableBytes;
    CUpti_GraphData data = Describe(graph);
    data.graphExec = reinterpret_cast<CUgraphExec>(&graph);
    Notify(machine, graph, CUPTI_CBID_RESOURCE_GRAPHEXEC_DESTROY_STARTING, data);
  }
  Notify(machine, graph, CUPTI_CBID_RESOURCE_GRAPH_DESTROY_STARTING, Describe(graph));
  for (Node& node : graph.nodes) {
    if (GetSettings().graph_edges == GraphEdges::kAll) {
      NotifyEdges(machine, graph, node, CUPTI_CBID_RESOURCE_GRAPHNODE_DEPENDENCY_DESTROY_STARTING);
    }
    Notify(machine, graph, CUPTI_CBID_RESOURCE_GRAPHNODE_DESTROY_STARTING, Describe(graph, &node));
  }
  machine.Defer([&graph] {
    Transaction later;
    for (const Node& node : graph.nodes) later->node_ids.erase(&node);
    later->graphs.Remove(&graph);
  });
}

}  // namespace sim
