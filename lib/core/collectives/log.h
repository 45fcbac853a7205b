// Keeps the times of each trace's collectives, and finds the GPUs that took part in the same ones.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "core/collectives/pairing.h"
#include "core/model/trace.h"

namespace gpuscope::collectives {

// One GPU in one communicator.
struct Participant {
  uint32_t process = 0;  // which of the traces
  uint32_t device = 0;
  std::optional<uint32_t> rank;
  std::string communicator;             // empty if unknown
  std::vector<Collective> collectives;  // in order of their ends
};

// A team is two or more participants that took part in the same collectives. Each member is paired
// with the first member, and the first with itself.
struct TeamMember {
  const Participant* participant;  // in the log
  Pairing pairing;
};
using Team = std::vector<TeamMember>;

class CollectiveLog {
 public:
  // 32 MiB in all. Beyond this, each participant keeps only its earliest collectives.
  static constexpr size_t kMaxCollectives = size_t{1} << 20;

  // `keep` gets each collective with its row in records.operations. It may fill in `exposed_ns` and
  // `step`, and returns whether to keep the collective.
  void Add(const model::Trace& trace, uint32_t process,
           absl::FunctionRef<bool(size_t, Collective&)> keep);

  // The teams point into the log, and are valid until the next Add.
  std::vector<Team> FindTeams() const;

 private:
  void Trim();

  std::vector<Participant> participants_;
  format::StringTable kinds_;
  size_t max_per_participant_ = kMaxCollectives;
  size_t kept_ = 0;
};

}  // namespace gpuscope::collectives
