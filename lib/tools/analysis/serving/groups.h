// How much GPU time went to each value of a scope argument, such as a request's id?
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

struct Group {
  int64_t total_ns() const { return own_ns + share_ns; }

  std::string value;
  int64_t own_ns = 0;     // of work for it alone
  int64_t shared_ns = 0;  // the whole of the work that it shared with others
  int64_t share_ns = 0;   // its even part of that
};

// Each operation is in one of the three sums. The groups' own times add up to the first, and their
// shares to the second.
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
  // Fails, naming the arguments that there are, if no scope or range has this one.
  absl::StatusOr<Grouping> Finish() const;

 private:
  struct Times {
    // `ns` of work for `sharers` values, of which this is one.
    void Add(int64_t ns, size_t sharers);

    long double own_ns = 0, shared_ns = 0, share_ns = 0;
  };
  class TraceAdder;
  class Pool;

  const std::string argument_;
  absl::btree_set<std::string> arguments_seen_;
  absl::flat_hash_map<std::string, uint32_t> value_ids_;
  std::vector<Times> times_;  // by value id
  int64_t own_ns_ = 0;
  int64_t shared_ns_ = 0;
  int64_t unassigned_ns_ = 0;
};

}  // namespace gpuscope::analysis
