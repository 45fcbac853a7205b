// For --by: divides GPU time among the values of a scope argument, such as a request's id, and
// gives the times of the steps that have each value.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/btree_set.h"
#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "core/base/tally.h"
#include "core/model/trace.h"
#include "tools/analysis/context.h"
#include "tools/analysis/serving/load.h"

namespace gpuscope::analysis {

struct StepTimes {
  uint64_t count = 0;
  std::optional<int64_t> p50_ns, p99_ns;
};

// The steps whose values lie in a range.
struct LoadRange : StepTimes {
  double least = 0, most = 0;
};

// One value of the argument. If values a and b share a kernel of 100 ns, each gets 100 in
// `shared_ns` and 50 in `share_ns`.
struct Group {
  int64_t total_ns() const { return own_ns + share_ns; }

  std::string value;
  int64_t own_ns = 0;     // work for this value alone
  int64_t shared_ns = 0;  // the full time of the work shared with other values
  int64_t share_ns = 0;   // this value's equal share of that work
  StepTimes steps = {};   // that are whole and steady
};

// Each operation counts in exactly one of `own_ns`, `shared_ns` and `unassigned_ns`. The groups'
// own times add up to `own_ns`, and their shares to `shared_ns`.
struct Grouping {
  int64_t gpu_ns() const {
    int64_t total_ns = own_ns;
    base::Accumulate(total_ns, shared_ns);
    base::Accumulate(total_ns, unassigned_ns);
    return total_ns;
  }

  std::string argument;
  int64_t own_ns = 0;
  int64_t shared_ns = 0;
  int64_t unassigned_ns = 0;
  std::vector<Group>
      groups;  // in order of value if there are `ranges`; otherwise the largest first
  // If the argument is a load of the steps: one range for each value, unless there are very many.
  std::vector<LoadRange> ranges = {};
};

// Equal values in different traces are one group.
class GroupingBuilder {
 public:
  explicit GroupingBuilder(std::string argument) : argument_(std::move(argument)) {}

  const std::string& argument() const { return argument_; }
  void Add(const model::Trace& trace);
  // Call it after Add, for the same trace.
  void AddSteps(const AnalysisContext& context, const StepLoads& loads);
  // Fails if no scope or range has the argument. The error lists the arguments that do exist.
  absl::StatusOr<Grouping> Finish() const;

 private:
  struct Times {
    // Adds `ns` of work that this value shares equally with `sharers` - 1 others.
    void Add(int64_t ns, size_t sharers);

    long double own_ns = 0, shared_ns = 0, share_ns = 0;
    std::vector<int64_t> steps_ns;
  };
  class TraceAdder;
  class OpenValues;

  void OrderByLoad(Grouping& grouping) const;

  const std::string argument_;
  absl::btree_set<std::string> arguments_seen_;
  absl::flat_hash_map<std::string, uint32_t> value_ids_;
  std::vector<Times> times_;  // by value id
  int64_t own_ns_ = 0;
  int64_t shared_ns_ = 0;
  int64_t unassigned_ns_ = 0;
};

}  // namespace gpuscope::analysis
