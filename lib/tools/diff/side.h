// One side of a comparison: its runs, each reduced to a few figures.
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
#include "tools/diff/profile.h"

namespace gpuscope::diff {

class Side {
 public:
  // An empty `step_name` leaves the choice of step to the trace.
  explicit Side(std::string step_name = "") : step_name_(std::move(step_name)) {}

  // The processes of one file are one run, and so are the first traces of each rank, then the
  // second, and so on. A trace with no GPU work is passed over.
  void Add(const std::string& file, const model::Trace& trace);

  bool empty() const { return traces_.empty(); }
  bool Has(Basis basis) const;
  // One for each run, if Has(basis).
  std::vector<Profile> Runs(Basis basis, Averaging averaging) const;

  // What should be equal on both sides, by topic.
  const std::map<std::string, std::set<std::string>>& conditions() const { return conditions_; }
  const std::set<std::string>& step_names() const { return step_names_; }
  const std::set<std::string>& losses() const { return losses_; }

 private:
  struct Reduced {
    size_t run = 0;
    std::array<std::array<Profile, 2>, kBases> profiles;
  };

  size_t RunOf(const std::string& file, const pb::Process& process);
  void NoteConditions(const model::Trace& trace);

  std::string step_name_;
  std::vector<Reduced> traces_;
  std::string last_file_;
  std::map<std::optional<uint32_t>, size_t> runs_by_rank_;
  std::map<std::string, std::set<std::string>> conditions_;
  std::set<std::string> step_names_;
  std::set<std::string> losses_;
};

// The mean of one or more, which are taken to move together, as the ranks of a job do.
Profile MeanProfile(const std::vector<const Profile*>& profiles);

}  // namespace gpuscope::diff
