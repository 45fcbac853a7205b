// Divides GPU time among the values of a scope argument, such as a request's id, for --by.
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/btree_set.h"
#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "core/base/tally.h"
#include "core/model/trace.h"

namespace gpuscope::analysis {

// One value of the argument. If values a and b share a kernel of 100 ns, each gets 100 in
// `shared_ns` and 50 in `share_ns`.
struct Group {
  int64_t total_ns() const { return own_ns + share_ns; }

  std::string value;
  int64_t own_ns = 0;     // work for this value alone
  int64_t shared_ns = 0;  // the full time of the work shared with other values
  int64_t share_ns = 0;   // this value's equal share of that work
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
  std::vector<Group> groups;  // the largest total first
};

// Equal values in different traces are one group.
class GroupingBuilder {
 public:
  explicit GroupingBuilder(std::string argument) : argument_(std::move(argument)) {}

  void Add(const model::Trace& trace);
  // Fails if no scope or range has the argument. The error lists the arguments that do exist.
  absl::StatusOr<Grouping> Finish() const;

 private:
  struct Times {
    // Adds `ns` of work that this value shares equally with `sharers` - 1 others.
    void Add(int64_t ns, size_t sharers);

    long double own_ns = 0, shared_ns = 0, share_ns = 0;
  };
  class TraceAdder;
  class OpenValues;

  const std::string argument_;
  absl::btree_set<std::string> arguments_seen_;
  absl::flat_hash_map<std::string, uint32_t> value_ids_;
  std::vector<Times> times_;  // by value id
  int64_t own_ns_ = 0;
  int64_t shared_ns_ = 0;
  int64_t unassigned_ns_ = 0;
};

}  // namespace gpuscope::analysis
