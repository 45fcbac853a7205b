// Puts the traces of a job onto one clock.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "core/collectives/log.h"
#include "core/model/trace.h"

namespace gpuscope::collectives {

struct ClockOffset {
  enum class Basis : uint8_t {
    kFirstHost,    // the trace is of the first trace's host, whose clock is kept
    kCollectives,  // it was aligned with the clock of the trace `reference`
    kNoMatch,      // it shares no collectives with an earlier host, and its times are left alone
  };

  Basis basis = Basis::kNoMatch;
  uint32_t reference = 0;
  int64_t offset_ns = 0;       // to add to the trace's times
  int64_t uncertainty_ns = 0;  // the most by which they can then be off
  uint32_t collectives = 0;    // that this rests on
};

// Keeps only the times of collectives, so traces can be loaded one at a time. Traces that name the
// same host share a clock.
class ClockAligner {
 public:
  void Add(const model::Trace& trace);

  // If not, no collective is needed.
  bool HasSeveralClocks() const;

  // One for each trace, in the order in which they were added.
  std::vector<ClockOffset> Finish() const;

 private:
  CollectiveLog log_;
  std::vector<uint32_t> clock_of_trace_;  // the first trace with that clock
  absl::flat_hash_map<std::string, uint32_t> clock_of_host_;
};

// "moved by -5.00 ms; 96 collectives put it within 41.0 us of the first trace's clock"
std::string DescribeOffset(const ClockOffset& offset);

// Adds the offset to every time in the trace, as far as times can go.
void ShiftTrace(model::Trace& trace, int64_t offset_ns);

}  // namespace gpuscope::collectives
