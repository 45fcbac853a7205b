// Finds, from samples of its Python stack, where a thread spent stretches of host code.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/container/btree_map.h"
#include "core/model/trace.h"

namespace gpuscope::analysis {

struct SampledPlace {
  // A frame of the program, and how many samples run through it.
  struct Line {
    uint32_t frame = 0;
    uint32_t samples = 0;
  };

  uint32_t samples = 0;
  bool waits_for_gil = false;  // in the dominant share of them
  Line line;
  uint32_t stack = 0;  // that frame, or else the most frequent stack in a library below it
  std::vector<Line> other_lines;  // where much of the rest is, the most frequent first
};

// The samples of some stretches of time.
class StackSampleTally {
 public:
  explicit StackSampleTally(const format::Records& records) : records_(&records) {}

  void Add(uint32_t thread, const format::Interval& time);

  // The innermost call of a function of the program that holds `share` of the samples, at its most
  // frequent line. Empty if the samples are too few to tell.
  std::optional<SampledPlace> Dominant(double share = 0.5) const;

 private:
  const format::Records* records_;
  absl::btree_map<uint32_t, uint32_t> by_stack_;
  uint32_t samples_ = 0;
  uint32_t samples_waiting_for_gil_ = 0;
};

// The stack of the dominant place during `time`, or 0.
uint32_t SampledStack(const format::Records& records, uint32_t thread,
                      const format::Interval& time);

// Whether one of the stack's frames is in PyTorch's DataLoader.
bool IsInDataLoader(const format::Records& records, uint32_t stack);

}  // namespace gpuscope::analysis
