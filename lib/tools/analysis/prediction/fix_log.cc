#include "tools/analysis/prediction/fix_log.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/algorithm/container.h"
#include "tools/analysis/ranks/fixes.h"

namespace gpuscope::analysis {
namespace {

// The same fault has the same id on every rank. A process has only one launch_bound, though, whose
// scope depends on timing.
std::string FixKey(const Finding& finding) {
  return finding.kind == FindingKind::kLaunchBound ? "launch_bound" : finding.id;
}

bool MayNeedOthers(const replay::Graph& graph) {
  const auto communicates = [](const replay::Task& task) {
    return task.engine == replay::Engine::kCommunication;
  };
  return absl::c_any_of(graph.streams,
                        [&](const replay::Stream& stream) {
                          return stream.device != graph.streams[0].device;
                        }) ||
         absl::c_any_of(graph.tasks, communicates);
}

}  // namespace

void FixLog::Add(const Pricer& pricer, absl::Span<Finding> findings) {
  const uint32_t process = pricer.context.process;
  const bool is_kept = (keeps_all_ || MayNeedOthers(pricer.graph)) &&
                       jobs_.Keep(process, pricer.shared_graph, max_tasks_);
  std::optional<replay::Prediction>& all_fixes = all_fixes_.emplace_back();
  replay::Edit all;
  int edits = 0;
  for (Finding& finding : findings) {
    if (finding.edit == nullptr) continue;
    all.Add(*finding.edit);
    all_fixes = finding.gain;
    ++edits;
    if (is_kept) edits_[{process, FixKey(finding)}] = finding.edit;
    finding.edit = nullptr;
  }
  if (edits > 1) all_fixes = pricer.Predict(all);
}

bool FixLog::AddFix(const Finding& finding, JobReplays::Change& change) const {
  if (jobs_.GraphOf(finding.process) == nullptr || !finding.gain) return false;
  if (const auto* late = std::get_if<evidence::LateGpu>(&finding.evidence)) {
    return AddStragglerFix(jobs_, {finding.process, late->device}, late->in_collectives, change);
  }
  std::vector<uint32_t> processes = jobs_.JobOf(finding.process);
  if (processes.empty()) processes.push_back(finding.process);
  bool has_edit = false;
  for (const uint32_t process : processes) {
    if (finding.kind == FindingKind::kExposedCommunication) {
      change.edits[process].Add(
          RemoveCommunication(*jobs_.GraphOf(process), UnkindShare(*finding.gain)));
      has_edit = true;
    } else if (const auto edit = edits_.find({process, FixKey(finding)}); edit != edits_.end()) {
      change.edits[process].Add(*edit->second);
      has_edit = true;
    }
  }
  return has_edit;
}

void FixLog::Finish(std::vector<Finding>& findings) {
  std::map<uint32_t, JobReplays::Change> all;  // by the first process of each job
  std::set<uint32_t> changed;                  // those whose fixes are not what Add priced
  std::map<std::pair<uint32_t, std::string>, std::optional<replay::Prediction>> gains;
  std::map<uint32_t, std::vector<replay::Prediction>> fixed;  // the gain of each fix in `all`
  std::vector<Finding> kept;
  for (Finding& finding : findings) {
    const std::vector<uint32_t>& job = jobs_.JobOf(finding.process);
    const uint32_t first = job.empty() ? finding.process : job[0];
    const bool is_of_ranks = finding.kind == FindingKind::kStraggler ||
                             finding.kind == FindingKind::kExposedCommunication;
    const auto [gain, is_new] = gains.try_emplace({first, FixKey(finding)}, finding.gain);
    if (JobReplays::Change change; is_new && AddFix(finding, change)) {
      if (!job.empty() && finding.kind != FindingKind::kStraggler) {
        const JobReplays::Outcome outcome = jobs_.Predict(finding.process, change, kMinGainShare);
        gain->second = outcome.prediction;
        if (outcome.recurring_share < kMinGainShare) gain->second.reset();
      }
      if (gain->second && AddFix(finding, all[first])) fixed[first].push_back(*gain->second);
      if (!job.empty() || is_of_ranks) changed.insert(first);
    } else if (is_of_ranks && !all_fixes_[finding.process] && finding.edit != nullptr) {
      all_fixes_[finding.process] = finding.gain;
    }
    if (!job.empty() && finding.gain && !ExplainsSnapshot(finding.kind)) {
      if (!gain->second) continue;
      finding.gain = gain->second;
    }
    kept.push_back(std::move(finding));
  }
  findings = std::move(kept);
  for (const uint32_t first : changed) {
    const std::vector<replay::Prediction>& each = fixed[first];
    all_fixes_[first].reset();
    if (!each.empty())
      all_fixes_[first] = each.size() == 1 ? each[0] : jobs_.Predict(first, all[first]).prediction;
    for (const uint32_t process : jobs_.JobOf(first)) all_fixes_[process] = all_fixes_[first];
  }
}

}  // namespace gpuscope::analysis
