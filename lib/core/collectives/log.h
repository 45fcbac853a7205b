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

// Two or more participants. Each is paired with the first, and that one with itself.
struct TeamMember {
  const Participant* participant;  // in the log
  Pairing pairing;
};
using Team = std::vector<TeamMember>;

class CollectiveLog {
 public:
  // Beyond this many in all, each participant keeps only its earliest: 32 MiB.
  static constexpr size_t kMostCollectives = size_t{1} << 20;

  // `keep` sees each collective with its row of the operations, and may add to it.
  void Add(const model::Trace& trace, uint32_t process,
           absl::FunctionRef<bool(size_t, Collective&)> keep);

  // They last until the next Add.
  std::vector<Team> FindTeams() const;

 private:
  void Trim();

  std::vector<Participant> participants_;
  format::StringTable kinds_;
  size_t most_each_ = kMostCollectives;
  size_t kept_ = 0;
};

}  // namespace gpuscope::collectives
