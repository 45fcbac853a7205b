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
  int64_t exposed_ns = 0;  // the part during which the GPU computed nothing else
  uint32_t step = 0;
  uint32_t kind = 0;  // equal for collectives of the same name
};

// The clocks of two hosts are seldom further apart than this.
inline constexpr int64_t kLikelyOffsetNs = 100'000'000;

struct Pairing {
  // For each collective of the reference, the row of the same one on the other GPU, or kNoRow.
  std::vector<uint32_t> partner;
  uint32_t pairs = 0;
  // False if the job is so regular that the pairs may be from different stretches of it, such as
  // step 3 on one GPU and step 40 on the other. Their durations can still be compared.
  bool offset_is_reliable = true;
  int64_t offset_ns = 0;       // to add to the other GPU's times; 0 if the clocks may agree
  int64_t uncertainty_ns = 0;  // the largest error of `offset_ns` at any of the pairs
};

// Both lists are in order of their ends. Returns nothing if too few collectives match at every
// offset up to `max_offset_ns`.
std::optional<Pairing> PairCollectives(absl::Span<const Collective> reference,
                                       absl::Span<const Collective> other, int64_t max_offset_ns);

}  // namespace gpuscope::collectives
