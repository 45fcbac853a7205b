// Replays the ranks of a job together, so that each collective waits for its last rank.
//
// The parts of a collective end together, so the shortest is the transfer, and the rest of a longer
// one is a wait for the last rank. Only durations are compared, so the clocks need not agree.
#pragma once

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "tools/replay/prediction.h"

namespace gpuscope::replay {

struct JobMember {
  const Graph* graph;
  Edit edit;
};

struct CollectivePart {
  uint32_t member;
  uint32_t task;
};
using JobCollective = std::vector<CollectivePart>;

struct MemberDevice {
  uint32_t member;
  uint32_t device;
};

// The graphs of the members as one, with their edits applied. Each member's tasks keep their order,
// and come after those of the members before it.
struct JoinedJob {
  Graph graph;
  Schedule schedule;
};

// No rank waits for the device `on_time`, as if it kept up with the others.
JoinedJob RunJob(const std::vector<JobMember>& members,
                 const std::vector<JobCollective>& collectives, Outlook outlook,
                 std::optional<MemberDevice> on_time);

}  // namespace gpuscope::replay
