// The bare client: a minimal CUPTI client. It shares only CuptiLibrary with the gpuscope library,
// so the behaviour and the cost that it shows are CUPTI's own. If a CUPTI call fails, the probe
// exits with an error.
#pragma once

#include <cupti.h>

#include <cstdint>
#include <initializer_list>
#include <string>
#include <vector>

#include "runtime/cupti/library.h"

namespace gpuscope::probe {

// The fields of an activity record that the experiments read; 0 where its kind has none.
struct Record {
  CUpti_ActivityKind kind = CUPTI_ACTIVITY_KIND_INVALID;
  uint32_t correlation = 0;
  uint32_t call_id = 0;
  uint32_t device = 0;
  uint32_t graph = 0;
  uint64_t graph_node = 0;
  uint64_t start_ns = 0;
  uint64_t end_ns = 0;
  uint64_t bytes = 0;
  CUuuid uuid{};
  bool visible = false;
  int64_t delivered_ns = 0;  // on the monotonic clock
  bool delivered_on_main_thread = false;
};

// The CUPTI that the gpuscope library would choose, loaded on first use.
const runtime::CuptiLibrary& Cupti();
std::string CuptiPath();
void* FindInCupti(const char* symbol);  // null if this release lacks it
void CheckCupti(CUptiResult result, const char* function);

// What to do with a buffer that CUPTI returns: keep its records, count its kernels, or ignore it.
enum class BufferHandling { kRead, kCountKernels, kDiscard };
enum class BufferSharing { kShared, kPerThread };
using Kinds = std::initializer_list<CUpti_ActivityKind>;

// The kinds that the library enables by default and that a loop of launches produces.
inline const Kinds kCallsKernelsAndWaits = {CUPTI_ACTIVITY_KIND_RUNTIME, CUPTI_ACTIVITY_KIND_DRIVER,
                                            CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
                                            CUPTI_ACTIVITY_KIND_SYNCHRONIZATION};

// Subscribes to CUPTI and enables `kinds`. Call it at most once in a process.
CUpti_SubscriberHandle Attach(Kinds kinds, BufferHandling buffers = BufferHandling::kRead,
                              CUpti_CallbackFunc callback = nullptr,
                              BufferSharing sharing = BufferSharing::kShared);

void SwitchKinds(Kinds kinds, bool on);
// Applies to the buffers that CUPTI returns from now on.
void SetBufferHandling(BufferHandling buffers);

void Flush(uint32_t flags = 0);

// The records that have arrived since the last call.
std::vector<Record> TakeRecords();

// Forces a flush, waits a moment for every buffer to come back, and takes the records.
std::vector<Record> CollectRecords();

// How many buffers have come back with records in them.
uint64_t CountFilledBuffers();
// How many buffers CUPTI has requested and not yet returned.
int CountOutstandingBuffers();
// How many kernels with an end time were in the buffers that were not discarded.
uint64_t CountKernels();

// The name of an API record's call, with its version suffix.
std::string CallName(const Record& call);

}  // namespace gpuscope::probe
