#include "tools/analysis/whatif/whatif.h"

#include <utility>

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "core/model/left_out.h"
#include "core/model/names.h"

namespace gpuscope::analysis {
namespace {

using model::kNoRow;
using replay::TaskKind;

CriticalPart::Kind KindOfPart(const Pricer& pricer, const replay::Task& task) {
  using Kind = CriticalPart::Kind;
  if (task.kind == TaskKind::kOperation) {
    const format::Shape& shape =
        pricer.trace.ShapeOf(pricer.trace.records.operations[task.operation]);
    return task.engine == replay::Engine::kCommunication ? Kind::kCommunication
           : model::RunsKernels(shape)                   ? Kind::kKernel
                                                         : Kind::kCopy;
  }
  return task.kind == TaskKind::kHostCode       ? Kind::kHostCode
         : task.kind == TaskKind::kHandOver     ? Kind::kHandOver
         : task.kind == TaskKind::kHostFunction ? Kind::kHostFunction
         : task.IsOnHost()                      ? Kind::kCall
                                                : Kind::kUnknown;
}

// The innermost scope that is no operator.
uint32_t PathOfTask(const Pricer& pricer, const replay::Task& task) {
  const replay::Graph& graph = pricer.graph;
  const bool is_of_call = !task.IsOnHost() && task.call != kNoRow;
  return pricer.trace.PathOfScope(is_of_call ? graph.tasks[graph.calls[task.call].task].scope
                                             : task.scope);
}

}  // namespace

WhatIfBuilder::WhatIfBuilder(const std::vector<EditRequest>& requests) {
  for (const EditRequest& request : requests) result_.edits.push_back({request, {}});
}

uint32_t WhatIfBuilder::LabelOf(const Pricer& pricer, const replay::Task& task) {
  const format::Records& records = pricer.trace.records;
  CriticalPart part{KindOfPart(pricer, task), "",
                    model::PathName(records, PathOfTask(pricer, task))};
  if (task.kind == TaskKind::kOperation) {
    part.name =
        model::OperationName(records, pricer.trace.ShapeOf(records.operations[task.operation]));
  } else if (task.call != kNoRow) {
    part.name = std::string(records.strings[pricer.graph.calls[task.call].name]);
  }
  const auto [label, is_new] =
      labels_.try_emplace({part.kind, part.name, part.scope}, parts_.size());
  if (is_new) parts_.push_back(std::move(part));
  return label->second;
}

void WhatIfBuilder::Add(const Pricer& pricer) {
  const replay::Graph& graph = pricer.graph;
  Process& process = processes_.emplace_back();
  process.has_python_stacks = !pricer.trace.records.python_frames.empty();
  tasks_ += graph.tasks.size();
  if (tasks_ > kMaxTasks) return;
  for (auto& [request, match] : result_.edits) {
    const replay::Edit edit = ResolveRequest(pricer, request, match);
    if (!edit.empty() && !graph.spans.empty()) change_.edits[pricer.context.process].Add(edit);
  }
  absl::flat_hash_map<std::tuple<TaskKind, uint32_t, uint32_t>, uint32_t> known;
  for (const replay::Task& task : graph.tasks) {
    const uint32_t name = task.kind == TaskKind::kOperation
                              ? pricer.trace.records.operations[task.operation].shape
                          : task.call == kNoRow ? 0
                                                : graph.calls[task.call].name;
    const auto [label, is_new] = known.try_emplace({task.kind, name, PathOfTask(pricer, task)});
    if (is_new) label->second = LabelOf(pricer, task);
    process.labels.push_back(label->second);
  }
}

void WhatIfBuilder::SumCriticalPath(const JobReplays& jobs, const JobReplays::Outcome& outcome) {
  double total_ns = 0;
  for (const auto& [process, times_ns] : outcome.critical_ns) {
    const replay::Graph& graph = *jobs.GraphOf(process);
    const replay::Span& first = graph.spans[0];
    const int64_t steps_from_ns = graph.tasks[first.is_prologue ? first.end : first.begin].end_ns();
    for (size_t index = 0; index < times_ns.size(); ++index) {
      const replay::Task& task = graph.tasks[index];
      if (!task.steady || task.kind == TaskKind::kJoin || task.end_ns() <= steps_from_ns) continue;
      parts_[processes_[process].labels[index]].share += task.weight * times_ns[index];
    }
  }
  for (const CriticalPart& part : parts_) total_ns += std::max(part.share, 0.0);
  for (CriticalPart& part : parts_) {
    if (part.share <= 0) continue;
    part.share /= total_ns;
    part.ns = replay::RoundNs(part.share * static_cast<double>(result_.prediction.StepAfter().ns));
    if (part.ns > 0) result_.critical_path.push_back(std::move(part));
  }
  absl::c_stable_sort(result_.critical_path,
                      [](const auto& a, const auto& b) { return a.share > b.share; });
}

absl::StatusOr<WhatIf> WhatIfBuilder::Finish(const Summary& summary, const FixLog& log,
                                             const std::vector<size_t>& fixes) && {
  const JobReplays& jobs = log.jobs();
  if (tasks_ > kMaxTasks) {
    return absl::ResourceExhaustedError(
        absl::StrCat("the traces hold over ", kMaxTasks,
                     " calls and operations to replay; give fewer traces, or use --from and --to"));
  }
  for (const size_t number : fixes) {
    if (number > summary.findings.size()) {
      return absl::NotFoundError(
          absl::StrCat("--fix ", number, ": the report has ", summary.findings.size(),
                       summary.findings.size() == 1 ? " finding" : " findings"));
    }
    const Finding& finding = summary.findings[number - 1];
    if (!log.AddFix(finding, change_)) {
      return absl::InvalidArgumentError(absl::StrCat("--fix ", number, ": this ",
                                                     FindingKindName(finding.kind),
                                                     " finding has no fix that can be replayed"));
    }
    result_.fixes.emplace_back(number, finding);
  }
  // Of unrelated processes, the first fix's, or else the slowest that an edit changes.
  std::optional<std::tuple<bool, bool, double>> best;
  for (uint32_t process = 0; process < processes_.size(); ++process) {
    const replay::Graph* const graph = jobs.GraphOf(process);
    if (graph == nullptr) continue;
    const std::tuple rank(!fixes.empty() && result_.fixes[0].second.process == process,
                          change_.edits.count(process) > 0, graph->step_ns);
    if (!best || rank > *best) std::tie(best, result_.process) = std::pair(rank, process);
  }
  if (!best) return absl::FailedPreconditionError("there is no steady GPU work to replay");
  const JobReplays::Outcome outcome = jobs.Predict(result_.process, change_);
  // A finding's range may take in other ways of making its fix.
  const bool is_one_fix = result_.fixes.size() == 1 && result_.edits.empty();
  result_.prediction =
      is_one_fix ? result_.fixes[0].second.gain.value_or(outcome.prediction) : outcome.prediction;
  result_.ranks = outcome.critical_ns.size();
  SumCriticalPath(jobs, outcome);
  for (const auto& [process, unused] : outcome.critical_ns) {
    const replay::Graph& graph = *jobs.GraphOf(process);
    result_.is_sample |= graph.is_sample;
    result_.has_guessed_edges |= graph.has_guessed_edges;
    result_.has_python_stacks |= processes_[process].has_python_stacks;
  }
  result_.has_collectives = absl::c_any_of(summary.ranks.gpus, [&](const RankStats& gpu) {
    return gpu.gpu.first == result_.process && gpu.communication_ns > 0;
  });
  return std::move(result_);
}

}  // namespace gpuscope::analysis
