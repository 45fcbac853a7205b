// Tracks the blocking CUDA call that each thread is in, since CUPTI records a call only once it
// returns.
#pragma once

#include <cstdint>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "core/events/crash_messages.h"
#include "core/events/event.h"
#include "core/events/host_facts.h"
#include "core/format/records.h"

namespace gpuscope::events {

// A CUDA call, as the event at its start gave it.
struct BegunCall {
  int64_t start_ns = 0;
  uint64_t correlation = 0;
  uint32_t thread = 0;
  std::string event;  // the bytes of its EventView

  void Save(crashpb::OpenCall& to) const;
  static BegunCall Restore(const crashpb::OpenCall& from);
};

class OpenCalls {
 public:
  // The event is a kCallStack that has a name.
  void Begin(int64_t start_ns, uint64_t correlation, uint32_t thread, const EventView& event);
  void End(uint32_t thread) { calls_.erase(thread); }
  // Some record from before `time_ns` was dropped. It may have been a call's return, and the call
  // would then look open for ever.
  void NoteLostRecord(int64_t time_ns) { record_lost_ns_ = time_ns; }

  // Adds rows for the calls and their stacks.
  void Restate(const HostFacts& host, int64_t until_ns, format::Records& to) const;

  void Save(crashpb::Decoder& to) const;
  void Restore(const crashpb::Decoder& from);

 private:
  absl::flat_hash_map<uint32_t, BegunCall> calls_;  // by thread
  int64_t record_lost_ns_ = -1;
};

}  // namespace gpuscope::events
