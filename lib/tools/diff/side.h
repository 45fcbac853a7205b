// One side of a comparison, before or after. It groups traces into runs, and keeps only their
// profiles, so that the traces need not stay in memory.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "core/model/trace.h"
#include "tools/analysis/unreadable_file.h"
#include "tools/diff/profile.h"

namespace gpuscope::diff {

class Side {
 public:
  // With an empty `step_name`, the step is detected in each trace.
  explicit Side(std::string step_name = "") : step_name_(std::move(step_name)) {}

  // Traces are grouped into runs: the first trace of each rank is in the first run, the second in
  // the second, and so on. All processes of one file are in one run. A trace with no GPU work is
  // skipped.
  void Add(const std::string& file, const model::Trace& trace);
  void AddUnreadable(const analysis::UnreadableFile& file);

  bool empty() const { return traces_.empty(); }
  // Whether every trace has units of this kind.
  bool Has(Basis basis) const;
  // One profile for each run. Requires Has(basis).
  std::vector<Profile> Runs(Basis basis, Averaging averaging) const;

  // The conditions that should match on both sides, such as "devices", with the values seen for
  // each.
  const std::map<std::string, std::set<std::string>>& conditions() const { return conditions_; }
  const std::set<std::string>& step_names() const { return step_names_; }
  const std::set<std::string>& losses() const { return losses_; }
  const std::vector<analysis::UnreadableFile>& unreadable_files() const {
    return unreadable_files_;
  }

 private:
  struct TraceProfiles {
    size_t run = 0;
    std::array<std::array<Profile, 2>, kBasisCount> profiles;  // by Basis, then Averaging
  };

  size_t AssignRun(const std::string& file, const pb::Process& process);
  void RecordConditions(const model::Trace& trace);

  std::string step_name_;
  std::vector<TraceProfiles> traces_;
  std::string last_file_;
  std::map<std::optional<uint32_t>, size_t> runs_by_rank_;
  std::map<std::string, std::set<std::string>> conditions_;
  std::set<std::string> step_names_;
  std::set<std::string> losses_;
  std::vector<analysis::UnreadableFile> unreadable_files_;
};

// The mean of one or more profiles. They are taken to be fully correlated, as the ranks of a job
// are, so averaging them does not reduce the variance.
Profile MeanProfile(const std::vector<const Profile*>& profiles);

}  // namespace gpuscope::diff
