// External correlation ids: for each thread and kind, a stack that the client pushes and pops.
#pragma once

#include <cupti_activity.h>

#include <cstdint>
#include <optional>
#include <vector>

namespace sim {

// All three act on the calling thread's stacks.
void PushExternalId(CUpti_ExternalCorrelationKind kind, uint64_t id);
std::optional<uint64_t> PopExternalId(CUpti_ExternalCorrelationKind kind);
// The records that precede the record of a call: one for the top of each stack that has one.
std::vector<CUpti_ActivityExternalCorrelation> ExternalIdRecords(uint32_t correlation);

}  // namespace sim
