// How GPUSCOPE_MEMORY is shared out. The rest covers the encoder, the threads' stacks and the
// allocator's slack.
#pragma once

#include <algorithm>
#include <cstddef>

#include "core/base/settings.h"

namespace gpuscope::runtime {

struct Budget {
  explicit Budget(const base::Settings& settings)
      : Budget(settings.memory_bytes, settings.mode == base::Mode::kFlight) {}

  // In flight mode the flusher never waits for the disk, so the buffers before it can be smaller.
  Budget(size_t total_bytes, bool flight)
      : thread_block_bytes(total_bytes / (flight ? 8 : 4)),
        cupti_buffer_bytes(flight ? std::max(total_bytes / 16 * 3, size_t{2} << 20)
                                  : total_bytes / 4),
        name_bytes(std::min(total_bytes / 64, size_t{64} << 20)),
        stack_bytes(std::min(total_bytes / 64, size_t{64} << 20)),
        graph_node_bytes(total_bytes / 32),
        open_scope_bytes(std::clamp(total_bytes / 64, size_t{600} << 10, size_t{8} << 20)),
        batch_bytes(std::min(total_bytes / 64, size_t{2} << 20)),
        json_row_bytes_beside_live(std::min(total_bytes / 32, size_t{32} << 20)),
        json_row_bytes(flight ? json_row_bytes_beside_live
                              : std::min(total_bytes / 16, size_t{32} << 20)),
        json_live_allocations(total_bytes / (flight ? 4096 : 2048)),
        live_bytes(total_bytes / 8),
        ring_bytes(total_bytes / 16 * 3),
        earlier_allocation_bytes(std::min(total_bytes / 64, size_t{8} << 20)) {}

  size_t thread_block_bytes;
  size_t cupti_buffer_bytes;
  size_t name_bytes;
  size_t stack_bytes;
  size_t graph_node_bytes;
  size_t open_scope_bytes;  // holds at least the largest event
  size_t batch_bytes;       // rows that wait for the next chunk; encoding takes four times this
  // Replaces json_row_bytes once live figures run; the difference pays for live_bytes.
  size_t json_row_bytes_beside_live;
  size_t json_row_bytes;  // rows that wait for the next JSON part; writing takes four times this
  size_t json_live_allocations;
  size_t live_bytes;  // used only once live figures have been asked for
  // Flight mode only.
  size_t ring_bytes;                // includes what a snapshot being written still holds
  size_t earlier_allocation_bytes;  // a snapshot being written has a copy
};

}  // namespace gpuscope::runtime
