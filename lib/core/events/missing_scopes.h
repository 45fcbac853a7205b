// Counts the scopes that may be open although a later trace will not have them: those that were
// evicted and have not ended, and those whose end may have been lost. Their own loss was counted
// when it happened, perhaps long before that trace began.
#pragma once

#include <cstdint>

#include "absl/container/flat_hash_map.h"
#include "core/events/crash_messages.h"
#include "core/format/records.h"

namespace gpuscope::events {

class MissingScopes {
 public:
  // Stands for a thread in the calls below, since a range may end on any.
  static constexpr uint32_t kRanges = 0;

  void NoteEviction(uint32_t thread, int64_t time_ns);
  void NoteLostEnd(int64_t time_ns) { Begin(time_ns); }
  // An end that matches no open scope.
  void NoteUnmatchedEnd(uint32_t thread, int64_t time_ns);
  void NoteThreadExit(uint32_t thread) { evicted_.erase(thread); }

  // Adds a loss that spans the latest time in which any were missing. `doubtful` is how many open
  // scopes may have lost their ends.
  void Restate(uint64_t doubtful, int64_t until_ns, format::Records& to);
  // Whether that loss belongs in a trace that starts at `start_ns`.
  static bool AppliesFrom(const format::Loss& loss, int64_t start_ns) {
    return loss.start_ns < start_ns && start_ns <= loss.end_ns();
  }

  void Save(crashpb::Decoder& to) const;
  void Restore(const crashpb::Decoder& from);

 private:
  void Begin(int64_t time_ns);

  absl::flat_hash_map<uint32_t, uint64_t> evicted_;  // by thread; never 0
  bool any_ = false;
  int64_t first_ns_ = 0;
  int64_t last_ns_ = 0;
  uint64_t count_ = 0;  // the most that were missing at once since `first_ns_`
};

}  // namespace gpuscope::events
