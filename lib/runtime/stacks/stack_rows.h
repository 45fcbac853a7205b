// Turns the call stacks in events into rows, on the flusher thread.
#pragma once

#include <cstdint>

#include "absl/container/flat_hash_map.h"
#include "core/format/records.h"
#include "runtime/buffer/event.h"
#include "runtime/buffer/name_registry.h"

namespace gpuscope::runtime {

class StackRows {
 public:
  // `registry` is the StackTaker's.
  StackRows(const NameRegistry& registry, format::Records& records)
      : registry_(registry), records_(records) {}

  // 0 if the event has none.
  uint32_t StackOf(const EventView& event);

  void RecordsWereCleared() {
    stacks_.clear();
    modules_.clear();
  }

 private:
  uint32_t Add(absl::string_view frames);
  format::Stack ModuleRow(uint32_t module);

  const NameRegistry& registry_;
  format::Records& records_;
  // By id in the registry.
  absl::flat_hash_map<uint32_t, uint32_t> stacks_;
  absl::flat_hash_map<uint32_t, format::Stack> modules_;
};

}  // namespace gpuscope::runtime
