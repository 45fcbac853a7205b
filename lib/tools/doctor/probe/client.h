// The least that a CUPTI client can be. It shares only CuptiLibrary with the library, so what it
// sees and costs is CUPTI's own. A call that fails ends the probe and says why.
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

// The copy that the library would use, loaded on first use.
const runtime::CuptiLibrary& Cupti();
std::string CuptiPath();
void* FindInCupti(const char* symbol);  // null if this release lacks it
void CheckCupti(CUptiResult result, const char* function);

enum class Buffers { kRead, kCountKernels, kDiscard };
enum class Queues { kShared, kPerThread };
using Kinds = std::initializer_list<CUpti_ActivityKind>;

// The kinds that the library enables by default and that a loop of launches produces.
inline const Kinds kCallsKernelsAndWaits = {CUPTI_ACTIVITY_KIND_RUNTIME, CUPTI_ACTIVITY_KIND_DRIVER,
                                            CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
                                            CUPTI_ACTIVITY_KIND_SYNCHRONIZATION};

// Once in a process.
CUpti_SubscriberHandle Attach(Kinds kinds, Buffers buffers = Buffers::kRead,
                              CUpti_CallbackFunc callback = nullptr,
                              Queues queues = Queues::kShared);

void SwitchKinds(Kinds kinds, bool on);
// What becomes of the buffers that come back from now on.
void TreatBuffers(Buffers buffers);

void Flush(uint32_t flags = 0);

// The records that have arrived since the last call.
std::vector<Record> TakeRecords();

// Forces a flush, waits a moment for every buffer to come back, and takes the records.
std::vector<Record> CollectRecords();

// How many buffers have come back with records in them.
uint64_t CountFilledBuffers();
// How many CUPTI has now.
int CountLentBuffers();
// How many kernels with an end time were in the buffers that were not discarded.
uint64_t CountKernels();

// The name of an API record's call, with its version suffix.
std::string CallName(const Record& call);

}  // namespace gpuscope::probe
