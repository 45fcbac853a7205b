// How GPUSCOPE_MEMORY is shared out. docs/guides/production.md has the table. Every structure that
// can grow has a share here, and the shares leave room for the library's code, zstd's state, the
// threads' stacks and the allocator's slack.
#pragma once

#include <algorithm>
#include <cstddef>

#include "core/base/settings.h"
#include "core/events/event.h"

namespace gpuscope::runtime {

struct Budget {
  explicit Budget(const base::Settings& settings)
      : Budget(settings.memory_bytes, settings.mode == base::Mode::kFlight) {}

  // In flight mode the flusher never waits for a snapshot, so the buffers before it can be smaller.
  Budget(size_t total_bytes, bool flight)
      : unit_bytes(UnitBytes(total_bytes)),
        thread_block_bytes(unit_bytes * (flight ? 8 : 16)),
        cupti_buffer_bytes(std::max(unit_bytes * (flight ? 10 : 12), kMiB)),
        bytes_per_cupti_buffer(total_bytes < 32 * kMiB ? kMiB / 8 : kMiB / 2),
        event_text_bytes(std::min(unit_bytes / 2, events::kMaxEventTextBytes)),
        name_bytes(std::min(unit_bytes, 64 * kMiB)),
        stack_bytes(std::min(unit_bytes * 2, 64 * kMiB)),
        max_sampled_launches(static_cast<int64_t>(thread_block_bytes / 1024)),
        graph_node_bytes(unit_bytes * 2),
        open_scope_bytes(unit_bytes * (flight ? 8 : 12)),
        batch_bytes(std::min(unit_bytes, 2 * kMiB)),
        json_live_allocations(unit_bytes / (flight ? 128 : 64)),
        live_bytes(unit_bytes * 8),
        max_unfinished_captures(static_cast<int>(std::min<size_t>(unit_bytes / 256, 4096))),
        snapshot_json_row_bytes(std::min(unit_bytes * 3 / 2, 32 * kMiB)),
        ring_bytes(unit_bytes * 12),
        earlier_allocation_bytes(std::min(unit_bytes, 8 * kMiB)),
        pending_launch_bytes(std::min(unit_bytes, 4 * kMiB)) {}

  // The ring, or else the JSON, has one share together with the open scopes and the live figures,
  // and takes what those two leave.

  // The rows that wait for the next JSON part. Writing them takes four times as much.
  size_t JsonRowBytes(size_t open_bytes, bool live) const {
    const size_t left_bytes = Left(20, open_bytes, live);
    return std::min(std::clamp(left_bytes / 4, unit_bytes / 2, unit_bytes * 4), 32 * kMiB);
  }
  // A snapshot that is being written has its own copy of the open scopes.
  size_t RingBytes(size_t open_bytes, bool live) const {
    return std::clamp(Left(20, 2 * open_bytes, live), ring_bytes / 4, ring_bytes);
  }
  // Whether there is room for the free pages that the allocator keeps for the flusher.
  bool HasRoomToSpare(size_t open_bytes, bool live) const {
    return unit_bytes >= kMiB / 2 && open_bytes < unit_bytes && !live;
  }

  size_t unit_bytes;  // 1 MiB by default
  size_t thread_block_bytes;
  size_t cupti_buffer_bytes;
  size_t bytes_per_cupti_buffer;  // modest, since one unfinished kernel withholds its whole buffer
  size_t event_text_bytes;
  size_t name_bytes;
  size_t stack_bytes;
  int64_t max_sampled_launches;  // in a row; their records then take a small part of the blocks
  size_t graph_node_bytes;
  size_t open_scope_bytes;  // with their copies in a chunk
  size_t batch_bytes;       // rows that wait for the next chunk; encoding takes four times this
  size_t json_live_allocations;
  size_t live_bytes;  // used only once live figures have been asked for
  int max_unfinished_captures;
  // Flight mode only.
  size_t snapshot_json_row_bytes;
  size_t ring_bytes;                // at most; includes what a snapshot being written still holds
  size_t earlier_allocation_bytes;  // a snapshot being written has a copy
  size_t pending_launch_bytes;      // used only for a crash file

 private:
  static constexpr size_t kMiB = size_t{1} << 20;

  // A 64th of the total. In a small budget, the costs that do not shrink leave less to share.
  static size_t UnitBytes(size_t total_bytes) {
    constexpr size_t kFixedBytes = 6 * kMiB;
    constexpr size_t kPageBytes = 4096;
    return std::min(total_bytes / 64, (total_bytes - kFixedBytes) / 58) / kPageBytes * kPageBytes;
  }

  size_t Left(size_t units, size_t open_bytes, bool live) const {
    const size_t used_bytes = open_bytes + (live ? live_bytes : 0);
    return std::max(units * unit_bytes, used_bytes) - used_bytes;
  }
};

}  // namespace gpuscope::runtime
