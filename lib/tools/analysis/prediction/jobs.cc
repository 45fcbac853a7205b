#include "tools/analysis/prediction/jobs.h"

#include <tuple>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "tools/analysis/ranks/jobs_of.h"

namespace gpuscope::analysis {
namespace {

// Tasks by process, device and end.
using CollectiveTasks = absl::flat_hash_map<std::tuple<uint32_t, uint32_t, int64_t>, uint32_t>;

// The collectives that at least two graphs hold. A part's `member` is its process.
std::vector<replay::JobCollective> MatchCollectives(const std::vector<collectives::Team>& teams,
                                                    CollectiveTasks& unmatched) {
  std::vector<replay::JobCollective> matched;
  for (const collectives::Team& team : teams) {
    for (size_t row = 0; row < team[0].pairing.partner.size(); ++row) {
      std::vector<CollectiveTasks::iterator> found;
      for (const auto& [participant, pairing] : team) {
        if (pairing.partner[row] == model::kNoRow) continue;
        const auto task =
            unmatched.find(std::tuple(participant->process, participant->device,
                                      participant->collectives[pairing.partner[row]].end_ns));
        if (task != unmatched.end() && !absl::c_linear_search(found, task)) found.push_back(task);
      }
      if (found.size() < 2) continue;
      replay::JobCollective& parts = matched.emplace_back();
      for (const auto task : found) {
        parts.push_back({std::get<0>(task->first), task->second});
        unmatched.erase(task);
      }
    }
  }
  return matched;
}

std::vector<double> CriticalTimes(const replay::Schedule& schedule,
                                  const std::vector<bool>& critical, size_t first, size_t count) {
  std::vector<double> times_ns(count);
  for (size_t i = 0; i < count; ++i) {
    if (!critical[first + i]) continue;
    const replay::Slot& slot = schedule[first + i];
    // The lag after a collective is only the difference between two clocks.
    const bool has_lag =
        slot.cause != replay::kNoTask && slot.edge != replay::EdgeKind::kCollective;
    times_ns[i] = slot.end_ns - (has_lag ? schedule[slot.cause].end_ns : slot.start_ns);
  }
  return times_ns;
}

}  // namespace

bool JobReplays::Keep(uint32_t process, std::shared_ptr<const replay::Graph> graph,
                      size_t max_tasks) {
  if (graph->spans.empty() || tasks_ + graph->tasks.size() > max_tasks) return false;
  tasks_ += graph->tasks.size();
  graphs_[process] = std::move(graph);
  return true;
}

const replay::Graph* JobReplays::GraphOf(uint32_t process) const {
  const auto found = graphs_.find(process);
  return found == graphs_.end() ? nullptr : found->second.get();
}

void JobReplays::Join(const std::vector<collectives::Team>& teams) {
  if (teams.empty() || graphs_.empty()) return;
  CollectiveTasks unmatched;
  for (const auto& [process, graph] : graphs_) {
    for (uint32_t index = 0; index < graph->tasks.size(); ++index) {
      const replay::Task& task = graph->tasks[index];
      if (task.engine == replay::Engine::kCommunication)
        unmatched[{process, graph->streams[task.lane].device, task.end_ns()}] = index;
    }
  }
  std::vector<replay::JobCollective> matched = MatchCollectives(teams, unmatched);
  const size_t processes = graphs_.rbegin()->first + 1;
  std::vector<std::pair<size_t, size_t>> links;
  std::vector<size_t> paired(processes), left_over(processes);
  for (const replay::JobCollective& parts : matched) {
    for (const replay::CollectivePart& part : parts) {
      if (++paired[part.member] == 1 || part.member != parts[0].member)
        links.emplace_back(parts[0].member, part.member);
    }
  }
  // Sends and receives are never paired, and so are not held against a job.
  for (const collectives::Team& team : teams) {
    for (const auto& [participant, pairing] : team) {
      for (const collectives::Collective& collective : participant->collectives) {
        if (unmatched.contains(
                std::tuple(participant->process, participant->device, collective.end_ns)))
          ++left_over[participant->process];
      }
    }
  }
  const std::vector<size_t> firsts = JobsOf(processes, links);
  std::map<size_t, Job> jobs;
  for (uint32_t process = 0; process < processes; ++process) {
    if (paired[process] > 0) jobs[firsts[process]].processes.push_back(process);
  }
  for (replay::JobCollective& parts : matched) {
    Job& job = jobs[firsts[parts[0].member]];
    for (replay::CollectivePart& part : parts)
      part.member = static_cast<uint32_t>(absl::c_lower_bound(job.processes, part.member) -
                                          job.processes.begin());
    job.collectives.push_back(std::move(parts));
  }
  for (auto& [first, job] : jobs) {
    if (absl::c_any_of(job.processes, [&](uint32_t p) { return left_over[p] * 10 > paired[p]; }))
      continue;
    std::vector<replay::JobMember> members;
    for (const uint32_t process : job.processes) {
      members.push_back({GraphOf(process), {}});
      job_of_process_[process] = jobs_.size();
    }
    job.recorded = RunJob(members, job.collectives, replay::Outlook::kLikely, {}).schedule;
    jobs_.push_back(std::move(job));
  }
}

const std::vector<uint32_t>& JobReplays::JobOf(uint32_t process) const {
  static const auto* const none = new std::vector<uint32_t>();
  const auto found = job_of_process_.find(process);
  return found == job_of_process_.end() ? *none : jobs_[found->second].processes;
}

JobReplays::Outcome JobReplays::Predict(uint32_t process, const Change& change,
                                        std::optional<double> min_share) const {
  const auto found = job_of_process_.find(process);
  const replay::Graph& own = *GraphOf(process);
  const Job alone =
      found != job_of_process_.end() ? Job() : Job{{process}, {}, Run(replay::Plan(own))};
  const Job& job = found != job_of_process_.end() ? jobs_[found->second] : alone;
  std::vector<replay::JobMember> members;
  std::optional<replay::MemberDevice> on_time;
  for (const uint32_t member : job.processes) {
    if (change.on_time && change.on_time->first == member)
      on_time = {static_cast<uint32_t>(members.size()), change.on_time->second};
    const auto edit = change.edits.find(member);
    members.push_back(
        {GraphOf(member), edit == change.edits.end() ? replay::Edit() : edit->second});
  }
  const replay::JoinedJob run = RunJob(members, job.collectives, replay::Outlook::kLikely, on_time);
  std::array<replay::Gain, replay::kOutlooks> gains = {
      GainOf(run.graph, job.recorded, run.schedule)};
  Outcome outcome;
  outcome.recurring_share = gains[0].recurring_share;
  if (min_share && outcome.recurring_share < *min_share) return outcome;
  for (const replay::Outlook outlook : {replay::Outlook::kUnkind, replay::Outlook::kKind}) {
    gains[static_cast<size_t>(outlook)] = GainOf(
        run.graph, job.recorded, RunJob(members, job.collectives, outlook, on_time).schedule);
  }
  outcome.prediction = replay::Predict(run.graph, gains);
  const std::vector<bool> critical = replay::CriticalPath(run.graph, run.schedule);
  size_t first = 0;
  for (const uint32_t member : job.processes) {
    const size_t count = GraphOf(member)->tasks.size();
    outcome.critical_ns[member] =
        CriticalTimes(run.schedule, critical, std::exchange(first, first + count), count);
  }
  return outcome;
}

}  // namespace gpuscope::analysis
