// How GPUSCOPE_MEMORY is shared out. The rest, about an eighth, covers the encoder, the threads'
// stacks and the allocator's slack.
#pragma once

#include <algorithm>
#include <cstddef>

namespace gpuscope::recorder {

struct Budget {
  explicit Budget(size_t total_bytes)
      : thread_block_bytes(total_bytes / 4),
        cupti_buffer_bytes(total_bytes / 4),
        name_bytes(std::min(total_bytes / 64, size_t{64} << 20)),
        stack_bytes(std::min(total_bytes / 64, size_t{64} << 20)),
        graph_node_bytes(total_bytes / 32),
        open_scope_bytes(std::clamp(total_bytes / 64, size_t{600} << 10, size_t{8} << 20)),
        batch_bytes(std::min(total_bytes / 64, size_t{2} << 20)),
        json_row_bytes(std::min(total_bytes / 16, size_t{32} << 20)),
        json_live_allocations(total_bytes / 2048) {}

  size_t thread_block_bytes;
  size_t cupti_buffer_bytes;
  size_t name_bytes;
  size_t stack_bytes;
  size_t graph_node_bytes;
  size_t open_scope_bytes;  // holds at least the largest event
  size_t batch_bytes;       // rows that wait for the next chunk; encoding takes four times this
  size_t json_row_bytes;    // rows that wait for the next JSON part; writing takes four times this
  size_t json_live_allocations;
};

}  // namespace gpuscope::recorder
