#include "core/collectives/log.h"

#include <numeric>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/btree_map.h"
#include "absl/container/flat_hash_map.h"
#include "core/model/nccl/collective_names.h"
#include "core/model/nccl/labels.h"

namespace gpuscope::collectives {
namespace {

// Where communicators are unknown, a participant is tried against this many of the latest teams.
constexpr size_t kMaxTeamsTried = 8;

// Traces without ranks may be two runs of the same program and not one job, so they are paired only
// at a small offset.
int64_t MaxOffsetNs(const Participant& a, const Participant& b) {
  if (a.process == b.process) return 1'000'000;  // one clock, but long collectives end apart
  return a.rank && b.rank ? format::kMaxTimeNs : kLikelyOffsetNs;
}

bool TryToJoin(const Participant& newcomer, Team& team, bool needs_reliable_offset) {
  const auto is_same_rank = [&](const TeamMember& member) {
    const Participant& other = *member.participant;
    return other.process != newcomer.process && other.rank && other.rank == newcomer.rank;
  };
  if (absl::c_any_of(team, is_same_rank)) return false;
  const Participant& first = *team[0].participant;
  std::optional<Pairing> pairing =
      PairCollectives(first.collectives, newcomer.collectives, MaxOffsetNs(first, newcomer));
  if (!pairing || (needs_reliable_offset && !pairing->offset_is_reliable)) return false;
  team.push_back({&newcomer, *std::move(pairing)});
  return true;
}

Team TeamOfOne(const Participant& participant) {
  Pairing itself;
  itself.pairs = static_cast<uint32_t>(participant.collectives.size());
  itself.partner.resize(itself.pairs);
  std::iota(itself.partner.begin(), itself.partner.end(), 0);
  return {{&participant, std::move(itself)}};
}

void JoinOrStartTeam(const Participant& participant, std::vector<Team>& teams,
                     bool needs_reliable_offset) {
  for (size_t tried = 0; tried < std::min(teams.size(), kMaxTeamsTried); ++tried) {
    if (TryToJoin(participant, teams[teams.size() - 1 - tried], needs_reliable_offset)) return;
  }
  teams.push_back(TeamOfOne(participant));
}

// Pairings with a reliable offset come first, so that one capture of a job is not mixed up with the
// next.
std::vector<Team> FormTeams(const std::vector<const Participant*>& participants) {
  std::vector<Team> reliable;
  for (const Participant* participant : participants) JoinOrStartTeam(*participant, reliable, true);
  std::vector<Team> teams;
  std::vector<const Participant*> alone;
  for (Team& team : reliable) {
    if (team.size() == 1) {
      alone.push_back(team[0].participant);
    } else {
      teams.push_back(std::move(team));
    }
  }
  for (const Participant* participant : alone) JoinOrStartTeam(*participant, teams, false);
  return teams;
}

// 0 for a collective that cannot be paired.
uint32_t KindOf(absl::string_view collective, format::StringTable& kinds) {
  // An all-to-all's kernel is named SendRecv where its launch is not in the trace.
  return model::EndsTogether(collective)
             ? kinds.Intern(collective == "AllToAll" ? "SendRecv" : collective)
             : 0;
}

}  // namespace

void CollectiveLog::Add(const model::Trace& trace, uint32_t process,
                        absl::FunctionRef<bool(size_t, Collective&)> keep) {
  const format::Records& records = trace.records;
  absl::btree_map<std::pair<uint32_t, uint32_t>, std::vector<Collective>> lists;
  absl::flat_hash_map<uint32_t, uint32_t> kinds;  // by string
  for (size_t row = 0; row < records.operations.size(); ++row) {
    const format::Operation& operation = records.operations[row];
    const format::Shape& shape = trace.ShapeOf(operation);
    if (shape.collective == 0 || shape.kind != pb::OPERATION_KERNEL) continue;
    const auto [kind, added] = kinds.try_emplace(shape.collective);
    if (added) kind->second = KindOf(model::CollectiveOf(records, shape), kinds_);
    Collective collective{operation.start_ns, operation.end_ns(), 0, 0, kind->second};
    if (collective.kind != 0 && collective.end_ns <= format::kMaxTimeNs && keep(row, collective)) {
      lists[{shape.device, shape.communicator}].push_back(collective);
    }
  }
  const pb::Process& owner = trace.state.process();
  for (auto& [key, list] : lists) {
    absl::c_stable_sort(list, [](const auto& a, const auto& b) { return a.end_ns < b.end_ns; });
    list.resize(std::min(list.size(), max_per_participant_));
    list.shrink_to_fit();
    kept_ += list.size();
    participants_.push_back({process, key.first,
                             owner.has_rank() ? std::optional(owner.rank()) : std::nullopt,
                             std::string(records.strings[key.second]), std::move(list)});
  }
  Trim();
}

void CollectiveLog::Trim() {
  while (kept_ > kMaxCollectives && max_per_participant_ > 16) {
    max_per_participant_ /= 2;
    for (Participant& participant : participants_) {
      if (participant.collectives.size() <= max_per_participant_) continue;
      kept_ -= participant.collectives.size() - max_per_participant_;
      participant.collectives.resize(max_per_participant_);
      participant.collectives.shrink_to_fit();
    }
  }
}

std::vector<Team> CollectiveLog::FindTeams() const {
  absl::btree_map<absl::string_view, std::vector<const Participant*>> by_communicator;
  for (const Participant& participant : participants_) {
    by_communicator[participant.communicator].push_back(&participant);
  }
  std::vector<Team> found;
  for (auto& [communicator, participants] : by_communicator) {
    // The participant with the most collectives becomes the first member of its team.
    absl::c_stable_sort(participants, [](const Participant* a, const Participant* b) {
      return a->collectives.size() > b->collectives.size();
    });
    for (Team& team : FormTeams(participants)) {
      if (team.size() > 1) found.push_back(std::move(team));
    }
  }
  return found;
}

}  // namespace gpuscope::collectives
