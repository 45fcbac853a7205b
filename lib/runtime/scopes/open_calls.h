// Tracks the blocking CUDA call that each thread is in, since CUPTI records a call only once it
// returns.
#pragma once

#include <cstdint>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "runtime/buffer/event.h"
#include "runtime/stacks/stack_rows.h"

namespace gpuscope::runtime {

class OpenCalls {
 public:
  // `event` is a kCallStack that has a name.
  void Begin(uint32_t thread, const format::CallStack& when, const EventView& event) {
    Entry& entry = calls_[thread];
    entry.when = when;
    entry.event.assign(event.bytes().data(), event.bytes().size());
  }
  void End(uint32_t thread) { calls_.erase(thread); }
  void Clear() { calls_.clear(); }

  // Adds rows for the calls and their stacks. `stacks` is the StackTaker's registry.
  void Restate(const NameRegistry& stacks, int64_t until_ns, format::Records& to) const {
    StackRows stack_rows(stacks, to);
    for (const auto& [thread, entry] : calls_) {
      const EventView event(entry.event);
      format::Call& call = to.open_calls.emplace_back();
      call.start_ns = entry.when.time_ns;
      call.duration_ns = std::max(until_ns - call.start_ns, int64_t{0});
      call.correlation = entry.when.correlation;
      call.thread = thread;
      call.name = to.strings.Intern(event.name);
      call.domain = static_cast<uint8_t>(event.id);
      if (const uint32_t stack = stack_rows.StackOf(event); stack != 0) {
        to.call_stacks.push_back({call.start_ns, call.correlation, stack});
      }
    }
  }

 private:
  struct Entry {
    format::CallStack when;
    std::string event;
  };

  absl::flat_hash_map<uint32_t, Entry> calls_;  // by thread
};

}  // namespace gpuscope::runtime
