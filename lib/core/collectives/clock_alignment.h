// Puts the traces of a job onto one clock, using the collectives that they share.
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
    kCollectives,  // the trace was aligned with the clock of trace `reference`
    kNoMatch,      // no collectives shared with an earlier host; times are left alone
  };

  Basis basis = Basis::kNoMatch;
  uint32_t reference = 0;
  int64_t offset_ns = 0;       // to add to the trace's times
  int64_t uncertainty_ns = 0;  // the largest error that can then remain
  uint32_t collectives = 0;    // how many pairs of collectives the offset is based on
};

// Keeps only the times of collectives, so traces can be loaded one at a time. Traces that name the
// same host share a clock.
class ClockAligner {
 public:
  void Add(const model::Trace& trace);

  // False if all traces are from one host, and so need no aligning.
  bool HasSeveralClocks() const;

  // One for each trace, in the order in which they were added.
  std::vector<ClockOffset> Finish() const;

 private:
  CollectiveLog log_;
  // A clock is identified by the position of the first trace that uses it.
  std::vector<uint32_t> clock_of_trace_;
  absl::flat_hash_map<std::string, uint32_t> clock_of_host_;
};

// "moved by -5.00 ms; 96 collectives put it within 41.0 us of the first trace's clock"
std::string DescribeOffset(const ClockOffset& offset);

// Adds the offset to every time in the trace, clamping to [0, kMaxTimeNs].
void ShiftTrace(model::Trace& trace, int64_t offset_ns);

}  // namespace gpuscope::collectives
