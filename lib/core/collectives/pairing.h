// Finds the same collectives on two GPUs, whatever their clocks say.
//
// The ranks of a collective finish together. So the ends of two GPUs' collectives form the same
// pattern in time, and sliding one over the other gives both the pairs and the clocks' offset.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/types/span.h"

namespace gpuscope::collectives {

// One GPU's part in a collective. Both times lie in [0, kMaxTimeNs].
struct Collective {
  int64_t duration_ns() const { return end_ns - start_ns; }

  int64_t start_ns = 0;
  int64_t end_ns = 0;
  int64_t exposed_ns = 0;  // with no computation beside it
  uint32_t step = 0;
  uint32_t kind = 0;  // equal for collectives of the same name
};

// Hosts' clocks are seldom further apart.
inline constexpr int64_t kLikelyOffsetNs = 100'000'000;

struct Pairing {
  std::vector<uint32_t> partner;  // by collective of the reference: the other GPU's, or kNoRow
  uint32_t pairs = 0;
  // False if the pairs may as well be from two different stretches of a regular job. Their
  // durations can still be compared.
  bool tells_offset = true;
  int64_t offset_ns = 0;       // to add to the other GPU's times; 0 if the clocks may agree
  int64_t uncertainty_ns = 0;  // how far from the truth that can be, at any of the pairs
};

// Both lists are in order of their ends. Nothing if too few fit, at any offset up to the limit.
std::optional<Pairing> PairCollectives(absl::Span<const Collective> reference,
                                       absl::Span<const Collective> other, int64_t most_offset_ns);

}  // namespace gpuscope::collectives
