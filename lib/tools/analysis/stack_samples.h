// Finds, from samples of its Python stack, where a thread spent stretches of host code.
#pragma once

#include <cstdint>
#include <optional>
#include <utility>

#include "absl/container/btree_map.h"
#include "core/model/trace.h"

namespace gpuscope::analysis {

// The samples of some stretches of time.
class StackSampleTally {
 public:
  struct Place {
    uint32_t stack;                          // runs through the line
    std::pair<uint32_t, uint32_t> function;  // its name and file
    uint32_t samples_at_line;
  };

  explicit StackSampleTally(const format::Records& records) : records_(&records) {}

  void Add(uint32_t thread, const format::Interval& time);
  uint32_t samples() const { return samples_; }

  // The innermost of the program's functions that is in half of the samples or more, at its most
  // frequent line. Empty if the samples are too few to tell.
  std::optional<Place> Dominant() const;

 private:
  const format::Records* records_;
  absl::btree_map<uint32_t, uint32_t> by_stack_;
  uint32_t samples_ = 0;
};

}  // namespace gpuscope::analysis
