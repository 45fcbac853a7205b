// Reports what happened to the log and to CUPTI. Both get the same record, so they cannot
// disagree. These run client code: call them with no lock held.
#pragma once

#include <cupti_activity.h>

#include <cstdint>

#include "core/clock.h"
#include "core/tool.h"

namespace sim {

// Gives a record to CUPTI alone.
template <typename Record>
void Emit(const Record& record, Span running = {}) {
  if (Tool* tool = AttachedTool()) tool->Record(&record, sizeof record, running);
}

void Publish(const CUpti_ActivityKernel10& kernel, Span running = {});
void Publish(const CUpti_ActivityMemcpy6& copy, Span running = {});
void Publish(const CUpti_ActivityMemcpyPtoP4& copy, Span running = {});
void Publish(const CUpti_ActivityMemset4& fill, Span running = {});
void Publish(const CUpti_ActivityGraphTrace2& replay, Span running);
void Publish(const CUpti_ActivityAPI& call);
void Publish(const CUpti_ActivitySynchronization2& wait, uint32_t device);
void Publish(const CUpti_ActivityMemory4& memory);

// For virtual memory, which the log shows whether or not CUPTI does.
void LogVirtualMemory(const CUpti_ActivityMemory4& memory);

// Reports a stall of the calling thread, from `start_ns` on the CUPTI clock until now.
void EmitOverhead(CUpti_ActivityOverheadKind kind, uint64_t start_ns);

void NotifyResource(CUpti_CallbackIdResource id, const CUpti_ResourceData& data);

}  // namespace sim
