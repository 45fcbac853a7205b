// Turns the call stacks in events into rows.
#pragma once

#include <cstdint>

#include "absl/container/flat_hash_map.h"
#include "core/events/event.h"
#include "core/events/host_facts.h"
#include "core/format/records.h"

namespace gpuscope::events {

inline constexpr size_t kMaxStackFrames = 64;

// In the table of stacks, a stack's `name` is an array of these, innermost first.
struct Frame {
  uint32_t module;  // in the same table
  uint32_t offset;
};

// A module has its path as `name`, the bytes that identify its build as `file`, and this as `line`.
enum ModuleIdKind : uint32_t { kBuildId = 1, kLayoutHash };

class StackRows {
 public:
  StackRows(const HostFacts& host, format::Records& records) : host_(host), records_(records) {}

  // 0 if the event has none.
  uint32_t StackOf(const EventView& event);

  void RecordsWereCleared() {
    stacks_.clear();
    modules_.clear();
  }

 private:
  uint32_t Add(absl::string_view frames);
  format::Stack ModuleRow(uint32_t module);

  const HostFacts& host_;
  format::Records& records_;
  // By id in the table of stacks.
  absl::flat_hash_map<uint32_t, uint32_t> stacks_;
  absl::flat_hash_map<uint32_t, format::Stack> modules_;
};

}  // namespace gpuscope::events
