// Stream capture, and the life of graphs with its resource callbacks.
#pragma once

#include "core/machine.h"

namespace sim {

void BeginCapture(Transaction& machine, Stream& stream, bool relaxed);
void CaptureWork(Transaction& machine, Stream& stream, const Work& work);
// Makes the stream wait for an event that was recorded during `capture`.
void JoinCapture(Stream& stream, const std::shared_ptr<Capture>& capture, const NodeSet& frontier);
Graph& EndCapture(Transaction& machine, Stream& stream);

// Each of these fails the call, and spoils the capture, if a capture forbids it.
void RefuseIfCapturing(const Stream& stream);
void RefuseIfCapturing(Transaction& machine, const Device& device);
void RefuseImplicitJoin(Transaction& machine, const Stream& stream);
void RefuseUnsafeCall(Transaction& machine);

// A thread whose mode is relaxed may make unsafe calls, such as cudaMalloc, during any capture.
CUstreamCaptureMode& ThreadCaptureMode();

Graph& GraphOf(Transaction& machine, CUgraph handle);
Graph& GraphOf(Transaction& machine, CUgraphExec handle);

Graph& Instantiate(Transaction& machine, Graph& source);
// Keeps the node ids. Returns false, changing nothing, if the two differ in shape.
bool Update(Transaction& machine, Graph& executable, Graph& source);
// The handles stay valid until the subscriber has been told.
void Destroy(Transaction& machine, Graph& graph);

}  // namespace sim
