// Tells a stream that is stuck from one that is working through a long queue.
#pragma once

#include <cstdint>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "core/format/records.h"

namespace gpuscope::runtime {

class StreamWatch {
 public:
  // What a forced flush showed of the streams that have old unfinished work.
  struct Verdict {
    bool stuck = false;        // one has stopped
    bool newly_stuck = false;  // and has not been found so since it last completed work
    int64_t drain_ns = 0;      // a generous time for the others to finish; 0 if there are none
  };

  explicit StreamWatch(int64_t limit_ns) : limit_ns_(limit_ns) {}

  void NoteCompleted(const format::Records& batch, int64_t now_ns);
  void NoteUnfinished(const format::Records& batch);
  // Work is old if its correlation id is below `first_recent`. Forgets the unfinished work.
  Verdict Judge(uint64_t first_recent, int64_t flush_ns);

 private:
  struct Stream {
    int64_t completed_ns = -1;  // the last end of its work
    double busy_ns = 0;
    uint64_t completed = 0;
    uint64_t unfinished = 0;
    uint64_t first_unfinished = UINT64_MAX;  // a correlation id
    bool found_stuck = false;
  };

  Stream& StreamOf(const format::Shape& shape);

  const int64_t limit_ns_;
  absl::flat_hash_map<std::pair<uint32_t, uint32_t>, Stream> streams_;  // by context and stream
};

}  // namespace gpuscope::runtime
