#include "tools/replay/job.h"

#include <algorithm>

namespace gpuscope::replay {
namespace {

class JobJoiner {
 public:
  explicit JobJoiner(const std::vector<JobMember>& members) {
    size_t tasks = 0, edges = 0;
    for (const JobMember& member : members) {
      tasks += member.graph->tasks.size();
      edges += member.graph->edges.size();
    }
    joined_.tasks.reserve(tasks + tasks / 8);
    durations_ns_.reserve(tasks + tasks / 8);
    joined_.edges.reserve(edges + edges / 8);
  }

  void AddMember(const Plan& plan, bool is_measured) {
    const Graph& own = *plan.graph;
    const uint32_t offset = offsets_.emplace_back(joined_.tasks.size());
    for (uint32_t index = 0; index < own.tasks.size(); ++index) {
      Task& task = joined_.tasks.emplace_back(own.tasks[index]);
      task.start_ns -= own.origin_ns;
      bool has_edges = false;
      plan.ForEachEdge(index, [&](const Edge& edge, double lag_ns) {
        joined_.edges.push_back(
            {lag_ns, edge.from + offset, index + offset, edge.kind, edge.from_start});
        has_edges = true;
      });
      if (!has_edges && own.EdgesBegin(index) != own.EdgesEnd(index) && !task.pinned)
        task.start_ns = 0;
    }
    durations_ns_.insert(durations_ns_.end(), plan.durations_ns.begin(), plan.durations_ns.end());
    joined_.has_guessed_edges |= own.has_guessed_edges;
    joined_.is_sample |= own.is_sample;
    if (!is_measured) return;
    for (Span span : own.spans) {
      span.begin += offset;
      span.end += offset;
      span.weight *= own.wall_share;
      joined_.spans.push_back(span);
    }
    joined_.has_steps |= own.has_steps;
    joined_.step_ns += own.step_ns;
    ++measured_;
  }

  // Each part becomes an arrival, which takes over its edges, and a transfer. A hub follows the
  // arrivals, and the transfers follow the hub.
  void AddCollective(const std::vector<JobMember>& members, const JobCollective& parts,
                     std::optional<MemberDevice> on_time) {
    const auto task_of = [&](const CollectivePart& part) -> const Task& {
      return members[part.member].graph->tasks[part.task];
    };
    int64_t transfer_ns = INT64_MAX;
    for (const CollectivePart& part : parts)
      transfer_ns = std::min(transfer_ns, task_of(part).duration_ns);
    // When the last rank arrived, by the part's own clock.
    const auto met_ns = [&](const CollectivePart& part) {
      return static_cast<double>(task_of(part).end_ns() - transfer_ns -
                                 members[part.member].graph->origin_ns);
    };
    arrivals_.resize(offsets_.back() + members.back().graph->tasks.size(), kNoTask);
    const uint32_t hub = AddPoint({});
    for (const CollectivePart& part : parts) {
      const uint32_t index = offsets_[part.member] + part.task;
      const Task& own = task_of(part);
      const Graph& graph = *members[part.member].graph;
      const uint32_t arrival = arrivals_[index] = AddPoint(joined_.tasks[index]);
      joined_.tasks[index].pinned = false;
      if (own.duration_ns > 0)
        durations_ns_[index] *=
            static_cast<double>(transfer_ns) / static_cast<double>(own.duration_ns);
      const double clock_ns = met_ns(part) - met_ns(parts[0]);
      if (!on_time || on_time->member != part.member ||
          on_time->device != graph.streams[own.lane].device)
        meetings_.push_back({-clock_ns, arrival, hub, EdgeKind::kCollective});
      meetings_.push_back({clock_ns, hub, index, EdgeKind::kCollective});
    }
  }

  JoinedJob Finish() && {
    for (Edge& edge : joined_.edges) {
      if (edge.to < arrivals_.size() && arrivals_[edge.to] != kNoTask) edge.to = arrivals_[edge.to];
      if (edge.from_start && edge.from < arrivals_.size() && arrivals_[edge.from] != kNoTask)
        edge.from = arrivals_[edge.from];
    }
    joined_.edges.insert(joined_.edges.end(), meetings_.begin(), meetings_.end());
    joined_.step_ns /= std::max(measured_, 1);
    joined_.wall_share = 1.0 / std::max(measured_, 1);
    joined_.Finish();
    Plan plan(joined_);
    plan.durations_ns = std::move(durations_ns_);
    Schedule schedule = Run(plan);
    return {std::move(joined_), std::move(schedule)};
  }

 private:
  uint32_t AddPoint(const Task& like) {
    Task point{{like.start_ns, 0}};
    point.pinned = like.pinned;
    joined_.tasks.push_back(point);
    durations_ns_.push_back(0);
    return static_cast<uint32_t>(joined_.tasks.size() - 1);
  }

  Graph joined_;
  std::vector<double> durations_ns_;
  std::vector<uint32_t> offsets_;   // by member: of its tasks
  std::vector<uint32_t> arrivals_;  // by task
  std::vector<Edge> meetings_;
  int measured_ = 0;
};

}  // namespace

JoinedJob RunJob(const std::vector<JobMember>& members,
                 const std::vector<JobCollective>& collectives, Outlook outlook,
                 std::optional<MemberDevice> on_time) {
  JobJoiner joiner(members);
  for (uint32_t member = 0; member < members.size(); ++member) {
    Plan plan(*members[member].graph, members[member].edit, outlook);
    if (outlook == Outlook::kUnkind) Run(plan, outlook);
    // The trace cannot say how a straggler would keep up, so the others' steps are measured.
    joiner.AddMember(plan, !on_time || on_time->member != member || members.size() == 1);
  }
  for (const JobCollective& parts : collectives) joiner.AddCollective(members, parts, on_time);
  return std::move(joiner).Finish();
}

}  // namespace gpuscope::replay
