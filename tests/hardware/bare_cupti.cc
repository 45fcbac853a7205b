// The probe's bare CUPTI client, for a program that loads it by itself before CUDA starts. It uses
// a CUPTI that is already in the process, such as PyTorch's.
#include <cstdint>

#include "tools/doctor/probe/client.h"

namespace probe = gpuscope::probe;

extern "C" {

// Lean is the least that CUPTI can do and still time all work: no calls, and graphs whole.
void bare_cupti_attach(int lean) {
  const probe::Kinds kernels_and_graphs = {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
                                           CUPTI_ACTIVITY_KIND_GRAPH_TRACE};
  probe::Attach(lean != 0 ? kernels_and_graphs : probe::kCallsKernelsAndWaits,
                probe::BufferHandling::kDiscard);
}

void bare_cupti_pause() { probe::SwitchKinds(probe::kCallsKernelsAndWaits, false); }

// The GPU must be idle at both calls. Outside them, buffers are discarded unread.
void bare_cupti_begin_count() {
  probe::CollectRecords();
  probe::SetBufferHandling(probe::BufferHandling::kCountKernels);
}

// Returns how many kernels were counted so far in this process.
uint64_t bare_cupti_end_count() {
  probe::CollectRecords();
  probe::SetBufferHandling(probe::BufferHandling::kDiscard);
  return probe::CountKernels();
}
}
