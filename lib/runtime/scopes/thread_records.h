// Records from the calling host thread. Each thread has its own ThreadWriter, and all share one
// pool of blocks.
#pragma once

#include <cstdint>

#include "core/base/loss.h"
#include "core/cuda_api/calls.h"
#include "core/events/event.h"
#include "runtime/buffer/name_registry.h"
#include "runtime/buffer/thread_writer.h"

namespace gpuscope::runtime {

class StackTaker;

// Makes the functions below record. The objects must last as long as the process.
void ConnectThreads(BlockPool& pool, NameRegistry& names, StackTaker& stacks);

// For a forked child, whose blocks and flusher stayed with the parent. `reconnect`, unless null,
// is called by the first record, and may call ConnectThreads.
void DisconnectThreadsAfterFork(void (*reconnect)());

// Makes every scope go through the C interface. Call before any thread records.
void ForbidInlineScopes();

// Each returns the record's ticks, or 0 if nothing was recorded.
uint64_t RecordBegin(uint32_t name_id);
uint64_t RecordEvent(events::Event& event);
void RecordEnd(events::Tag tag, uint64_t token);

// Records the event, with the caller's stack if one can be taken.
void RecordEventWithStack(events::Event& event);
// Records a kCallStack for the CUDA call that the thread is in, if it has a name or gets a stack.
void RecordCallStack(cuda_api::CallRole role, events::Event& event);
// Records a kLaunchStack for the launch that the thread is in, if it gets a stack.
void RecordLaunchStack(uint32_t correlation, absl::string_view kernel);

// 0 if the registry is full or absent.
uint32_t RegisterName(const events::Name& entry);

void CountLoss(base::Loss loss);

// Unique in the process and never 0. Later ranges get larger ids.
uint64_t NewRangeId();

}  // namespace gpuscope::runtime
