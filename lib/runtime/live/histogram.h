// Percentiles of any number of durations, in bounded memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace gpuscope::runtime {

// Bins are under 1% wide until Shrink joins them.
class Histogram {
 public:
  static constexpr size_t kBytesPerBin = 16;  // with the vector's slack

  void Add(int64_t duration_ns);
  void Merge(const Histogram& other);
  // Doubles the width of the bins until no more than `max_bins`, at least 1, are in use.
  void Shrink(size_t max_bins);

  uint64_t count() const { return count_; }
  int64_t total_ns() const { return total_ns_; }
  size_t bins() const { return bins_.size(); }
  // By nearest rank, as in reports; 0 if it is empty.
  int64_t Percentile(uint64_t percent) const;

 private:
  // The bin's number in the upper bits, and its count in the lower.
  using Bin = uint64_t;

  void AddToBin(uint64_t number, uint64_t count);
  void Widen();

  std::vector<Bin> bins_;  // in order
  uint32_t doublings_ = 0;
  uint64_t count_ = 0;
  int64_t total_ns_ = 0;
  int64_t min_ns_ = INT64_MAX;
  int64_t max_ns_ = 0;
};

}  // namespace gpuscope::runtime
