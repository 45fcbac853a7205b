// Turns the call stacks in events into rows.
#pragma once

#include <cstdint>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/types/span.h"
#include "core/events/event.h"
#include "core/events/host_facts.h"
#include "core/format/records.h"

namespace gpuscope::events {

inline constexpr size_t kMaxStackFrames = 64;  // native ones
inline constexpr size_t kMaxPythonFrames = 256;

// In the table of stacks, a stack's `name` is an array of these, innermost first. A Python frame
// has its function as `module`, or 0 if the table had no room for that, and its line as `offset`.
struct Frame {
  uint32_t module;  // in the same table
  uint32_t offset;
};

inline absl::string_view BytesOfFrames(absl::Span<const Frame> frames) {
  return {reinterpret_cast<const char*>(frames.data()), frames.size() * sizeof(Frame)};
}

// The `line` of the table's other entries. A module has its path as `name`, and the bytes that
// identify its build as `file`. A Python function has its own name and file.
enum ModuleIdKind : uint32_t { kBuildId = 1, kLayoutHash, kPythonFunction };

// An event's stack has up to three parts, innermost first: native frames that are in the table,
// frames that found no room there and are in the event's `file`, and Python frames that are in the
// table. The event's `extra` holds the ids of the first and the last.
inline uint64_t PackStackIds(uint32_t native, uint32_t python) {
  return uint64_t{python} << 32 | native;
}

class StackRows {
 public:
  StackRows(const HostFacts& host, format::Records& records) : host_(host), records_(records) {}

  // 0 if the event has none.
  uint32_t StackOf(const EventView& event);
  // The stack in which `caller` calls `frames`, an array of Frame.
  uint32_t Add(absl::string_view frames, uint32_t caller = 0);

  void RecordsWereCleared() {
    stacks_.clear();
    modules_.clear();
  }

 private:
  uint32_t AddFromTable(uint32_t id, uint32_t caller);
  format::Stack ModuleRow(uint32_t module);

  const HostFacts& host_;
  format::Records& records_;
  // By id in the table of stacks; the first also by caller.
  absl::flat_hash_map<std::pair<uint32_t, uint32_t>, uint32_t> stacks_;
  absl::flat_hash_map<uint32_t, format::Stack> modules_;
};

}  // namespace gpuscope::events
