// One side of a comparison, before or after. It groups traces into runs, and keeps only their
// profiles, so that the traces need not stay in memory.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "core/model/trace.h"
#include "tools/analysis/unreadable_file.h"
#include "tools/diff/chosen_steps.h"
#include "tools/diff/interval.h"
#include "tools/diff/profile.h"

namespace gpuscope::diff {

struct NamedPart {
  auto key() const { return std::tie(kind, name, scope); }

  PartKind kind = PartKind::kOperation;
  absl::string_view name;
  absl::string_view scope;
  Amount amount;
};
using NamedParts = std::vector<NamedPart>;  // in order of their keys, which are unique

class Side {
 public:
  // With an empty `step_name`, the step is detected in each trace.
  explicit Side(std::string step_name = "", StepChoice choice = {})
      : step_name_(std::move(step_name)), choice_(std::move(choice)) {}

  // Traces are grouped into runs: the first trace of each rank is in the first run, the second in
  // the second, and so on. All processes of one file are in one run. A trace with no GPU work is
  // skipped.
  void Add(const std::string& file, const model::Trace& trace);
  void AddUnreadable(const analysis::UnreadableFile& file);

  bool empty() const { return runs_.empty(); }
  size_t run_count() const { return runs_.size(); }
  // Whether every trace has units of this kind.
  bool Has(Basis basis) const;
  // These all require Has(basis). The series are those of all traces, in order of their runs.
  std::vector<const UnitSeries*> Series(Basis basis) const;
  double Mean(Basis basis, absl::FunctionRef<double(const UnitSeries&)> value_of) const;
  std::set<std::string> StepNames(Basis basis) const;
  bool MayLackWork(Basis basis) const;
  // The mean over the runs of the mean over each run's traces. The names belong to this object.
  NamedParts MeanParts(Basis basis, Averaging averaging) const;

  // Turns one estimate for each trace, in the order of Series, into one for each run.
  std::vector<TimeEstimate> ByRun(const std::vector<TimeEstimate>& by_trace) const;

  // Unless the choice is empty, there are chosen steps for each trace, in the order of Series.
  const StepChoice& choice() const { return choice_; }
  const std::vector<ChosenSteps>& chosen() const { return chosen_; }
  std::vector<ChosenSteps>& chosen() { return chosen_; }
  const format::StringTable& strings() const { return strings_; }

  // The conditions that should match on both sides, such as "devices", with the values seen for
  // each.
  const std::map<std::string, std::set<std::string>>& conditions() const { return conditions_; }
  const std::set<std::string>& losses() const { return losses_; }
  const std::vector<analysis::UnreadableFile>& unreadable_files() const {
    return unreadable_files_;
  }

 private:
  using Profiles = std::array<Profile, kBasisCount>;

  size_t AssignRun(const std::string& file, const pb::Process& process);
  void RecordConditions(const model::Trace& trace);

  std::string step_name_;
  StepChoice choice_;
  std::vector<ChosenSteps> chosen_;
  format::StringTable strings_;
  std::vector<std::vector<Profiles>> runs_;  // by run, then trace
  std::string last_file_;
  size_t last_run_ = 0;
  std::map<std::optional<uint32_t>, size_t> runs_by_rank_;
  std::map<std::string, std::set<std::string>> conditions_;
  std::set<std::string> losses_;
  std::vector<analysis::UnreadableFile> unreadable_files_;
};

}  // namespace gpuscope::diff
