// Combines the fixes of findings: those of one process, and the same fix on all the ranks of a job.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "tools/analysis/prediction/jobs.h"
#include "tools/analysis/prediction/pricer.h"

namespace gpuscope::analysis {

class FixLog {
 public:
  // Otherwise only the graphs that may be replayed with others are kept, and far fewer.
  void KeepAll(size_t max_tasks) { max_tasks_ = max_tasks, keeps_all_ = true; }

  // Takes the edits out of the findings, which must have their ids. Call it for each trace in turn.
  void Add(const Pricer& pricer, absl::Span<Finding> findings);
  // Call it once the jobs are joined, with the findings of all traces and those about ranks. Prices
  // the findings of each job again, and drops those whose gain the other ranks would absorb.
  void Finish(std::vector<Finding>& findings);

  // Empty if the process has no fix that was replayed.
  std::optional<replay::Prediction> AllFixes(uint32_t process) const { return all_fixes_[process]; }
  // Adds the fix of `finding` to `change`, for each process that is replayed with the finding's.
  // Returns false if there is no such edit.
  bool AddFix(const Finding& finding, JobReplays::Change& change) const;

  JobReplays& jobs() { return jobs_; }
  const JobReplays& jobs() const { return jobs_; }

 private:
  size_t max_tasks_ = 600'000;
  bool keeps_all_ = false;
  JobReplays jobs_;
  std::map<std::pair<uint32_t, std::string>, std::shared_ptr<const replay::Edit>> edits_;
  std::vector<std::optional<replay::Prediction>> all_fixes_;  // by process
};

}  // namespace gpuscope::analysis
